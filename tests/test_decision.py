import numpy as np
import pytest

from edgesv.decide.cascade import CascadeDecider
from edgesv.decide.rules import Decider, Evidence, LouderTurn, find_for_recording
from edgesv.decide.windows import WINDOW_BLOCKS, RecentBlocks
from edgesv.model.policy import MOST_RIVALRY, Policy, Questions, Rules
from edgesv.voices.calibrator import Opinion


def decider_of(kind=Decider, voices=1):
    return kind(Policy(), dict.fromkeys(range(voices), 3.0))


def opinion(row, seconds, rise=0.0):
    return Opinion(list(row), *([value] * len(row) for value in (seconds, rise, rise >= 1)))


def verdicts(decider, rows, confirm=None, end=True, rise=0.0):
    """One utterance, with a row of scores for each 0.2 s of speech -> [(look, verdict)]."""
    found = []
    for i, row in enumerate(rows, start=1):
        seconds = [min(0.2 * i, limit) for limit in (1.4, 2.8, 8.4)]
        evidence = Evidence(
            0.2 * i, end and i == len(rows), 0.2, opinion(row, seconds[2], rise), [2] * len(row), seconds, row
        )
        window = decider.question(evidence)
        answer = None if window is None else opinion(confirm(window), seconds[window])
        found += [(i, verdict) for verdict in decider.consider(evidence, answer)]
    return found


def talk(*arguments, **options):
    return [(i, v.kind, v.voice) for i, v in verdicts(*arguments, **options) if v.kind != "speech_end"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[9]] * 5, [(2, "accept", 0)]),
        ([[3.2]] * 5, [(5, "accept", 0)]),
        ([[9]], []),
        ([[1]] * 3, []),
        ([[1]] * 10, [(10, "reject", None)]),
        ([[-9]] * 20, [(5, "reject", None)]),
        ([[9, 8.5]] * 5, [(5, "accept", 0)]),
        ([[9, -9]] * 5 + [[-9, 9]] * 2, [(2, "accept", 0), (6, "lost", 0), (6, "accept", 1)]),
        ([[9, -9]] * 5 + [[4, 9]] * 2, [(2, "accept", 0), (6, "lost", 0), (6, "accept", 1)]),
        ([[9, -9]] * 5 + [[7, 9]] * 2, [(2, "accept", 0)]),
    ],
    ids=[
        "strong",
        "modest",
        "too short",
        "thin",
        "enough",
        "clearly not",
        "two alike",
        "change",
        "takeover",
        "no takeover",
    ],
)
def test_decisions(rows, expected):
    assert talk(decider_of(voices=len(rows[0])), rows) == expected


@pytest.mark.parametrize("seed", range(5))
def test_a_score_that_wobbles_about_the_threshold_does_not_flap(seed):
    rows = 3 + np.random.default_rng(seed).uniform(-2.5, 2.5, (200, 1))
    assert [kind for _, kind, _ in talk(decider_of(), rows)] == ["accept"]


@pytest.mark.parametrize(("stranger", "kinds"), [(0, ["reject"]), (-5, ["reject", "accept"])])
def test_only_a_stranger_who_comes_near_raises_the_threshold_by_talking_on(stranger, kinds):
    decider = Decider(Policy(Rules(persistence_floor=-2.0)), {0: 3.0})
    assert [kind for _, kind, _ in talk(decider, [[stranger]] * 150 + [[4]] * 20)] == kinds


def test_talking_on_raises_the_threshold_and_silence_restores_it():
    decider = decider_of()
    assert [kind for _, kind, _ in talk(decider, [[0]] * 150 + [[4]] * 20)] == ["reject"]
    decider.begin(60)
    assert [kind for _, kind, _ in talk(decider, [[4]] * 20)] == ["accept"]


@pytest.mark.parametrize(("cheap", "network", "kind"), [(20, -9, "reject"), (-20, 9, "accept")])
def test_in_the_cascade_the_network_has_the_last_word(cheap, network, kind):
    assert [k for _, k, _ in talk(decider_of(CascadeDecider), [[cheap]] * 30, lambda _: [network])] == [kind]


@pytest.mark.parametrize(("row", "look", "voice"), [([9, -9], 11, 0), ([-9, 9], 2, 1)])
def test_the_windows_that_hold_an_accepted_turn_do_not_accept_its_voice_again(row, look, voice):
    decider, turn = decider_of(voices=2), LouderTurn(0, [(0, 2)], [5, 0], lambda: opinion([4, -9], 2), lambda _: False)
    evidence = Evidence(3, False, 0.2, opinion([0, 0], 3), [2, 2], [1.4, 2.8, 3], [0, 0], turn)
    assert [verdict.kind for verdict in decider.consider(evidence)] == ["accept", "lost"]
    ((at, kind, who),) = talk(decider, [row] * 12, end=False)
    assert (kind, who) == ("accept", voice) and look - 1 <= at <= look


