"""The levels, from how close strangers come through the real paths for recordings and for streams."""

import math

import numpy as np

from edgesv.corpus.scenes import Augmenter
from edgesv.decide.judge import Judge
from edgesv.decide.recording import split_and_judge, talk_of
from edgesv.decide.stream import Decider, events_of
from edgesv.model.calibration import Levels, Look
from edgesv.model.loading import ModelSpec
from edgesv.training.calibration.homes import Place
from edgesv.training.calibration.terms import fit_levels
from edgesv.training.calibration.trials import Visit, household_for
from edgesv.voices.bank import VoiceBank

HOUSEHOLDS = (1, 2, 4)
# A stream's two looks share its rate. Most of it goes to the last, which has heard the most.
SHARES = {Look.RECORDING: 1.0, Look.FINAL: 0.85, Look.EARLY: 0.15}
ANY_RATE = 0.01
# The look, the household's size, and the highest level that the stranger would have passed.
CloseCall = tuple[Look, int, float]


def close_calls(spec: ModelSpec, found: Visit, likely: set[tuple[str, str]], augmenter: Augmenter) -> list[CloseCall]:
    """On the home's own device. The model's streams have no levels yet, so no one is accepted and every look counts."""
    bank, rng, calls = VoiceBank(spec.load(), found.voices), np.random.default_rng(found.home.seed), []
    for clip in found.home.tests(augmenter, (Place.SAME, Place.ACROSS_THE_HOUSE)):
        faced = [voice for voice, name in enumerate(bank.names) if name != clip.speaker]
        firsts = [voice for voice in faced if (bank.names[voice], clip.speaker) in likely]
        homes = [home for size in HOUSEHOLDS for first in firsts if (home := household_for(rng, first, faced, size))]
        if not homes or not (talk := talk_of(bank, clip.samples)):
            continue
        deciders = [Decider(bank, ANY_RATE, home) for home in homes]
        events_of(bank, deciders, clip.samples)
        for home, decider in zip(homes, deciders, strict=True):
            judge = Judge(bank.model.deciding_calibration, home, ANY_RATE)
            margins = decider.closest | {Look.RECORDING: split_and_judge(talk, judge)[2].margin}
            calls += [(look, len(home), margin + judge.levels[look]) for look, margin in margins.items()]
    return [call for call in calls if math.isfinite(call[2])]


def levels_of(calls: list[CloseCall]) -> dict[str, tuple[Levels, ...]]:
    values = {(look, size): [] for look in Look for size in HOUSEHOLDS}  # type: ignore[var-annotated]
    for look, size, level in calls:
        values[look, size].append(level)
    return {
        look: tuple(fit_levels(np.array(own), SHARES[look], size) for size in HOUSEHOLDS if (own := values[look, size]))
        for look in Look
    }
