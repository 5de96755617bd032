"""The judge, on the calibrations that ship: alone, and with CAM++."""

import dataclasses
import math

import numpy as np
import pytest

import edgesv
from edgesv.decide.following import WINDOW_BLOCKS, Follower, Moment
from edgesv.decide.judge import Judge
from edgesv.decide.schedule import Schedule
from edgesv.decide.speech import Ring
from edgesv.decide.stream import Decider, events_of
from edgesv.frontend.features import Hop
from edgesv.frontend.segments import Block
from edgesv.model import policy
from edgesv.model.calibration import Calibration, Household, Levels, Look
from edgesv.voices.bank import VoiceBank
from edgesv.voices.calibrator import Scores
from edgesv_host.wyoming.choices import GATE_LEVELS, IDENTIFY_LEVELS
from support import RATE, decisions, hiss, owner, stranger, stream


@pytest.fixture(params=["alone", "campplus"])
def calibration(request, model):
    known = {entry.name: entry.calibration for entry in model.bundle.calibrations.confirmed}
    return model.calibration if request.param == "alone" else known[request.param]


def scores(*llr, seconds=2.0, risk=0.0, clarity=0.0, guard=0.0):
    return Scores(list(llr), *([value] * len(llr) for value in (risk, guard, seconds, clarity)), lambda *_: False)


def needed(calibration, rate=0.01, others=(), **options):
    return Judge(calibration, range(1 + len(others)), rate)(scores(1e3, *others), **options).threshold


@pytest.mark.parametrize(
    ("margin", "seconds", "decision", "reason"),
    [
        (0.01, 2, "accept", None),
        (-0.01, 2, "reject", "unknown_voice"),
        (0.01, 0.5, "accept", None),
        (-0.01, 0.5, "undecided", "too_short"),
        (-99, 0.5, "reject", "unknown_voice"),
        (99, 0.3, "undecided", "too_short"),
        (math.nan, 2, "reject", "unknown_voice"),
    ],
)
def test_a_score_passes_exactly_at_its_threshold(calibration, margin, seconds, decision, reason):
    judgement = Judge(calibration, [0], 0.01)(scores(needed(calibration) + margin, seconds=seconds))
    assert (judgement.decision, judgement.reason) == (decision, reason)


def test_risk_adds_to_the_threshold_and_leaves_the_score(calibration):
    judgement = Judge(calibration, [0], 0.01)(scores(5.0, risk=1.5))
    assert (judgement.threshold, judgement.scores) == (pytest.approx(needed(calibration) + 1.5), [5.0])


@pytest.mark.parametrize("steps", [GATE_LEVELS, IDENTIFY_LEVELS])
@pytest.mark.parametrize("voices", [1, 4])
def test_the_proxys_steps_of_strictness_differ(calibration, steps, voices):
    thresholds = [
        needed(calibration, rate, [calibration.household(voices).usual_rivals] * (voices - 1))
        for rate in steps.values()
    ]
    assert np.diff(thresholds).max() < -0.3


def test_more_voices_and_more_tries_and_an_early_look_all_need_more(calibration):
    sizes = [needed(calibration, others=[calibration.household(4).usual_rivals] * count) for count in (3, 7, 19)]
    assert sizes == sorted(set(sizes))
    final, again, early = (
        needed(calibration, **options)
        for options in ({"look": Look.FINAL}, {"look": Look.FINAL, "tries": 3}, {"look": Look.EARLY})
    )
    assert final < min(again, early)


def test_a_talker_who_resembles_the_whole_household_needs_more(calibration):
    usual = calibration.household(4).usual_rivals
    assert needed(calibration, others=[usual + 3] * 3) > needed(calibration, others=[usual] * 3) + 0.5


def test_a_household_goes_by_its_rivals_more_than_by_the_risk_until_that_is_beyond_all_that_was_fitted(calibration):
    family, usual = Judge(calibration, range(4), 0.01), calibration.household(4).usual_rivals
    low, high, far, farther = (family(scores(1e3, *[usual] * 3, risk=risk)).threshold for risk in (4, 5, 100, 101))
    assert 0.2 < high - low < 0.8 and farther - far == pytest.approx(1)


def test_no_household_lessens_the_guard_against_noise(calibration):
    family = Judge(calibration, range(4), 0.01)
    plain, guarded = (family(scores(1e3, 0, 0, 0, risk=4, guard=guard)).threshold for guard in (0, 2))
    assert guarded == pytest.approx(plain + 2)


