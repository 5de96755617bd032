"""All the speech of a recording, in constant memory: its total, and how it divides between talkers."""

from dataclasses import replace
from functools import reduce

from edgesv.arrays import Array
from edgesv.decide.blocks import BlockStream
from edgesv.decide.parts import Part, Total
from edgesv.decide.rules import Household
from edgesv.decide.second_opinion import SectionAudio
from edgesv.decide.talkers import Division, Hindsight
from edgesv.events import Span
from edgesv.frontend.features import Hop
from edgesv.frontend.segments import BLOCK_FRAMES, Block, Onset
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.voices.bank import VoiceBank

# A section ends with 20 s of speech, or once the confirming network's audio has reached a minute.
SECTION_BLOCKS = 100
SECTION_SECONDS = SECTION_BLOCKS * BLOCK_FRAMES / FRAME_RATE
SECTION_HOPS = 300


class WholeRecording:
    """Given a `household`, each section is divided as it ends, and its parts are added up by whose they are."""

    def __init__(self, bank: VoiceBank, household: Household | None = None) -> None:
        model = bank.model
        self._bank, self._household = bank, household
        self._audio = SectionAudio(model.confirmer, model.sample_rate) if model.confirmer else None
        self._stream = BlockStream(bank, self._hear)
        self._section: list[tuple[Block, Array]] = []
        self._whole: Part | None = None
        self._parts: dict[int | None, Part] = {}  # None holds what is no voice's for sure
        self._sections = 0
        self._latest: Division | None = None
        self.utterances: list[Span] = []

    def write(self, samples: Array, ending: bool = False) -> None:
        self._stream.write(samples, ending)
        for item in iter(self._stream.read, None):
            if isinstance(item, Onset):
                self.utterances.append((item.frame / FRAME_RATE,) * 2)
            elif item.sums is not None:
                self.utterances[-1] = (self.utterances[-1][0], item.block.stop_frame / FRAME_RATE)
                self._section.append((item.block, item.sums))
                if len(self._section) == SECTION_BLOCKS:
                    self._end_section()
        if ending:
            self._end_section()

    def total(self) -> Total | None:
        """Once the recording has ended. None if nothing was scored."""
        return self._whole.total() if self._whole else None

    def division(self) -> Division | None:
        """Once the recording has ended. None if one voice seems to speak throughout."""
        if self._sections < 2 or len(self._parts) < 2:
            return self._latest
        # One of many sections may divide by chance, so only the sums over all of them count.
        seconds = {voice: part.seconds for voice, part in self._parts.items() if voice is not None}
        voice = max(seconds, key=seconds.__getitem__)
        rest = reduce(Part.plus, (part for whose, part in self._parts.items() if whose != voice))
        sections = max(1.0, (seconds[voice] + rest.seconds) / SECTION_SECONDS)
        division = Division(voice, self._parts[voice], rest, sections=sections)
        assert self._household
        return division if division.holds(self._bank.policy.talkers, self._household[voice]) else None

    def _hear(self, hop: Hop) -> None:
        if self._audio:
            if len(self._audio.hops) >= SECTION_HOPS:
                self._end_section()
            self._audio.hear(hop)

    def _end_section(self) -> None:
        audio = self._audio
        if self._section:
            blocks, sums = zip(*self._section, strict=True)
            hindsight = Hindsight(self._bank, blocks, sums, audio.embed_spans if audio else None)
            whole = hindsight.part()
            if audio:
                whole = replace(whole, embedding=whole.seconds * audio.embed_whole())
            if self._household:
                self._share_out(hindsight, whole, self._household)
            whole = replace(whole, spans=[])
            self._whole = self._whole.plus(whole) if self._whole else whole
            self._sections += 1
        self._section, self._audio = [], audio.following() if audio else None

    def _share_out(self, hindsight: Hindsight, whole: Part, household: Household) -> None:
        scores = whole.opinion.scores
        best = max(household, key=scores.__getitem__)
        self._latest = division = hindsight.divide(household, best)
        if division:
            passes = division.own.passes(division.voice, household[division.voice])
            shares = [(division.voice if passes else None, division.own), (None, division.rest)]
        else:
            shares = [(best if scores[best] >= household[best] else None, whole)]
        for whose, part in shares:
            self._parts[whose] = self._parts[whose].plus(part) if whose in self._parts else part


def total_of(bank: VoiceBank, samples: Array) -> Total | None:
    recording = WholeRecording(bank)
    recording.write(samples, ending=True)
    return recording.total()
