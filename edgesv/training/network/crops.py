"""Fresh augmented crops for every step of network training."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft

from edgesv.arrays import Array, Arrays
from edgesv.corpus import acoustics
from edgesv.corpus.channels import Effect, random_channel, through
from edgesv.corpus.scenes import Augmenter, excerpt, pick
from edgesv.corpus.speakers import Speaker
from edgesv.frontend.activity import PAST_FRAMES, SpeechDetector
from edgesv.frontend.spectra import DELTA_REACH, FRAME_RATE, FrontEndSettings, MelAnalyzer, spectral_frames
from edgesv.scoring.kernels.network import Settings, less_recent_mean

CROP_SECONDS = (0.8, 1.0, 1.28, 1.6, 2.0)  # at one cost, many short crops teach more than a few long ones
# Of a crop's frames, about as many as the detector keeps.
SPEECH_SHARE = 0.78
LEAST_FRAMES = 30
ROOM_POOL = 400
NOISE_POOL = 300
EXAM_CROPS = 8
TALKER_SNR_DB = (6, 20)  # always the quieter of the two, so that the class is never in doubt


class SharedScene(NamedTuple):
    """What the speakers of one group share."""

    response: Array  # a spectrum: the microphone, and perhaps a room
    noise: Array | None
    snr_db: float
    channel: tuple[Effect, ...]


class CropSampler:
    """Each speaker at each speed is a class. One more class holds noise alone, so that noise lands far from voices."""

    def __init__(
        self,
        speakers: Sequence[Speaker],
        settings: Settings,
        frontend: FrontEndSettings,
        detector: Arrays,
        augmenter: Augmenter,
        seed: int,
    ) -> None:
        rng = np.random.default_rng(seed)
        self.bands = frontend.mel_bands
        self.classes = len(speakers) * len(settings.speeds) + 1
        self._speakers, self._settings, self._detector = speakers, settings, detector
        self._analyzer, self._rate = MelAnalyzer(frontend), frontend.sample_rate
        shares = np.power([speaker.speech_samples for speaker in speakers], settings.augmentation.share_power)
        self._shares = shares / shares.sum()
        rooms = [augmenter.room(rng) for _ in range(ROOM_POOL)]
        lengths = [round(seconds * self._rate) for seconds in CROP_SECONDS]
        self._rooms = {length: [scipy.fft.rfft(room, length) for room in rooms] for length in lengths}
        self._noises = [augmenter.noise(rng, 8 * self._rate) for _ in range(NOISE_POOL)]

    def batch(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """(batch, frames, 2 * bands) spectral frames, and (batch,) classes. Each run of `group` shares a place."""
        settings, length = self._settings, int(rng.choice(list(self._rooms)))
        speakers = rng.choice(len(self._speakers), settings.batch, p=self._shares)
        speeds = rng.integers(len(settings.speeds), size=settings.batch)
        places = [self._place(rng, length) for _ in range(0, settings.batch, settings.augmentation.group)]
        crops = [
            self._record(rng, self._speakers[who], settings.speeds[how], places[i // settings.augmentation.group])
            for i, (who, how) in enumerate(zip(speakers[:-1].tolist(), speeds[:-1].tolist(), strict=True))
        ]
        crops.append(through(places[-1].channel, excerpt(rng, pick(rng, self._noises), length)))
        classes = speakers * len(settings.speeds) + speeds
        classes[-1] = self.classes - 1
        return np.stack([self._masked(rng, self._frames(rng, crop)) for crop in crops]), classes

    def exam(self, speakers: Sequence[Speaker]) -> Array:
        """(speakers, EXAM_CROPS, frames, 2 * bands) crops as they were recorded, the same at every call."""
        rng, length = np.random.default_rng(0), round(CROP_SECONDS[-1] * self._rate)
        return np.array(
            [[self._frames(rng, who.speech_excerpt(rng, length)) for _ in range(EXAM_CROPS)] for who in speakers]
        )

    def _place(self, rng: np.random.Generator, length: int) -> SharedScene:
        wanted = self._settings.augmentation
        knots = np.linspace(0, 1, 64)
        mel = np.log1p(np.fft.rfftfreq(length, 1 / self._rate) / 700)
        gains = 10 ** (acoustics.smooth_curve(rng, knots, wanted.equalizer_db * rng.random()) / 20)
        response = np.interp(mel / mel[-1], knots, gains).astype(np.complex64)
        if rng.random() < wanted.room_share:
            response *= pick(rng, self._rooms[length])
        noise = pick(rng, self._noises) if rng.random() < wanted.noise_share else None
        channel = random_channel(rng, self._rate) if rng.random() < wanted.channel_share else ()
        if rng.random() < wanted.talker_share:
            return SharedScene(response, self._talker(rng, length), rng.uniform(*TALKER_SNR_DB), channel)
        return SharedScene(response, noise, rng.uniform(wanted.lowest_snr_db, wanted.highest_snr_db), channel)

    def _talker(self, rng: np.random.Generator, length: int) -> Array:
        speech = self._speakers[rng.choice(len(self._speakers), p=self._shares)].speech_excerpt(rng, length)
        if rng.random() < self._settings.augmentation.room_share:
            return scipy.fft.irfft(scipy.fft.rfft(speech) * pick(rng, self._rooms[length]), length)
        return speech

    def _record(self, rng: np.random.Generator, speaker: Speaker, speed: float, place: SharedScene) -> Array:
        # One transform changes the speed and applies the room. The tail that wraps around stands in for earlier speech.
        length = 2 * (len(place.response) - 1)
        source = scipy.fft.rfft(speaker.speech_excerpt(rng, scipy.fft.next_fast_len(round(length * speed * 0.995))))
        spectrum = np.zeros_like(place.response)
        kept = min(len(source), len(spectrum))
        spectrum[:kept] = source[:kept]
        # Slowing leaves the top band empty, which would give the speed away: mirror the band below it.
        spectrum[kept:] = source[::-1][len(source) // 16 :][: len(spectrum) - kept]
        samples = scipy.fft.irfft(spectrum * place.response, length)
        if place.noise is not None:
            samples = acoustics.add_noise(samples, excerpt(rng, place.noise, length), place.snr_db)
        return through(place.channel, samples)

    def _frames(self, rng: np.random.Generator, samples: Array) -> Array:
        """The frames that the listening detector keeps, repeated where they are too few for the crop."""
        log_mel = self._analyzer(samples)
        frames = spectral_frames(log_mel)
        context = np.concatenate([log_mel[[0] * (PAST_FRAMES - DELTA_REACH)], log_mel])
        speech = SpeechDetector(self._detector, self.bands)(context, len(frames))
        if speech.sum() >= LEAST_FRAMES:
            frames = frames[speech]
        count = int(len(samples) / self._rate * FRAME_RATE * SPEECH_SHARE) & ~1
        frames = frames[np.arange(count) % len(frames)]
        if steps := self._settings.mean_steps:
            paired, history = frames.reshape(count // 2, 4, -1), np.zeros((steps, self.bands + 1), np.float32)
            # Half of the crops begin an utterance. For the rest, the crop itself stands in for what came before.
            if rng.random() < 0.5:
                history = less_recent_mean(paired, history)[1]
            frames = less_recent_mean(paired, history)[0].reshape(count, -1)
        return frames

    def _masked(self, rng: np.random.Generator, frames: Array) -> Array:
        start, width = rng.integers(self.bands), rng.integers(self.bands // 8)
        frames.reshape(len(frames), 2, -1)[:, :, start : start + width] = 0
        return frames