def test_an_unlike_partner_lowers_no_threshold_of_a_clear_voice(calibration):
    couple = Judge(calibration, [0, 1], 0.01)
    dull, clear = (couple(scores(20.0, -20.0, risk=5.0, clarity=clarity)).threshold for clarity in (0, 1))
    assert dull + 1 < clear == pytest.approx(needed(calibration) + 5)


def test_only_the_household_can_be_named(calibration):
    assert Judge(calibration, [0, 2], 0.01)(scores(20.0, 30.0, -5.0)).nearest == 0


def test_it_takes_less_to_stay_accepted(calibration):
    judge, close = Judge(calibration, [0], 0.01), scores(needed(calibration) - 0.5)
    assert (judge(close).passes, judge.holding(close).passes) == (False, True)


def test_a_model_without_a_calibration_accepts_no_one():
    assert not Judge(Calibration(), [0], 0.5)(scores(1e6)).passes


def test_calibrations_deciders_see_what_a_verifier_sees(model, ana, ben):
    bank, audio = VoiceBank(model, [ana, ben]), np.concatenate([owner(), hiss(2), stranger()])
    both, alone = events_of(bank, [Decider(bank, 0.01), Decider(bank, 0.01, [0])], audio)
    assert both == [event for event in stream([ana, ben], audio, model) if event.kind != "score"]
    assert (decisions(both), decisions(alone)) == (
        [("accept", "ana"), ("accept", "ben")],
        [("accept", "ana"), ("reject", None)],
    )


def test_near_misses_raise_the_threshold_and_silence_restores_it(model, ana):
    # So strict that the owner only comes near.
    margin = max(event.scores["ana"] for event in stream([ana], owner(), model) if event.scores) + 5
    calibration = model.calibration
    (alone, *_) = calibration.households
    levels = {look: Levels((0.1, 0.01), (table.at(0.1), margin)) for look, table in alone.levels.items()}
    bank = VoiceBank(model, [ana])
    decider = Decider(bank, 0.01)
    decider._judge = Judge(dataclasses.replace(calibration, households=(Household(levels=levels),)), [0], 0.01)
    decider._judge.try_slope = 0.5
    talk = np.concatenate([owner()[: 3 * RATE], hiss(1)])
    (events,) = events_of(bank, [decider], np.concatenate([*[talk] * 4, hiss(90), talk]))
    first, *_, last, rested = (event.threshold for event in events if event.kind == "speech_end")
    assert last > first + 0.5 and rested == pytest.approx(first, abs=0.2)


def test_the_network_is_asked_ever_more_seldom_unless_it_is_urgent():
    def questions(urgent):
        schedule = Schedule(asks_network=True)
        return [block for block in range(1, 121) if schedule.is_due(policy.BLOCK_SECONDS, urgent)]

    assert questions(urgent=True) == list(range(6, 121, 6))
    assert questions(urgent=False) == [6, 12, 24, 48, 78, 108]


def test_each_window_is_the_plain_sum_of_its_latest_blocks(model, ana):
    bank = VoiceBank(model, [ana])
    moments = (now for now in Follower(bank).read_all(np.tile(owner(), 3)) if isinstance(now, Moment))
    rows = []
    for now in (now for now in moments if now.new_seconds):
        rows.append(now.ring.sums(np.eye(len(now.ring.blocks), dtype=bool)[-1:])[0])
        plain = bank.calibrator.llr(bank.windows(np.array([np.sum(rows[-n:], axis=0) for n in WINDOW_BLOCKS])))
        np.testing.assert_allclose([window.llr for window in now.cheap], plain, atol=2e-3)
    assert len(rows) > max(WINDOW_BLOCKS)


def test_the_ring_gives_just_the_spans_and_keeps_no_long_pause():
    ring, clock = Ring(100), np.arange(60 * RATE, dtype=np.float32)
    for index, samples in enumerate(np.split(clock, 300)):
        speech = [20 * index] * (index < 10 or index >= 290)
        ring.hear(Hop(samples, speech, None, 20 * index + 20))
        if speech:
            ring.add(Block(None, speech[0], speech[0] + 20, 0, False, speech, []), np.ones(2, np.float32))
    np.testing.assert_array_equal(ring.audio([(0.5, 1.25), (57.9, 59)], RATE)[1:], np.r_[8000:20000, 926400:944000])
    assert len(ring.audio([(0, 60)], RATE)) < 6 * RATE


def test_a_voices_usual_threshold_is_near_what_a_command_meets(model, ana):
    met = edgesv.verify([ana], owner()[: 5 * RATE // 2], model=model).threshold
    assert edgesv.Verifier([ana], model=model).threshold == pytest.approx(met, abs=0.6)
