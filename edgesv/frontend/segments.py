"""Speech frames grouped into utterances, and utterances into the blocks that the kernels expand."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from edgesv.arrays import Array
from edgesv.frontend.features import FeatureStream, Hop
from edgesv.frontend.spectra import FRAME_RATE, FrontEndSettings

BLOCK_FRAMES = 20
ONSET_FRAMES = 12  # fewer make a click, not an utterance
PAUSE_FRAMES = 70
WORD_GAP_FRAMES = 30


class Onset(NamedTuple):
    frame: int


class Block(NamedTuple):
    """BLOCK_FRAMES speech frames, or with `last` the even number left over, which may be none."""

    frames: Array
    first_frame: int
    stop_frame: int  # the one after its last
    frame: int  # when it was complete
    last: bool
    numbers: list[int]  # the stream's number for each of its frames
    powers: list[float]  # of each frame


class Segmenter:
    def __init__(self, pause_frames: int = PAUSE_FRAMES) -> None:
        self._pause_frames = pause_frames
        self.in_utterance = False
        # Speech as people count it: with the short gaps within and between words, which the kernels never see.
        self.talking_seconds = 0.0
        self._numbers: list[int] = []
        self._powers: list[float] = []
        self._frames: Array = np.zeros((0, 0), np.float32)
        self._latest: int | None = None

    def push(self, hop: Hop, final: bool = False) -> list[Onset | Block]:
        found: list[Onset | Block] = []
        if hop.speech:
            # A hop is shorter than a pause, so an utterance can only have ended before its first speech frame.
            self._close_if_paused(hop.speech[0], found)
            self._frames = np.concatenate([self._frames, hop.frames]) if self._numbers else hop.frames
            self._numbers += hop.speech
            self._powers += hop.powers.tolist()
            since = hop.speech[0] - 1
            if self._latest is not None and since - self._latest <= WORD_GAP_FRAMES:
                since = self._latest
            self._latest = hop.speech[-1]
            if not self.in_utterance and len(self._numbers) >= ONSET_FRAMES:
                self.in_utterance = True
                found.append(Onset(self._numbers[0]))
            self.talking_seconds += self.in_utterance * (hop.speech[-1] - since) / FRAME_RATE
            while len(self._numbers) >= BLOCK_FRAMES:
                found.append(self._take(BLOCK_FRAMES, self._numbers[BLOCK_FRAMES - 1] + 1, last=False))
        self._close_if_paused(hop.frames_done, found)
        if final:
            self._close(hop.frames_done, found)
        return found

    def _take(self, count: int, frame: int, last: bool) -> Block:
        first, stop = (self._numbers[0], self._numbers[count - 1] + 1) if count else (frame, frame)
        block = Block(self._frames[:count], first, stop, frame, last, self._numbers[:count], self._powers[:count])
        self._frames, self._numbers, self._powers = self._frames[count:], self._numbers[count:], self._powers[count:]
        return block

    def _close_if_paused(self, now: int, found: list[Onset | Block]) -> None:
        if self._latest is not None and now > self._latest + self._pause_frames:
            self._close(self._latest + 1 + self._pause_frames, found)

    def _close(self, frame: int, found: list[Onset | Block]) -> None:
        if self.in_utterance:
            found.append(self._take(len(self._numbers) & ~1, frame, last=True))
        self.in_utterance, self._numbers, self._powers, self._latest = False, [], [], None


class Speech(NamedTuple):
    frames: Array
    talking_seconds: float
    numbers: Array  # the stream's frame number for each row of `frames`


def hear_speech(settings: FrontEndSettings, parameters: Mapping[str, Array], samples: Array) -> Speech:
    """The (n, frame_size) frames that a live stream of `samples` would hand to the kernels."""
    hops, segmenter = FeatureStream(settings, parameters).read_all(samples), Segmenter()
    found = [item for hop in hops for item in segmenter.push(hop, final=hop is hops[-1])]
    blocks = [item for item in found if isinstance(item, Block)]
    frames = np.concatenate([hops[0].frames[:0], *(block.frames for block in blocks)])
    numbers = np.array([number for block in blocks for number in block.numbers], int)
    return Speech(frames, segmenter.talking_seconds, numbers)
