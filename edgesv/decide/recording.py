"""A recording of any length, in constant memory: split, then judge."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from edgesv.arrays import Array
from edgesv.decide.blocks import BlockStream
from edgesv.decide.judge import NO_SPEECH, NO_VOICES, Judge, Judgement, explained
from edgesv.decide.speech import Ring, Speech, Talk
from edgesv.decide.split import Split, split
from edgesv.events import Decision, Reason, Result, Span
from edgesv.frontend.segments import Onset
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import policy
from edgesv.voices.bank import VoiceBank
from edgesv.voices.sound import is_clipped

SECTION_BLOCKS = policy.blocks_in(policy.SECTION_SECONDS)
STEP_BLOCKS = 8  # summed at once: most of a command, so that little is left to do at its end
TELEPHONE_NOTE = (
    "The recording has only the telephone band, and the voice was enrolled with more. "
    "Add a recording of that kind to the voice."
)
CLIPPED_NOTE = "The recording is heavily clipped. Lower the microphone's gain, or step back."
DULL_NOTE = (
    "The recording has more noise or echo than the enrollment. "
    "If it is the owner's, come nearer, or add a recording from there to the voice."
)


class Recording:
    """Without a judge, all the speech counts as one talker's."""

    def __init__(self, bank: VoiceBank, judge: Judge | None, cut_rate: float = policy.CUT_RATE) -> None:
        self._bank, self._judge, self._ring = bank, judge, Ring(SECTION_BLOCKS)
        self._cut_rate = cut_rate
        self._stream = BlockStream(bank, self._ring.hear, step=STEP_BLOCKS)
        self._shares: dict[int | None, Speech] = {}  # None has the sections that came near no voice
        self._energies: Counter[int | None] = Counter()
        self._utterances: list[Span] = []
        self._sections = self._samples = self._unsummed_frames = 0
        self._others_spoke = self._several = self._has_ended = False
        self._latest: Talk | None = None

    def write(self, samples: Array, ending: bool = False) -> None:
        self._samples += len(samples)
        self._stream.write(samples, ending)
        for item in iter(self._stream.read, None):
            if isinstance(item, Onset):
                self._utterances.append((item.frame / FRAME_RATE,) * 2)
            elif item.sums is not None:
                if len(self._ring.blocks) == SECTION_BLOCKS:
                    self._end_section(count := 2 * SECTION_BLOCKS // 3)  # so that the last section is never a scrap
                    for _ in range(count):
                        self._ring.blocks.popleft()
                self._utterances[-1] = (self._utterances[-1][0], item.block.stop_frame / FRAME_RATE)
                self._ring.add(item.block, item.sums)
            else:
                self._unsummed_frames += len(item.block.frames)
        if ending and self._ring.blocks and not self._has_ended:
            self._has_ended = True
            self._end_section(len(self._ring.blocks))

    @property
    def speech(self) -> Speech | None:
        """Once it has ended: that of the voice which said most, or else all that is left."""
        ranked = sorted(self._shares, key=lambda voice: (voice is not None, self._shares[voice].seconds))
        return self._shares[ranked[-1]] if ranked else None

    def result(self) -> Result:
        bank, own = self._bank, self.speech
        if own is None or not self._judge or not self._latest:
            nothing = NO_SPEECH if bank else NO_VOICES
            return Result(nothing.decision, None, {}, self._unsummed_frames / FRAME_RATE, nothing.reason)
        judgement, note = with_cause(self._judge(own.scores), own, self._latest)
        others_spoke = judgement.passes and (self._others_spoke or len(self._shares) > 1)
        spans = own.spans if others_spoke else self._utterances if judgement.passes else []
        if judgement.passes and (self._several or self._has_like_share(own)):
            judgement = judgement._replace(decision=Decision.REJECT, reason=Reason.SEVERAL_VOICES)
        end = self._samples / bank.model.sample_rate
        return result_of(judgement, bank.names, own.seconds, [(a, min(z, end)) for a, z in spans], note, others_spoke)

    def _has_like_share(self, own: Speech) -> bool:
        """Do other sections, which are not much quieter, belong to someone else?"""
        powers = {share: self._energies[voice] / share.seconds for voice, share in self._shares.items()}
        least = powers.pop(own) * 10 ** (-policy.QUIETER_DECIBELS / 10)
        return any(power > least for power in powers.values())

    def _end_section(self, count: int) -> None:
        self._latest = talk = Talk(self._bank, self._ring, np.arange(count))
        self._sections += 1
        own, voice = talk.all, None
        if judge := self._judge:
            # Each section has its chance of a wrong cut, so later ones get ever less of the rate.
            rate, has_spoken = self._cut_rate / self._sections**2, any(key is not None for key in self._shares)
            own, alike = split_for(judge, talk, rate, has_spoken)
            self._others_spoke |= not own.all()
            self._several |= bool(alike.any())
            held = judge.holding(talk.speech(own).scores)
            voice = held.nearest if held.passes else None
        self._energies[voice] += talk.energies @ own
        speech = talk.speech(own)
        is_only = self._sections == 1 and count == len(self._ring.blocks)
        self._shares[voice] = speech if is_only else speech.plus(self._shares.get(voice))


def split_for(judge: Judge, talk: Talk, rate: float = policy.CUT_RATE, has_spoken: bool = False) -> Split:
    """A lone stranger's worst moments score as low as a second talker's, so a cut needs a voice to be present.

    That is sure of a part or the whole, or likely where a voice `has_spoken` in an earlier section.
    """
    found = split(talk, judge.household, rate)
    if found.own.all() or judge.surely(talk.speech(found.own).scores).passes:
        return found
    is_present = (judge.holding if has_spoken else judge.surely)(talk.speech().scores).passes
    return found if is_present else Split(talk.all, ~talk.all)


def with_cause(judgement: Judgement, speech: Speech, talk: Talk) -> tuple[Judgement, str | None]:
    """A refusal with its true reason, and a note on what stood in the way."""
    if judgement.passes or judgement.nearest is None or speech.seconds < policy.LEAST_SECONDS:
        return judgement, None
    if is_clipped(talk.audio(talk.speech())):
        return judgement.for_poor_audio(), CLIPPED_NOTE
    judgement = explained(judgement, speech.scores)
    duller, narrower = speech.bank.calibrator.losses(speech.window.conditions[0], judgement.nearest or 0)
    is_dull = judgement.reason == Reason.POOR_AUDIO and duller >= policy.DULLER_DECIBELS
    return judgement, TELEPHONE_NOTE if narrower >= policy.NARROWER_DECIBELS else DULL_NOTE if is_dull else None


def result_of(
    judgement: Judgement,
    names: Sequence[str],
    seconds: float,
    spans: list[Span],
    note: str | None = None,
    others_spoke: bool = False,
) -> Result:
    nearest, scores = names[judgement.nearest or 0], dict(zip(names, judgement.scores, strict=True))
    outcome = judgement.decision, nearest if judgement.passes else None, scores, round(seconds, 2), judgement.reason
    return Result(*outcome, nearest, judgement.threshold, spans, note, others_spoke)


def speech_of(bank: VoiceBank, samples: Array) -> Speech | None:
    """All of it, as one talker's."""
    recording = Recording(bank, None)
    recording.write(samples, ending=True)
    return recording.speech


def talk_of(bank: VoiceBank, samples: Array) -> Talk | None:
    """All the blocks of some audio, in memory at once."""
    ring = Ring(policy.blocks_in(len(samples) / bank.model.sample_rate) * 2 + 1)
    stream = BlockStream(bank, ring.hear, step=STEP_BLOCKS)
    stream.write(samples, ending=True)
    for item in iter(stream.read, None):
        if not isinstance(item, Onset) and item.sums is not None:
            ring.add(item.block, item.sums)
    return Talk(bank, ring, np.arange(ring.count)) if ring.count else None
