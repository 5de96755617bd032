"""listen.onnx: a stream's early and final looks, as edgesv.decide.stream takes them, without the split."""

import numpy as np
import onnx

from edgesv.decide.following import KEPT_BLOCKS, MIDDLE, WINDOW_BLOCKS
from edgesv.decide.judge import Judge, rise
from edgesv.frontend.features import HOP_FRAMES
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import policy
from edgesv.model.calibration import RISK, RIVALS, Look
from edgesv.model.loading import Model
from edgesv.voices.calibrator import WORST_SCORE
from edgesv_export.calibrator import condition_sums, fused, heard_risk, measures, noise_rise, rivals
from edgesv_export.device import frontend
from edgesv_export.device.rows import NEVER, SLOT_BLOCKS, SLOTS, parts_of, scores_of, sum_sizes, tag_of, voice_sizes
from edgesv_export.device.state import State
from edgesv_export.graph import Value, concat, ints
from edgesv_export.scoring_path import accumulate, self_contained

MOST_VOICES = 200  # with more, no one is accepted


def listen_graph(model: Model, false_accept_rate: float) -> onnx.ModelProto:
    graph, size = self_contained(model), sum(sum_sizes(model))
    samples = graph.input("samples", [HOP_FRAMES * model.frontend.step])
    memories = {f"memory{at}": array.shape for at, array in enumerate(a for own in model.start() for a in own)}
    summed = memories | {"window": (WINDOW_BLOCKS[MIDDLE], size), "utterance": (size,)}
    counters = dict.fromkeys(("blocks", "slot_blocks", "tried"), (1,))
    state = State(graph, {**frontend.state_shapes(model.frontend), **summed, **counters})
    voices = graph.input("voices", ["v", sum(voice_sizes(model))])

    frames, is_last = frontend.next_block(model, samples, state)
    has_frames, unchanged = frames.length() > 0.0, [state[name] for name in summed]
    no_sums = graph.constant(0.0).op("Expand", ints(SLOTS * size))
    sums, *renewed = graph.when(has_frames, lambda: _summed(model, frames, state), [no_sums, *unchanged])
    state.update(zip(summed, renewed, strict=True), blocks=state["blocks"] + has_frames)
    state["slot_blocks"] = (state["slot_blocks"] + has_frames).op("Mod", float(SLOTS * SLOT_BLOCKS), fmod=1)

    each, rested = graph.constant(1.0).op("Expand", voices.op("Shape", end=1)), _rested(state["tried"])
    scores, needed, kept, state["tried"] = graph.when(
        has_frames.op("Max", is_last),
        lambda: _judged(model, false_accept_rate, voices, state, frames.length() / FRAME_RATE, is_last),
        [each * WORST_SCORE, each * NEVER, each * WORST_SCORE, rested],
    )
    state["blocks"] = state["blocks"] * (1 - is_last)
    state.finish()
    for name, value in (("scores", scores), ("needed", needed)):
        graph.output(name, value, ["v"])
    graph.output("sums", sums, [SLOTS * size])
    graph.output("kept", kept, ["v"])
    graph.output("ended", is_last, [1])
    return graph.model("edgesv listening")


def _summed(model: Model, frames: Value, state: State) -> list[Value]:
    """The block's sums in their slot, and the new memories, window and utterance."""
    goes_on, statistics, memories = state["blocks"] > 0.0, [], list[Value]()
    for system in model.systems:
        memory = [goes_on.pick(state[f"memory{len(memories) + at}"], 0.0) for at in range(len(system.kernel.start()))]
        statistics.append(accumulate(system, frames, memory, {}))
        memories += memory
    sums = concat([*statistics, condition_sums(model.meter, frames.slice(1, model.frontend.cepstral_size))], axis=0)
    slot = frames.graph.constant(np.eye(SLOTS)).take((state["slot_blocks"] / SLOT_BLOCKS).whole()).reshape(-1, 1)
    window = concat([sums.unsqueeze(0), state["window"][:-1]], axis=0)
    return [(slot * sums).reshape(-1), *memories, window, state["utterance"] * goes_on + sums]


def _rested(tried: Value) -> Value:
    return tried * 0.5 ** (policy.BLOCK_SECONDS / policy.TRY_HALF_LIFE_SECONDS)


def _judged(model: Model, rate: float, voices: Value, state: State, new_seconds: Value, is_last: Value) -> list[Value]:
    """The scores, what each needs to be accepted and to stay so, and the new amount of tries."""
    calibration, graph = model.calibration, voices.graph
    is_final = is_last * (1 - (state["blocks"] > float(KEPT_BLOCKS)))
    in_utterance = state["blocks"] > np.arange(WINDOW_BLOCKS[MIDDLE], dtype=np.float32)[None]
    *statistics, conditions = is_final.pick(state["utterance"], in_utterance @ state["window"]).split(
        sum_sizes(model), 1
    )
    conditions, (weights, traits) = conditions.reshape(-1), parts_of(model, voices)
    seconds = conditions[:1] / FRAME_RATE
    raw = [scores_of(*each).T for each in zip(model.systems, statistics, weights, strict=True)]
    llr = fused(calibration.fusion, concat(raw, axis=1), seconds)
    is_voice = (abs(llr) < NEVER) * (abs(traits.tag - tag_of(model)) < 0.5)
    llr = is_voice.pick(llr, WORST_SCORE)

    count = llr.length().op("Min", MOST_VOICES + 1.0)
    early, final, hold, alone, try_slope = (
        graph.constant(_levels(model, rate)).take(count.whole()).reshape(-1).split([1] * 5)
    )
    dullness = measures(model.meter, conditions) @ model.meter.dulling
    cues = {RISK: heard_risk(calibration, seconds, dullness, traits.dullness) + traits.risk, RIVALS: rivals(llr)}
    risk = cues[RISK]
    for household in calibration.households:
        risk = (count >= float(household.voices)).pick(rise(household, cues, traits.clarity, alone), risk)
    risk = risk + traits.guard + noise_rise(model, statistics, seconds)

    is_best = is_voice * (llr >= llr.most(0))
    near_seconds = (is_best * (llr >= risk + hold)).most(0) * new_seconds
    tried = (near_seconds > 0.0).pick(
        (state["tried"] + near_seconds).op("Min", policy.MOST_TRIED_SECONDS), _rested(state["tried"])
    )
    price = (tried / policy.TRY_SECONDS).op("Max", 1.0).op("Log") * try_slope * 2.0
    is_due = seconds >= is_final.pick(policy.LEAST_SECONDS, policy.LOOK_SECONDS - policy.BLOCK_SECONDS / 2)
    needed = (is_best * is_due * (abs(risk) < NEVER)).pick(risk + is_final.pick(final, early) + price, NEVER)
    return [llr, needed, is_voice.pick(risk + hold, NEVER), tried * (1 - (llr >= needed).most(0))]


def _levels(model: Model, rate: float) -> np.ndarray:
    """A row for each number of voices."""
    judges = (Judge(model.calibration, range(count), rate) for count in range(MOST_VOICES + 1))
    rows = [[j.levels[Look.EARLY], j.levels[Look.FINAL], j.hold, j.alone, j.try_slope] for j in judges]
    return np.array([*rows, [NEVER, NEVER, NEVER, 0, 0]])
