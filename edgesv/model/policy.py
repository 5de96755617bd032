"""The score levels and durations by which a model decides. Its thresholds are fitted through them.

Levels are in nats, and durations in seconds of speech unless they say otherwise. A bundle spells out every value.
The defaults are what a bundle that lacks a value means, so they never change: a recipe sets better ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from edgesv.settings import bounded

MOST_RIVALRY = 2.5


def _level(default: float) -> float:
    return bounded(default, -100, 100)


def _amount(default: float) -> float:
    return bounded(default, 0, 3600)


def _span(default: float) -> float:
    return bounded(default, 0.01, 3600)


@dataclass(frozen=True)
class Rules:
    least_seconds: float = _span(0.4)  # below this nothing is decided
    enough_seconds: float = _span(1.0)  # a finished utterance this long that is not accepted is rejected
    patience_seconds: float = _span(6.0)  # and so is an unfinished one this long
    clearly_not: float = _level(-4.0)
    # An acceptance lasts while the score is above `keep`, or `hysteresis` below the threshold if that is lower.
    keep: float = _level(0.5)
    hysteresis: float = _amount(2.7)
    # Before an utterance ends, the threshold is higher by up to `early_margin`, which is gone at `early_seconds`.
    early_margin: float = _amount(2.0)
    early_seconds: float = _span(4.0)
    lead: float = _amount(1.0)  # meanwhile the best voice must also lead the next by this
    takeover_lead: float = _amount(3.0)
    # Speech that goes on unaccepted raises the threshold, so that talking on does not buy a stranger more chances.
    persistence_free_seconds: float = _span(2.5)
    persistence_slope: float = _amount(1.5)
    persistence_limit: float = _amount(3.0)
    persistence_floor: float = _level(-100.0)  # speech that scores below this for every voice buys no chance
    persistence_half_life: float = _span(3.0)  # seconds of silence after an utterance
    recording_slope: float = _amount(1.5)  # the same for a recording, which is judged only once
    # The voices share the false-accept rate equally at first. Then the threshold follows the other voices' mean score
    # for this speech, from the `rival_level` that calibration finds. It falls by at most `rival_relief` * log(voices).
    rival_slope: float = bounded(0.0, 0, 2)
    rival_level: float = _level(-4.0)
    rival_relief: float = bounded(1.0, 0, 2)
    # Bounds on what calibration finds: for the level of any rate, and for how much voices that come out alike raise it.
    lowest_level: float = _level(0.0)
    most_likeness_slope: float = bounded(0.3, 0, 1)

    def rivalry(self, scores: Sequence[float]) -> float:
        """What the other voices' scores add to the threshold. In an echoing room a stranger resembles all of them."""
        count = 1 + len(scores)  # a rival at the level stands in for the voice itself, so that a few count for less
        rise = self.rival_slope * (sum(scores) - len(scores) * self.rival_level) / count
        return min(max(rise, -self.rival_relief * math.log(count)), MOST_RIVALRY)

    def recording_penalty(self, seconds: float) -> float:
        return self.recording_slope * math.log(max(1.0, seconds / self.persistence_free_seconds))

    def persistence_penalty(self, seconds: float) -> float:
        if seconds <= self.persistence_free_seconds:
            return 0.0
        return min(self.persistence_limit, self.persistence_slope * math.log(seconds / self.persistence_free_seconds))


@dataclass(frozen=True)
class Turns:
    """A new turn began if a window scores below its low or above its high, and the longer one in use disagrees."""

    short_low: float = _level(-0.25)
    short_high: float = _level(5.0)
    middle_low: float = _level(1.0)
    middle_high: float = _level(4.0)
    contradiction: float = _amount(3.0)


@dataclass(frozen=True)
class Questions:
    """When the confirming network is asked. Each wait runs from the last question, or the utterance's start."""

    first_waits: tuple[float, ...] = bounded((0.95, 1.75), 0, 3600)
    urgent_wait: float = _amount(1.35)
    routine_wait: float = _amount(6.0)
    final_wait: float = _amount(0.1)
    doubt: float = _level(0.0)  # the cheap stage's score below which an accepted voice is in doubt
    promise: float = _level(1.0)  # and above which another is promising
    doubt_wait: float = _amount(1.35)
    # After an answer, doubt also takes a score this far below that moment's. The gap closes by so much a second.
    # The defaults turn that off.
    doubt_drop: float = _level(-100.0)
    doubt_return: float = _amount(0.0)


