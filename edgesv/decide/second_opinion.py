"""The confirming network's side of one stream. Nothing else holds audio for it, or asks it."""

import math
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from edgesv.arrays import Array, unit_rows
from edgesv.decide.parts import Total
from edgesv.decide.windows import RecentBlocks
from edgesv.events import Span
from edgesv.frontend.features import HOP_FRAMES, Hop
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model.confirming import Confirmer
from edgesv.scoring.clip_embedding import MARGIN_HOPS, ClipEmbedder
from edgesv.voices.bank import VoiceBank
from edgesv.voices.calibrator import Opinion, Windows

QUESTION_HOPS = 32
BUFFERED_HOPS = 96  # enough for the longest window with its gaps
LEAD_FRAMES = 30
RECORDING_PIECE_SECONDS = 10


def _audio_of(hops: Iterable[Hop], spans: Sequence[Span], sample_rate: int) -> Array:
    # Never empty: speech that has left the buffer is heard as silence, which is no one's.
    parts, step = [np.zeros(1, np.float32)], sample_rate // FRAME_RATE
    for hop in hops:
        first = hop.frames_done * step - len(hop.samples)  # to within the front end's look-ahead
        for start, stop in spans:
            parts.append(hop.samples[slice(*(max(0, round(time * sample_rate) - first) for time in (start, stop)))])
    return np.concatenate(parts)


class SecondOpinion:
    """Answers about a stream's latest speech."""

    def __init__(self, confirmer: Confirmer, sample_rate: int) -> None:
        self._confirmer, self._sample_rate = confirmer, sample_rate
        self._hops: deque[Hop] = deque(maxlen=BUFFERED_HOPS)

    def hear(self, hop: Hop) -> None:
        self._hops.append(hop)

    def on_window(self, bank: VoiceBank, recent: RecentBlocks, windows: Windows, window: int) -> Opinion:
        hops = list(self._hops)[-QUESTION_HOPS:]
        # Only the utterance's own beginning has a lead; elsewhere it could be another speaker.
        start = recent.first_frame(window) - LEAD_FRAMES * recent.reaches_onset(window)
        stop = max((hop.frames_done for hop in hops if hop.speech), default=hops[-1].frames_done)
        audio = np.concatenate([hop.samples for hop in hops if start < hop.frames_done <= stop + HOP_FRAMES])
        embedding = self._confirmer.embed(audio, self._sample_rate)
        return Total(windows.only(window), embedding).opinion(bank)

    def embed_spans(self, spans: Sequence[Span]) -> Array:
        most = QUESTION_HOPS * HOP_FRAMES * self._sample_rate // FRAME_RATE
        return self._confirmer.embed(_audio_of(self._hops, spans, self._sample_rate)[-most:], self._sample_rate)


class SectionAudio:
    """Answers about one section of a recording, which it holds without the long pauses."""

    def __init__(self, confirmer: Confirmer, sample_rate: int) -> None:
        self._confirmer, self._sample_rate = confirmer, sample_rate
        self.hops: list[Hop] = []
        self._whole = ClipEmbedder(confirmer.embed, sample_rate, RECORDING_PIECE_SECONDS)

    def hear(self, hop: Hop) -> None:
        self._whole.push(hop)
        latest = self.hops[-2 * MARGIN_HOPS - 1 :]
        if len(latest) > 2 * MARGIN_HOPS and not any(earlier.speech for earlier in latest):
            del self.hops[-MARGIN_HOPS - 1]
        self.hops.append(hop)

    def following(self) -> "SectionAudio":
        """The next section's, which starts with the latest speech: some of that is not yet in a block."""
        section = SectionAudio(self._confirmer, self._sample_rate)
        latest = max((at for at, hop in enumerate(self.hops) if hop.speech), default=0)
        for hop in self.hops[max(0, latest - 1) :]:
            section.hear(hop)
        return section

    def embed_whole(self) -> Array:
        return unit_rows(self._whole.finish().sum(axis=0))

    def embed_spans(self, spans: Sequence[Span]) -> Array:
        audio = _audio_of(self.hops, spans, self._sample_rate)
        pieces = np.array_split(audio, max(1, math.ceil(len(audio) / self._sample_rate / RECORDING_PIECE_SECONDS)))
        return unit_rows(np.sum([self._confirmer.embed(piece, self._sample_rate) for piece in pieces], axis=0))
