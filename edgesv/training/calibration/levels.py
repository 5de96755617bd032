"""What each size of household needs, from how close strangers come through the real paths."""

import dataclasses
import math
from collections import defaultdict

import numpy as np

from edgesv.corpus.scenes import Augmenter
from edgesv.decide.judge import Judge, cues_of
from edgesv.decide.recording import split_for, talk_of
from edgesv.decide.stream import Decider, events_of
from edgesv.model.calibration import RISK, RIVALS, Household, Look, total
from edgesv.model.loading import Model, ModelSpec
from edgesv.training.calibration.homes import Place
from edgesv.training.calibration.terms import columns_of, fit_levels, fit_terms, quantile_loss
from edgesv.training.calibration.trials import Visit
from edgesv.voices.bank import VoiceBank

HOUSEHOLDS = (1, 2, 4)
# A stream's two looks share its rate. Most of it goes to the last, which has heard the most.
SHARES = {Look.RECORDING: 1.0, Look.FINAL: 0.85, Look.EARLY: 0.15}
ANY_RATE = 0.01
# The look, the household's size, and the highest level that the stranger would have passed.
CloseCall = tuple[Look, int, float]
Pairs = set[tuple[str, str]]


def households_facing(rng: np.random.Generator, names: list[str], stranger: str, likely: Pairs) -> list[list[int]]:
    """Of each size, for each voice that the stranger is likely to pass for: that voice, and any others."""
    faced = [voice for voice, name in enumerate(names) if name != stranger]
    return [
        [first, *rng.permutation([voice for voice in faced if voice != first])[: size - 1].tolist()]
        for size in HOUSEHOLDS
        for first in faced
        if (names[first], stranger) in likely and size <= len(faced)
    ]


def fit_households(model: Model, visits: list[Visit], likely: Pairs) -> tuple[Household, ...]:
    """Their terms, and the levels of whole recordings."""
    rng, found, calibration = np.random.default_rng(0), defaultdict(list), model.deciding_calibration
    for visit in visits:
        bank = VoiceBank(model, visit.voices)
        for test in (test for test in visit.tests if test.place != Place.ELSEWHERE):
            (scores,) = bank.deciding_calibrator.scores(test.deciding_window(bank))
            for home in households_facing(rng, bank.names, test.speaker, likely):
                best = max(home, key=scores.llr.__getitem__)
                cues = cues_of(scores, home, best)
                found[len(home)].append(cues | {"margin": scores.llr[best] - scores.risk[best] - scores.guard[best]})
    households = list(calibration.households)
    for size in sorted(found)[1:]:
        table = columns_of(found[size])
        terms = fit_terms(table, [(RISK, -1), (RIVALS, 1)], quantile_loss(table["margin"]))
        levels = fit_levels(table["margin"] - total(terms, table))
        households.append(Household(size, terms, round(float(np.median(table[RIVALS])), 3), {Look.RECORDING: levels}))
    return tuple(households)


def close_calls(spec: ModelSpec, found: Visit, likely: Pairs, augmenter: Augmenter) -> list[CloseCall]:
    """From where the voices enrolled, which is the worst place. Streams have no levels yet, so every look counts."""
    bank, rng, calls = VoiceBank(spec.load(), found.voices), np.random.default_rng(found.home.seed), []
    for clip in found.home.tests(augmenter, (Place.SAME,)):
        homes = households_facing(rng, bank.names, clip.speaker, likely)
        if not homes or not (talk := talk_of(bank, clip.samples)):
            continue
        deciders = [Decider(bank, ANY_RATE, home) for home in homes]
        events_of(bank, deciders, clip.samples)
        for home, decider in zip(homes, deciders, strict=True):
            judge = Judge(bank.model.deciding_calibration, home, ANY_RATE)
            margins = decider.closest | {Look.RECORDING: judge(talk.speech(split_for(judge, talk).own).scores).margin}
            calls += [(look, len(home), margin + judge.levels[look]) for look, margin in margins.items()]
    return [call for call in calls if math.isfinite(call[2])]


def with_levels(household: Household, calls: list[CloseCall]) -> Household:
    reached = {look: [level for *key, level in calls if key == [look, household.voices]] for look in Look}
    return dataclasses.replace(
        household, levels={look: fit_levels(np.array(reached[look]), SHARES[look]) for look in Look}
    )