@pytest.mark.parametrize(("contrast", "network", "asked", "accepted"), [(5, 9, 1, 1), (5, -9, 1, 0), (0, 9, 0, 0)])
def test_the_network_judges_a_louder_turn_that_stands_out(contrast, network, asked, accepted):
    questions = []
    turn = LouderTurn(0, [(0, 2)], [contrast], lambda: questions.append(1) or opinion([network], 2), lambda _: False)
    evidence = Evidence(3, False, 0.2, opinion([9], 3), [2], [1.4, 2.8, 3], [9], turn)
    kinds = [verdict.kind for verdict in decider_of(CascadeDecider).consider(evidence)]
    assert (len(questions), kinds.count("accept")) == (asked, accepted)


def test_the_cascade_asks_seldom_until_it_doubts():
    asked, decider = [], decider_of(CascadeDecider)
    talk(decider, [[9]] * 100, lambda window: asked.append(window) or [9], end=False)
    assert len(asked) == 4
    assert talk(decider, [[-5]] * 10, lambda _: [-9])[0][1] == "lost"


def test_a_low_score_that_the_network_overruled_is_doubted_again_only_as_it_falls_or_ages():
    def questions(rows):
        policy = Policy(questions=Questions(doubt=2, doubt_wait=0.5, doubt_drop=1.5, doubt_return=0.6))
        asked = []
        talk(CascadeDecider(policy, {0: 3.0}), [[0]] * 5 + rows, lambda window: asked.append(window) or [9], end=False)
        return len(asked) - 1

    assert (questions([[0]] * 10), questions([[0]] * 15), questions([[-2]] * 3)) == (0, 1, 1)


def test_the_cascade_judges_its_last_answer_again_when_the_utterance_ends():
    decider = decider_of(CascadeDecider)
    assert talk(decider, [[0]] * 5, lambda _: [3.5], end=False) == []
    evidence = Evidence(1.7, True, 0.04, opinion([0], 1.04), [2], [1.04] * 3)
    assert decider.question(evidence) is None
    assert [verdict.kind for verdict in decider.consider(evidence)] == ["accept", "speech_end"]


def test_the_cascade_asks_again_when_the_owner_takes_over_from_a_stranger():
    decider = decider_of(CascadeDecider)
    assert [kind for _, kind, _ in talk(decider, [[-9]] * 20, lambda _: [-9], end=False)] == ["reject"]
    assert [kind for _, kind, _ in talk(decider, [[9]] * 14, lambda _: [9], end=False)] == ["accept"]


@pytest.mark.parametrize(
    ("rows", "rise", "reason", "threshold"),
    [
        ([[9, -9]] * 2, 0, None, 3),
        ([[9, -9]], 0, "too_short", 3),
        ([[1, -9]] * 3, 0, "too_short", 3),
        ([[1, -9]] * 10, 0, "unknown_voice", 3),
        ([[4, -9]] * 10, 2, "poor_audio", 5),
        ([[-8, -9]] * 10, 2, "unknown_voice", 5),
    ],
)
def test_the_end_of_an_utterance_says_why(rows, rise, reason, threshold):
    *earlier, (_, end) = verdicts(decider_of(voices=2), rows, rise=rise)
    assert (end.kind, end.finding.reason, end.finding.nearest, end.finding.threshold) == (
        "speech_end",
        reason,
        0,
        threshold,
    )
    assert any(verdict.kind == "reject" for _, verdict in earlier) == (reason == "unknown_voice")


def test_a_long_recording_needs_more_than_a_short_one():
    short, long = (find_for_recording(Policy().rules, {0: 3.0}, opinion([4], seconds)) for seconds in (2, 8))
    assert (short.decision, long.decision) == ("accept", "reject")
    assert long.threshold == pytest.approx(3 + 1.5 * np.log(8 / 2.5))


def test_the_other_voices_scores_move_the_threshold_either_way_within_bounds():
    rules = Rules(rival_slope=0.5, rival_level=-4)
    found = [find_for_recording(rules, {0: 3.0, 1: 3.0}, opinion([9, rival], 2)) for rival in (-90, -5, -4, -2, 8)]
    thresholds = [finding.threshold for finding in found]
    assert thresholds == sorted(set(thresholds))
    assert thresholds[::2] == pytest.approx([3 - np.log(2), 3, 3 + MOST_RIVALRY])


@pytest.mark.parametrize(("rise", "kinds"), [(0, ["accept"]), (1, ["accept", "lost"])])
def test_in_poor_audio_it_takes_more_to_stay_accepted(rise, kinds):
    found = talk(Decider(Policy(), {0: 7.0}), [[15]] * 5 + [[3]] * 5, rise=rise)
    assert [kind for _, kind, _ in found] == kinds


def test_each_window_is_the_plain_sum_of_its_latest_blocks():
    rows, recent = np.random.default_rng(0).random((100, 3), np.float32), RecentBlocks()
    for start, stop in ((0, 90), (90, 100)):
        recent.clear()
        for at in range(start, stop):
            recent.add(rows[at], None)
            expected = [rows[max(start, at + 1 - blocks) : at + 1].sum(axis=0) for blocks in WINDOW_BLOCKS]
            np.testing.assert_allclose(recent.sums(), expected, rtol=1e-5)
