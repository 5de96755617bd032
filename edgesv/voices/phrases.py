"""A voice's phrase, from a few takes of the same words.

The same words in the same room make anyone score high. So each view of a take is also taken of its speed-changed
copies, which are strangers who say those words in that room, and a test is compared with both.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import soxr

from edgesv.arrays import Array, Arrays, unit_rows
from edgesv.errors import EnrollmentError
from edgesv.frontend.segments import hear_speech
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model.loading import Model, one_blas_thread
from edgesv.model.noise_guard import statistics_of
from edgesv.scoring.alignment import match
from edgesv.scoring.scorers import VectorScorer
from edgesv.voices.measures import COPY_SPEEDS, condition_measures, echo
from edgesv.voices.voiceprint import AUDIO_RATE, Voiceprint

ALIGNMENT = "alignment"
MARGIN_FRAMES = 10  # of audio, on either side of the speech that the confirming network hears
EMBEDDED_COPIES = 2


class Take(NamedTuple):
    samples: Array  # at the model's rate
    frames: Array  # of its speech
    numbers: Array  # of those frames, from the start of the samples

    def part(self, rows: slice) -> "Take":
        stop = rows.start + ((rows.stop - rows.start) & ~1)  # the kernels take frames in pairs
        return Take(self.samples, self.frames[rows.start : stop], self.numbers[rows.start : stop])


def hear_take(samples: Array, model: Model) -> Take:
    speech = hear_speech(model.frontend, model.frontend_parameters, samples)
    return Take(samples, speech.frames, speech.numbers)


def clip_take(clip: Array, model: Model, speed: float = 1.0) -> Take:
    samples = clip / np.float32(32768)
    if (rate := AUDIO_RATE * speed) != model.sample_rate:
        samples = soxr.resample(samples, rate, model.sample_rate)
    return hear_take(samples, model)


def system_views(statistics: Sequence[Arrays], model: Model) -> Arrays:
    """For each system that makes vectors, a unit vector from the statistics of each take."""
    views = {}
    for system in model.systems:
        if isinstance(scorer := system.scorer, VectorScorer):
            sums = np.array([each[system.name] for each in statistics])
            views[system.name] = unit_rows(scorer.without_nuisance(scorer.vectors(sums)))
    return views


def network_views(takes: Sequence[Take], model: Model) -> Arrays:
    """The same for the confirming network, if any. Its own calibration is not used, so that it may be refitted."""
    if not (confirmer := model.confirmer):
        return {}
    step = model.frontend.step
    spans = ((max(0, t.numbers[0] - MARGIN_FRAMES) * step, (t.numbers[-1] + MARGIN_FRAMES) * step) for t in takes)
    spoken = (take.samples[start:stop] for take, (start, stop) in zip(takes, spans, strict=True))
    return {confirmer.key: np.array([confirmer.embed(samples, model.sample_rate) for samples in spoken])}


def cepstra(take: Take, model: Model) -> Array:
    return take.frames[:, : model.frontend.cepstral_size]


def trajectory(frames: Array, spread: Array, centre: Array | None = None) -> Array:
    """Cepstra as alignment compares them. By default they lose their own mean, and with it the channel."""
    return unit_rows((frames - (frames.mean(axis=0) if centre is None else centre)) / spread)


def templates(phrase: Voiceprint, kind: str) -> list[Array]:
    """The cepstra of each of the "takes", or of the "copies"."""
    return np.split(phrase.arrays[f"{ALIGNMENT}.{kind}"], phrase.arrays[f"{ALIGNMENT}.{kind}_ends"][:-1])


def build_phrase(name: str, clips: Sequence[Array], model: Model) -> Voiceprint:
    """Makes no checks of quality; edgesv.api.phrase_enrollment does."""
    with one_blas_thread():
        takes, copies = (
            [take for clip in clips for speed in speeds if len((take := clip_take(clip, model, speed)).frames)]
            for speeds in ((1.0,), COPY_SPEEDS)
        )
        if len(takes) < 2 or not copies:
            raise EnrollmentError(f"the takes for '{name}' hold next to no speech")
        frames = np.concatenate([take.frames for take in takes])
        arrays, measures = _alignment([cepstra(t, model) for t in takes], [cepstra(t, model) for t in copies])
        measures |= condition_measures(model, model.meter.accumulate(frames))
        measures["echo"] = float(np.median([echo(model, take.samples) for take in takes]))
        of_takes, of_copies = ([statistics_of(model.systems, t.frames) for t in group] for group in (takes, copies))
        others = system_views(of_copies, model) | network_views(copies[:EMBEDDED_COPIES], model)
        for view, own in (system_views(of_takes, model) | network_views(takes, model)).items():
            total = own.sum(axis=0)
            arrays[f"{view}.means"] = means = unit_rows(np.array([total, others[view].sum(axis=0)]))
            measures[f"{view}.consistency"] = float((own * unit_rows(total - own)).sum(axis=1).mean())
            measures[f"{view}.speed_copies"] = float((others[view] @ means[0]).mean())
    return Voiceprint(name, model.id, len(frames) / FRAME_RATE, arrays, tuple(clips), measures)


def _alignment(takes: list[Array], copies: list[Array]) -> tuple[Arrays, dict[str, float]]:
    spread = np.concatenate(takes + copies).std(axis=0) + np.float32(1e-3)
    arrays = {f"{ALIGNMENT}.spread": spread}
    for kind, group in (("takes", takes), ("copies", copies)):
        arrays[f"{ALIGNMENT}.{kind}"] = np.concatenate(group)
        arrays[f"{ALIGNMENT}.{kind}_ends"] = np.cumsum([len(frames) for frames in group], dtype=np.int32)
    paths = [trajectory(frames, spread) for frames in takes + copies]
    matches = np.array([match(path, paths) for path in paths[: len(takes)]])
    return arrays, {
        f"{ALIGNMENT}.consistency": float(matches[:, : len(takes)][~np.eye(len(takes), dtype=bool)].mean()),
        f"{ALIGNMENT}.speed_copies": float(matches[:, len(takes) :].mean()),
    }


def fits(phrase: Voiceprint, model: Model) -> bool:
    return phrase.model_id == model.id and (not model.confirmer or f"{model.confirmer.key}.means" in phrase.arrays)


def fit_phrase(phrase: Voiceprint, model: Model) -> Voiceprint:
    """The phrase itself if it fits the model or has no audio to be rebuilt from."""
    if fits(phrase, model) or not phrase.clips:
        return phrase
    return dataclasses.replace(build_phrase(phrase.name, phrase.clips, model), identity=phrase.identity)
