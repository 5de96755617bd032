"""edgesv.frontend, as graph nodes: samples in, and at most one block of speech frames out."""

from typing import NamedTuple

import numpy as np

from edgesv.frontend import activity, spectra
from edgesv.frontend.activity import MEMORY_HOPS, PAST_FRAMES, SMOOTHING_FRAMES
from edgesv.frontend.features import HOP_FRAMES
from edgesv.frontend.segments import BLOCK_FRAMES, ONSET_FRAMES, PAUSE_FRAMES
from edgesv.frontend.spectra import DELTA_REACH, FrontEndSettings, MelAnalyzer
from edgesv.model.loading import Model
from edgesv_export.device.state import Shapes, State
from edgesv_export.graph import END, Operand, Value, concat, ints

CONTEXT_FRAMES = PAST_FRAMES + DELTA_REACH
PLACES = np.arange(HOP_FRAMES, dtype=np.float32)
FAR = 1e6  # above any log energy


class Block(NamedTuple):
    frames: Value  # an even number, which is mostly none
    is_last: Value  # an utterance ends with it


def state_shapes(settings: FrontEndSettings) -> Shapes:
    return {
        "samples": (HOP_FRAMES * settings.step,),
        "calls": (1,),  # up to two
        "energies": (MEMORY_HOPS, 2),
        "speechless_hops": (1,),
        "context": (CONTEXT_FRAMES, settings.mel_bands),
        "minima": (MEMORY_HOPS, settings.mel_bands // activity.BANDS_PER_GROUP + 1),
        "logits": (SMOOTHING_FRAMES - 1,),
        "waiting": (BLOCK_FRAMES, settings.frame_size),
        "waiting_count": (1,),
        "since_speech": (1,),  # in frames, or 0 once a pause is complete
        "speaking": (1,),
    }


def next_block(model: Model, samples: Value, state: State) -> Block:
    """A hop's last window reaches into the next samples, so each call hears the hop before its own."""
    settings, calls, remembered = model.frontend, state["calls"], ("context", "minima", "logits")
    overlap = settings.window - settings.step
    covered = concat([state["samples"], samples[:overlap]], axis=0)
    is_heard = (calls > 0.0) * (1 - _is_quiet(covered[overlap:], state))
    nothing: list[Operand] = [
        np.zeros((HOP_FRAMES, settings.frame_size)),
        0 * PLACES,
        *(state[name] for name in remembered),
    ]
    frames, is_speech, *memory = samples.graph.when(is_heard, lambda: _described(model, covered, state), nothing)
    state.update(zip(remembered, memory, strict=True), samples=samples, calls=(calls + 1.0).op("Min", 2.0))
    hops = (state["speechless_hops"] + (calls > 0.0)).op("Min", float(MEMORY_HOPS))
    state["speechless_hops"] = hops * (1 - is_speech.most(0))
    return _segmented(frames, is_speech, state)


def _is_quiet(samples: Value, state: State) -> Value:
    parts = (samples - samples.mean(0)).reshape(5, -1)
    slopes = parts.slice(1, 1) - parts.slice(1, 0, -1)
    energies = concat([parts.sum_of_squares(1, keep=True), slopes.sum_of_squares(1, keep=True)], axis=1)
    state["energies"] = concat([state["energies"][1:], energies.mean(0, keep=True)], axis=0)
    is_low = state["energies"].least(0) * activity.QUIET_RATIO >= energies.most(0)
    return is_low.least(0) * (state["speechless_hops"] >= MEMORY_HOPS - 1.0)


def _log_mel(settings: FrontEndSettings, covered: Value) -> Value:
    analyzer, graph = MelAnalyzer(settings), covered.graph
    size, steps = analyzer.fft_size, -(-settings.window // settings.step)
    rows = covered.op("Pad", ints(0, steps * settings.step - settings.window)).reshape(-1, settings.step)
    windows = concat([rows[at : at + HOP_FRAMES] for at in range(steps)], axis=1).slice(1, 0, settings.window)
    # A product is several times faster than the DFT operator. Its matrix is worked out once, when the graph loads.
    turns = (graph.constant(np.arange(settings.window)[:, None]) * np.arange(size // 2 + 1)).op("Mod", ints(size))
    angles = 2 * np.pi * np.arange(size) / size
    waves = concat([graph.constant(wave(angles) / size).take(turns) for wave in (np.cos, np.sin)], axis=1)
    spectrum = (windows - windows.mean(1, keep=True)) @ (waves * analyzer.window[:, None])
    real, imaginary = (spectrum * spectrum).split([size // 2 + 1] * 2, axis=1)
    energies = (real + imaginary) @ analyzer.filters
    return (energies + (energies.mean(1, keep=True) * spectra.RELATIVE_FLOOR + spectra.ABSOLUTE_FLOOR)).op("Log")


def _described(model: Model, covered: Value, state: State) -> list[Value]:
    """The hop's frames, a flag for each that is speech, and the new context, minima and logits."""
    settings, is_first = model.frontend, 2 - state["calls"]
    new = _log_mel(settings, covered)
    log_mel = concat([is_first.pick(new[:1], state["context"]), new], axis=0)
    middle, changes = log_mel[PAST_FRAMES:-DELTA_REACH], log_mel[PAST_FRAMES - DELTA_REACH :]
    shapes = middle - middle.mean(1, keep=True)
    both = concat([shapes, spectra.delta(changes)], axis=1)
    cepstra = (both.reshape(-1, settings.mel_bands) @ spectra.cosine_transform(settings)).reshape(HOP_FRAMES, -1)

    grouped, minima = log_mel @ activity.ActivityCues(settings.mel_bands).grouping, is_first.pick(FAR, state["minima"])
    now = grouped[PAST_FRAMES:-DELTA_REACH]
    running = (now + FAR * np.triu(np.ones((HOP_FRAMES,) * 2), 1)[..., None]).least(1)
    contrasts = [grouped[PAST_FRAMES + lag : PAST_FRAMES + lag + HOP_FRAMES] - now for lag in activity.LAGS]
    cues = concat([shapes, now - running.op("Min", minima.least(0)), *contrasts], axis=1)
    cues, parameter = (
        cues.op("Clip", -activity.MAX_CONTRAST, activity.MAX_CONTRAST),
        new.graph.parameters(model.frontend_parameters),
    )
    hidden = cues.op("Gemm", parameter("hidden"), parameter("hidden_bias")).op("Relu")
    logits = concat([state["logits"], hidden @ parameter("output") + parameter("output_bias")], axis=0)
    smoothing = sum(np.eye(HOP_FRAMES + SMOOTHING_FRAMES - 1, HOP_FRAMES, -lag) for lag in range(SMOOTHING_FRAMES))
    is_speech = (logits @ smoothing > 0.0) * (middle.mean(1) > activity.SILENT_LEVEL)
    is_speech = is_speech * (1 - is_first * (PLACES < DELTA_REACH).astype(np.float32))
    minima = concat([minima[1:], running[-1:]], axis=0)
    return [concat([cepstra, both], axis=1), is_speech, log_mel[HOP_FRAMES:], minima, logits[HOP_FRAMES:]]


def _segmented(frames: Value, is_speech: Value, state: State) -> Block:
    """A hop that completes a pause has too few speech frames after it to complete a block too."""
    since, count, has_speech = state["since_speech"], state["waiting_count"], is_speech.most(0)
    closes = (since > 0.0) * (since + is_speech.pick(PLACES, float(HOP_FRAMES)).least(0) > float(PAUSE_FRAMES))
    going_on = (since + float(HOP_FRAMES)) * (since > 0.0) * (1 - closes)
    state["since_speech"] = has_speech.pick(HOP_FRAMES - (is_speech * PLACES).most(0), going_on)

    def rows(table: Value, start: Value | None, stop: Value | None) -> Value:
        return table.op("Slice", start.whole() if start else ints(0), stop.whole() if stop else ints(END))

    speech = frames.take(is_speech.op("NonZero").reshape(-1))
    known, is_last = concat([rows(state["waiting"], None, count), speech], axis=0), closes * state["speaking"]
    full = (known.length() >= float(BLOCK_FRAMES)) * float(BLOCK_FRAMES)
    left = rows(known, closes.pick(count, full), None)
    state["speaking"] = closes.pick(
        left.length() >= float(ONSET_FRAMES), state["speaking"].op("Max", known.length() >= float(ONSET_FRAMES))
    )
    state.update(waiting=left.op("Pad", ints(0, 0, BLOCK_FRAMES, 0))[:BLOCK_FRAMES], waiting_count=left.length())
    return Block(rows(known, None, closes.pick((count / 2.0).op("Floor") * 2.0 * is_last, full)), is_last)
