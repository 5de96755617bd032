"""Samples to speech frames, a fixed hop at a time, so that the result cannot depend on how the audio was cut."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.frontend.activity import PAST_FRAMES, QuietSkipper, SpeechDetector
from edgesv.frontend.spectra import (
    DELTA_REACH,
    FRAME_RATE,
    FrontEndSettings,
    MelAnalyzer,
    cosine_transform,
    delta,
    power_weights,
    spectral_frames,
)

HOP_FRAMES = 20
PRIOR_FRAMES = 30


class Hop(NamedTuple):
    samples: Array  # the audio consumed
    speech: list[int]  # the stream's frame number for each row of `frames`
    frames: Array  # (len(speech), frame_size)
    frames_done: int
    powers: Array = np.zeros(0, np.float32)  # of each speech frame. Unlike the frames, they follow the recording level.


class FeatureStream:
    def __init__(
        self,
        settings: FrontEndSettings,
        parameters: Mapping[str, Array],
        detector: Callable[[Array, int], Array] | None = None,
    ) -> None:
        self._settings = settings
        self._analyzer, self._transform = MelAnalyzer(settings), cosine_transform(settings)
        self._power_weights = power_weights(settings)
        self._skipper = QuietSkipper()
        self._detector = detector or SpeechDetector(parameters, settings.mel_bands)
        self._lookahead = DELTA_REACH * settings.deltas
        self._hop_samples = HOP_FRAMES * settings.step
        self._needed = self._hop_samples - settings.step + settings.window
        self._samples: Array = np.zeros(0, np.float32)
        self._context: Array | None = None
        self._frames_done = -self._lookahead
        self._no_frames = np.zeros((0, settings.frame_size), np.float32)
        if settings.mean_subtraction_seconds:
            self._total, self._weight = parameters["mean"] * PRIOR_FRAMES, float(PRIOR_FRAMES)

    def write(self, samples: Array) -> None:
        self._samples = np.concatenate([self._samples, samples])

    @property
    def ready(self) -> bool:
        return len(self._samples) >= self._needed

    def read(self) -> Hop:
        """The next hop. Call it only when `ready`."""
        covered, self._samples = self._samples[: self._needed], self._samples[self._hop_samples :]
        consumed = covered[: self._hop_samples]
        if self._skipper.is_quiet(covered[-self._hop_samples :]):
            self._frames_done += HOP_FRAMES
            return Hop(consumed, [], self._no_frames, self._frames_done)
        return self._describe(consumed, self._analyzer(covered))

    def finish(self) -> Hop:
        """The stream's last frames, once it is no longer `ready`. The final spectrum stands in for the future."""
        rest = self._samples
        if len(rest) >= self._settings.window:
            log_mel = self._analyzer(rest)
        elif self._context is not None:
            return self._describe(rest, self._context[[-1] * self._lookahead])
        else:
            return Hop(rest, [], self._no_frames, 0)
        return self._describe(rest, np.concatenate([log_mel, log_mel[[-1] * self._lookahead]]))

    def _describe(self, samples: Array, new_log_mel: Array) -> Hop:
        count, first = len(new_log_mel), self._frames_done
        if self._context is None:
            self._context = new_log_mel[[0] * (PAST_FRAMES + self._lookahead)]
        log_mel = np.concatenate([self._context, new_log_mel])
        self._context = log_mel[count:]
        self._frames_done += count
        rows = self._detector(log_mel, count).nonzero()[0]
        if first < 0:
            rows = rows[rows >= -first]
        if not len(rows):
            return Hop(samples, [], self._no_frames, self._frames_done)
        self._skipper.heard_speech()
        frames = self._frames(log_mel[PAST_FRAMES - self._lookahead :])[rows]
        if self._settings.mean_subtraction_seconds:
            self._subtract_mean(frames[:, : self._settings.cepstra])
        powers = np.exp(log_mel[PAST_FRAMES + rows]) @ self._power_weights
        return Hop(samples, (rows + first).tolist(), frames, self._frames_done, powers)

    def _frames(self, log_mel: Array) -> Array:
        """(count + 2 * lookahead, bands) -> (count, frame_size). Deltas commute with the cosine transform."""
        spectra = spectral_frames(log_mel)
        cepstra = (spectra.reshape(2 * len(spectra), -1) @ self._transform).reshape(len(spectra), -1)
        if self._settings.deltas == 2:
            inner = slice(DELTA_REACH, -DELTA_REACH)
            cepstra, spectra = np.hstack([cepstra[inner], delta(cepstra[:, self._settings.cepstra :])]), spectra[inner]
        return np.concatenate([cepstra, spectra], axis=1) if self._settings.spectra else cepstra

    def _subtract_mean(self, cepstra: Array) -> None:
        """In place, less the mean of the speech so far, which starts at the training mean and slowly forgets."""
        totals = self._total + np.cumsum(cepstra, axis=0)
        weights = self._weight + np.arange(1, len(cepstra) + 1)
        cepstra -= totals / weights[:, None]
        kept = min(1.0, self._settings.mean_subtraction_seconds * FRAME_RATE / weights[-1])
        self._total, self._weight = totals[-1] * kept, weights[-1] * kept

    def read_all(self, samples: Array) -> list[Hop]:
        """Every hop of a stream that consists of `samples`."""
        self.write(samples)
        hops = []
        while self.ready:
            hops.append(self.read())
        return [*hops, self.finish()]