@dataclass(frozen=True)
class EnrollmentLimits:
    two_voices: float = _level(-3.5)  # the most different part of an enrollment must score this against the rest
    # Quieter speech in the pauses is dropped while it scores below this against the main voice. From there on it is
    # the owner's if it comes within the margin of what that voice scores against itself, and else a cause to refuse.
    background_voice: float = _level(2.0)
    softer_voice_margin: float = _amount(2.0)
    # A recording to add, against the voice. Below the first it is in doubt, and below the second plainly another's.
    doubtful_person: float = _level(-2.0)
    other_person: float = _level(-7.0)
    # From the voice's own place, it must also reach this share of what it scores against itself.
    same_place_share: float = bounded(0.7, 0, 2)


@dataclass(frozen=True)
class Talkers:
    """How speech is divided, with hindsight, into a voice's own stretches and the rest."""

    whole_seconds: float = _amount(3.5)  # what takes less time from its first word to its last is never divided
    least_seconds: float = _span(0.55)  # of either side
    # A change of talker must gain this much over the blocks' scores, and more where no pause marks it.
    change_cost: float = _amount(1.5)
    abrupt_cost: float = _amount(5.0)
    lean: float = bounded(0.6, 0, 1)  # above a half, a block that could be either talker's goes to the rest
    level_weight: float = _amount(0.4)  # nats for each decibel, in the search for a quieter talker
    level_score_weight: float = _amount(0.5)  # of the scores in that search
    level_abrupt_cost: float = _amount(5.0)  # these two are that search's own: no one waits for a television to pause
    level_lean: float = bounded(0.6, 0, 1)
    level_preference: float = _amount(2.0)  # for what that search finds, whose edges are the truer
    rest_weight: float = _amount(0.0)  # divisions are ranked by the own score less this times the rest's
    quieter_decibels: float = _amount(6.0)
    overlap_seconds: float = _amount(0.2)  # the weak edges of the louder talker's words look like the quieter one
    # The rest is someone else's if it scores below `other`, as these move it, and `least_contrast` below the own.
    other: float = _level(2.0)
    own_weight: float = _amount(0.15)
    share_weight: float = _amount(2.5)
    share_seconds: float = _span(3600)  # the rest's share is of at most this much own speech
    quieter_bonus: float = _amount(1.0)
    change_penalty: float = _amount(0.7)
    abrupt_penalty: float = _amount(2.0)
    least_contrast: float = _amount(3.0)
    suspicion: float = _amount(4.0)  # the confirming network is asked if the cheap stage comes this near to that
    plausible: float = _level(-5.0)  # and gives the own stretches at least this,
    suspicious_contrast: float = _amount(3.0)  # and this much more than the rest
    # Stretches picked from speech that fails as a whole need more, since picking gives a stranger more chances.
    search_contrast: float = _amount(6.0)
    search_margin: float = _amount(1.0)
    quieter_margin: float = _amount(0.5)
    # The gate hands audio on while the short window scores `sure`, and else holds up to `held_seconds` of it.
    sure: float = _level(3.0)
    held_seconds: float = _amount(5.0)


@dataclass(frozen=True)
class Learning:
    """Margins are over the threshold for 1% false accepts, whatever rate the listener uses."""

    least_seconds: float = _span(0.8)
    wide_margin: float = _amount(1.5)
    # An utterance that scores this against a voice made of another counts as the same talker's.
    same_talker: float = _level(2.0)
    # The median margin of that talker's n utterances, against the enrollment alone, must reach
    # `usual_margin` + `doubt` / n.
    usual_margin: float = _level(-0.5)
    doubt: float = _amount(3.5)
    weight: float = _span(4.0)  # a learned second counts for this many enrolled ones
    most_share: float = bounded(0.5, 0, 0.5)  # of a voice, that what it has learned may make up


@dataclass(frozen=True)
class Policy:
    rules: Rules = field(default_factory=Rules)
    turns: Turns = field(default_factory=Turns)
    questions: Questions = field(default_factory=Questions)
    talkers: Talkers = field(default_factory=Talkers)
    enrollment: EnrollmentLimits = field(default_factory=EnrollmentLimits)
    learning: Learning = field(default_factory=Learning)
