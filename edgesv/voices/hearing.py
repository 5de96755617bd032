"""Enrollment audio as a model hears it, in bounded memory, and with the means to cut parts out of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import soxr

from edgesv.arrays import Array
from edgesv.frontend.segments import Speech, hear_speech
from edgesv.frontend.spans import audio_of, spans_of
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import policy
from edgesv.model.loading import Model
from edgesv.voices.pieces import half_pieces
from edgesv.voices.sound import TICK, cut, flagged, widened
from edgesv.voices.voiceprint import AUDIO_RATE

SAMPLE_SECONDS = 90
EXCERPT_SECONDS = 3
PART_SECONDS = 30
MARGIN_TICKS = 40  # of a sample, on either side of speech


@dataclass(frozen=True, eq=False)
class Hearing:
    """A tick is one frame's step through a clip, speech or not. A mask has a flag for each tick of a clip."""

    model: Model
    clips: Sequence[Array]
    speech: Sequence[Speech]
    labels: Sequence[str]  # what messages call each clip

    @property
    def talking_seconds(self) -> float:
        return sum(speech.talking_seconds for speech in self.speech)

    @property
    def frames(self) -> Array:
        none = np.zeros((0, self.model.frontend.frame_size), np.float32)
        return np.concatenate([none, *(speech.frames for speech in self.speech)])

    @cached_property
    def halves(self) -> list[Array]:
        return half_pieces(self.model, self.frames)

    def spoken(self) -> "Hearing":
        """Without the clips that hold no speech."""
        return self.only([index for index, speech in enumerate(self.speech) if len(speech.frames)])

    def only(self, indices: Sequence[int]) -> "Hearing":
        clips, speech = [self.clips[i] for i in indices], [self.speech[i] for i in indices]
        return Hearing(self.model, clips, speech, [self.labels[i] for i in indices])

    def joined(self) -> Array:
        """One clip, in which the ticks of each follow on."""
        return np.concatenate([clip[: len(clip) // TICK * TICK] for clip in self.clips])

    def trimmed(self) -> Array:
        """The audio of its speech, at the model's rate."""
        parts = [np.zeros(1, np.float32)]
        for clip, speech in zip(self.clips, self.speech, strict=True):
            spans = spans_of(speech.numbers, policy.MARGIN_SECONDS)
            parts += audio_of(clip_samples(clip, self.model), spans, self.model.sample_rate)
        return np.concatenate(parts)

    def without(self, masks: Sequence[Array]) -> "Hearing":
        clips, speech = list(self.clips), list(self.speech)
        for index in (index for index, mask in enumerate(masks) if mask.any()):
            clips[index] = cut(clips[index], ~masks[index])
            speech[index] = _speech(clips[index], self.model)
        return Hearing(self.model, clips, speech, self.labels).spoken()


def hear(clips: Sequence[Array], model: Model, labels: Sequence[str] = ()) -> Hearing:
    clips = sample_of(clips, model)
    return Hearing(model, clips, [_speech(clip, model) for clip in clips], labels or ["a recording"] * len(clips))


def clip_samples(clip: Array, model: Model) -> Array:
    samples = clip / np.float32(32768)
    return samples if model.sample_rate == AUDIO_RATE else soxr.resample(samples, AUDIO_RATE, model.sample_rate)


def talking_seconds(clip: Array, model: Model) -> float:
    return sum(speech.talking_seconds for _, speech in _in_parts(clip, model))


def _speech(clip: Array, model: Model) -> Speech:
    return hear_speech(model.frontend, model.frontend_parameters, clip_samples(clip, model))


def _in_parts(clip: Array, model: Model) -> Iterator[tuple[int, Speech]]:
    """Each part's first tick, and its speech. Hearing takes ten times the memory of the audio."""
    for at in range(0, len(clip), PART_SECONDS * AUDIO_RATE):
        yield at // TICK, _speech(clip[at : at + PART_SECONDS * AUDIO_RATE], model)


def sample_of(clips: Sequence[Array], model: Model) -> Sequence[Array]:
    """At most SAMPLE_SECONDS: long silences go first, and then all but evenly spaced excerpts. Clips may end empty."""
    if sum(map(len, clips)) <= SAMPLE_SECONDS * AUDIO_RATE:
        return clips
    masks = []
    for clip in clips:
        ticks = [np.zeros(0, int), *(first + speech.numbers for first, speech in _in_parts(clip, model))]
        masks.append(widened(flagged(clip, np.concatenate(ticks)), MARGIN_TICKS))
    return evenly_cut(clips, masks, SAMPLE_SECONDS)


def evenly_cut(clips: Sequence[Array], masks: Sequence[Array], seconds: int) -> list[Array]:
    """What the masks choose; of more than `seconds`, evenly spaced excerpts."""
    spoken = np.concatenate(masks)
    excerpts = (np.cumsum(spoken) - 1) // (EXCERPT_SECONDS * FRAME_RATE)
    chosen = np.linspace(0, excerpts[-1], seconds // EXCERPT_SECONDS).round()
    masks = np.split(spoken & np.isin(excerpts, chosen), np.cumsum([len(mask) for mask in masks])[:-1])
    return [cut(clip, mask) for clip, mask in zip(clips, masks, strict=True)]
