"""Trial lists: read in Kaldi's or VoxCeleb's form, or made from a corpus."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from edgesv.corpus.readers import Corpus, Utterance, name_speakers, read_rows
from edgesv.errors import DataError

KALDI_LABELS = {"target": True, "nontarget": False}
VOXCELEB_LABELS = {"1": True, "0": False}
TESTS_PER_SPEAKER = 20
IMPOSTORS_PER_TEST = 50


class Trial(NamedTuple):
    enrollment: str  # an utterance, or a speaker
    test: str
    target: bool


def read_trials(path: Path, corpus: Corpus, enrolling: Corpus | None = None) -> list[Trial]:
    """Lines are `enrollment test target|nontarget`, or `1|0 enrollment test`.

    An enrollment is an utterance or a speaker of `enrolling`, by default of the corpus itself.
    """
    rows = [_labelled(*row) for row in read_rows(path, "enrollment test target|nontarget")]
    enrolling = enrolling or corpus
    tests, utterances, speakers = _spellings(corpus), _spellings(enrolling), enrolling.by_speaker()
    # Kaldi's AISHELL recipe writes the speaker second.
    if not all(row.test in tests for _, row in rows) and all(row.test in speakers for _, row in rows):
        rows = [(where, Trial(row.test, row.enrollment, row.target)) for where, row in rows]
    if not all(row.enrollment in utterances for _, row in rows):
        utterances |= {speaker: speaker for speaker in speakers}
    for where, row in rows:
        if row.enrollment not in utterances:
            hint = "; if the enrollments lie in another folder, pass it as --enrollments" * (enrolling is corpus)
            raise DataError(f"{where}: the corpus has no utterance or speaker '{row.enrollment}'{hint}")
        if row.test not in tests:
            raise DataError(f"{where}: the corpus has no utterance '{row.test}'")
    return _checked([Trial(utterances[row.enrollment], tests[row.test], row.target) for _, row in rows], str(path))


def _labelled(where: str, fields: list[str]) -> tuple[str, Trial]:
    first, second, third = fields
    if third.lower() in KALDI_LABELS:
        return where, Trial(first, second, KALDI_LABELS[third.lower()])
    if first in VOXCELEB_LABELS:
        return where, Trial(second, third, VOXCELEB_LABELS[first])
    raise DataError(f"{where}: expected 'target' or 'nontarget' at the end, or 1 or 0 at the start")


def _spellings(corpus: Corpus) -> dict[str, str]:
    """From what a list may call an utterance to its name: that, its Windows path, or a file stem that is unique."""
    stems = Counter(PurePosixPath(name).stem for name in corpus.utterances)
    names = {stem: name for name in corpus.utterances if stems[stem := PurePosixPath(name).stem] == 1}
    names |= {name.replace("/", "\\"): name for name in corpus.utterances}
    return names | {name: name for name in corpus.utterances}


def enrollments_of(trials: list[Trial], corpus: Corpus, enrolling: Corpus | None = None) -> dict[str, list[Utterance]]:
    """What each voice is made from. A speaker's is made from their utterances that share no audio with any test."""
    enrolling, names = enrolling or corpus, dict.fromkeys(trial.enrollment for trial in trials)
    speakers = {} if all(name in enrolling.utterances for name in names) else enrolling.by_speaker()
    tested: dict[Path, list[Utterance]] = defaultdict(list)
    for name in {trial.test for trial in trials} if speakers else ():
        tested[corpus.utterances[name].path.resolve()].append(corpus.utterances[name])
    found = {}
    for name in names:
        if name not in speakers:
            found[name] = [enrolling.utterances[name]]
        elif untested := [u for u in speakers[name] if not _overlaps(u, tested[u.path.resolve()])]:
            found[name] = untested
        else:
            raise DataError(
                f"all the audio of the speaker '{name}' is tested, which leaves none to enroll; "
                "keep an utterance out of the trials, or pass --enrollments"
            )
    return found


def _overlaps(utterance: Utterance, of_same_file: Iterable[Utterance]) -> bool:
    return any(other.start < utterance.stop and utterance.start < other.stop for other in of_same_file)


def make_trials(corpus: Corpus, seed: int) -> list[Trial]:
    """Each speaker enrolls with their longest utterance, and is tested on other sessions where there are any.

    Impostors share the speaker's sex and age group, as far as those are known.
    """
    rng, speakers = np.random.default_rng(seed), corpus.by_speaker()
    enrollments = {speaker: max(utterances, key=_length) for speaker, utterances in speakers.items()}
    trials = []
    for speaker, utterances in speakers.items():
        own = enrollments[speaker]
        rest = [u for u in utterances if u.path != own.path or not _overlaps(u, [own])]
        tests = [u for u in rest if u.session != own.session] or rest
        others = [name for name in speakers if name != speaker]
        others = [name for name in others if corpus.group(name) == corpus.group(speaker)] or others
        for index in sorted(rng.permutation(len(tests))[:TESTS_PER_SPEAKER]):
            impostors = [others[i] for i in sorted(rng.permutation(len(others))[:IMPOSTORS_PER_TEST])]
            trials += [
                Trial(enrollments[name].name, tests[index].name, name == speaker) for name in (speaker, *impostors)
            ]
    tested = {corpus.utterances[trial.test].speaker for trial in trials}
    name_speakers("never tested, for want of a second utterance", speakers.keys() - tested)
    return _checked(trials, "the corpus, which needs two speakers and a second utterance of one,")


def _length(utterance: Utterance) -> float:
    if math.isfinite(utterance.stop):
        return utterance.stop - utterance.start
    return utterance.path.stat().st_size if utterance.path.exists() else 0


def _checked(trials: list[Trial], source: str) -> list[Trial]:
    if {trial.target for trial in trials} != {True, False}:
        raise DataError(f"{source} does not give both target and nontarget trials")
    return trials
