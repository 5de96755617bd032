import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import edgesv
import support
from edgesv.api.verification import Examination
from edgesv.audio.files import read_audio
from edgesv.decide import whole
from edgesv.decide.blocks import BlockStream
from edgesv.decide.rules import Decider
from edgesv.decide.second_opinion import SectionAudio
from edgesv.decide.stretches import Timeline, best_labels, joined, less_worst_stretch, one_change
from edgesv.decide.talkers import Hindsight
from edgesv.frontend.features import Hop
from edgesv.frontend.segments import Block
from edgesv.voices.bank import VoiceBank
from support import RATE, enrollment, hiss, owner, stranger, stream


def in_turn(*parts):
    """The parts with short gaps between, and the span of each."""
    gap = hiss(0.3)
    starts = np.cumsum([0, *(len(part) + len(gap) for part in parts)])
    audio = np.concatenate([piece for part in parts for piece in (part, gap)])
    return audio, [(start / RATE, (start + len(part)) / RATE) for start, part in zip(starts, parts, strict=False)]


def seconds_within(spans, turn):
    return sum(max(0, min(stop, turn[1]) - max(start, turn[0])) for start, stop in spans)


def assert_only(spans, own, others):
    """A word at the edge of a turn may go to either talker."""
    for turn in own:
        assert seconds_within(spans, turn) > turn[1] - turn[0] - 0.8
    assert sum(seconds_within(spans, turn) for turn in others) < 0.8 * len(others)


def examine(voices, audio, model, size=3000):
    examination = Examination(voices, model=model)
    for at in range(0, len(audio), size):
        examination.feed(audio[at : at + size])
    return examination.finish(), examination.others_spoke


def gated(voices, audio, model):
    """The spans of the audio that a Gate hands on, and its events."""
    spans, events, source = [], [], audio.tobytes()

    def mark(speaker, samples):
        assert gate.speaker == speaker
        for piece in np.array_split(samples, 1 + len(samples) // 800):
            if (at := source.find(piece.tobytes())) >= 0:
                spans.append((at / 4 / RATE, (at / 4 + len(piece)) / RATE))

    gate = edgesv.Gate(voices, model=model, on_audio=mark, on_event=events.append)
    gate.feed(audio)
    gate.flush()
    return spans, events


@pytest.mark.parametrize("seed", range(10))
def test_the_best_labels_are_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    gains, costs = rng.normal(0, 2, 8), rng.uniform(0, 3, 7)
    every = map(np.array, itertools.product((False, True), repeat=8))
    best = max(every, key=lambda labels: gains[labels].sum() - costs[labels[1:] != labels[:-1]].sum())
    np.testing.assert_array_equal(best_labels(gains, costs), best)


def test_a_cut_moves_to_the_pause_inside_a_block_and_shares_it():
    numbers = np.r_[100:146, 176:210].reshape(4, 20).tolist()
    timeline = Timeline([Block(None, row[0], row[-1] + 1, row[-1] + 1, False, row, []) for row in numbers])
    first = np.array([True, True, False, False])
    assert timeline.pauses.tolist() == [0, 1, 0]
    assert (timeline.spans(first), timeline.spans(~first)) == ([(0.8, 1.61)], [(1.61, 2.3)])
    assert joined([(3, 4), (0, 2), (1, 1.5), (2, 2.5)]) == [(0, 2.5), (3, 4)]


def test_the_network_hears_just_the_spans_and_long_pauses_are_not_kept():
    heard, clock = [], np.arange(60 * RATE, dtype=np.float32)
    section = SectionAudio(SimpleNamespace(embed=lambda audio, rate: heard.append(audio) or np.ones(2)), RATE)
    for index, samples in enumerate(np.split(clock, 300)):
        section.hear(Hop(samples, [20 * index] * (index < 10 or index >= 290), None, 20 * index + 20))
    section.embed_spans([(0.5, 1.25), (57.9, 59)])
    np.testing.assert_array_equal(heard[0][1:], np.r_[8000:20000, 926400:944000])
    assert len(section.hops) < 30


@pytest.mark.parametrize("order", ["so", "os", "sos", "oso"])
def test_another_talker_at_a_like_level_is_refused_and_left_out(model, ana, order):
    audio, turns = in_turn(*((owner() if who == "o" else stranger())[: 3 * RATE] for who in order))
    result, others_spoke = examine([ana], audio, model)
    assert (result.decision, result.reason, result.speaker, result.nearest) == ("reject", "several_voices", None, "ana")
    assert others_spoke and result.scores["ana"] >= result.threshold
    assert_only(result.spans, *([t for t, who in zip(turns, order, strict=True) if who == kind] for kind in "os"))
    assert examine([ana], audio, model, size=len(audio))[0] == result


@pytest.mark.parametrize("count", [2, 8, 9, 10, 17, 20])
def test_a_blocks_score_is_the_mean_over_its_two_pairs_however_they_are_batched(model, ana, count):
    bank = VoiceBank(model, [ana])
    source = BlockStream(bank)
    source.write(in_turn(owner(), stranger())[0], ending=True)
    heard = [item for item in iter(source.read, None) if getattr(item, "sums", None) is not None]
    blocks, sums = zip(*heard[:count], strict=True)
    pairs = bank.calibrator.apply(bank.windows(np.add(sums[1:], sums[:-1]))).llr
    expected = [pairs[max(0, index - 1) : index + 1].mean(axis=0) for index in range(count)]
    np.testing.assert_allclose(Hindsight(bank, blocks, sums, None)._block_scores(), expected, atol=1e-3)


def test_two_enrolled_voices_are_several_too(model, ana, ben):
    audio, turns = in_turn(owner(), stranger())
    result = edgesv.verify([ana, ben], audio, model=model)
    assert result.reason == "several_voices"
    own = ["ana", "ben"].index(result.nearest)
    assert_only(result.spans, [turns[own]], [turns[1 - own]])


def test_the_owner_is_accepted_over_a_much_quieter_talker(model, ana):
    audio = np.resize(stranger(), 9 * RATE) * np.float32(0.2 * owner().std() / stranger().std())
    audio[3 * RATE : 6 * RATE] += owner()[: 3 * RATE]
    result, others_spoke = examine([ana], audio, model)
    assert result.speaker == "ana" and others_spoke
    assert_only(result.spans, [(3, 6)], [(0, 3), (6, 9)])


def television_for(talk):
    television = np.resize(support.turns("a man")[0][RATE // 4 : 2 * RATE], len(talk))
    return television * np.float32(0.15 * owner().std() / television.std())


def over_television(*commands):
    """Each command for 2.5 s, every 6.5 s, over another talker who never pauses."""
    talk, turns = in_turn(*(part for command in commands for part in (hiss(3.4), command[: 5 * RATE // 2])), hiss(3))
    return talk + television_for(talk), turns[1::2]


@pytest.fixture
def only_with_hindsight(monkeypatch):
    """No window is judged, as when the other talker's words spoil them all."""
    monkeypatch.setattr(Decider, "_judge", lambda *_: [])


def test_a_stream_accepts_each_command_over_a_quieter_talker_once_it_is_over(model, ana, only_with_hindsight):
    audio, turns = over_television(owner(), enrollment())
    spans, events = gated([ana], audio, model)
    verdicts = [event for event in events if event.speaker]
    assert [(event.kind, event.speaker) for event in verdicts] == [("accept", "ana"), ("lost", "ana")] * 2
    assert all(0 < event.time - turn[1] < 2 for event, turn in zip(verdicts[::2], turns, strict=True))
    assert_only(spans, turns, [(0, turns[0][0]), (turns[0][1], turns[1][0]), (turns[1][1], 99)])
    assert events[-1].reason is None and seconds_within(events[-1].spans, turns[1]) > 1.2


def test_a_command_that_was_accepted_live_is_not_accepted_again_and_a_strangers_never(model, ana):
    assert [event.kind for event in stream([ana], over_television(owner())[0], model)].count("accept") == 1
    assert gated([ana], over_television(stranger())[0], model)[0] == []


def test_a_louder_turn_that_a_stranger_shares_is_not_accepted(model, ana, only_with_hindsight, monkeypatch):
    talk = in_turn(hiss(3), enrollment()[: 5 * RATE], stranger()[: 3 * RATE // 2], hiss(3))[0]
    audio = talk + television_for(talk)
    assert gated([ana], audio, model)[0] == []
    monkeypatch.setattr(Hindsight, "suspects_two", lambda *_: False)
    assert gated([ana], audio, model)[0], "the turn would pass as a whole"


def test_a_voice_that_is_removed_as_it_is_accepted_gets_no_audio(model, ana, only_with_hindsight):
    gate = edgesv.Gate([ana], model=model, on_audio=lambda *_: pytest.fail("audio was handed on"))
    gate.on_event = lambda event: event.kind == "accept" and gate.set_voices([])
    gate.feed(over_television(owner())[0])
    assert gate.names == []


def test_a_finished_turn_of_a_removed_voice_is_not_reported(model, ana, only_with_hindsight):
    audio, events = over_television(owner())[0], []
    accepted = next(event.time for event in stream([ana], audio, model) if event.kind == "accept")

    def remove(event):
        events.append(event)
        if event.time == accepted:
            gate.set_voices([])

    gate = edgesv.Gate([ana], model=model, on_event=remove, on_audio=lambda *_: pytest.fail("audio was handed on"))
    gate.feed(audio)
    gate.flush()
    assert accepted in [event.time for event in events]
    assert not any(event.speaker or event.spans for event in events)


def test_a_stranger_beside_the_owner_is_noticed_over_a_quieter_talker(model, ana):
    talk, turns = in_turn(hiss(3), owner(), stranger()[: 3 * RATE], hiss(3))
    television = np.resize(support.turns("another woman")[0], len(talk))
    result = edgesv.verify([ana], talk + television * np.float32(0.1 * owner().std() / television.std()), model=model)
    assert result.reason == "several_voices"
    assert_only(result.spans, [turns[1]], [turns[2]])


def test_one_voice_is_judged_on_all_its_speech(model, ana):
    bank = VoiceBank(model, [ana])
    for audio, speaker in ((owner(), "ana"), (owner()[: 2 * RATE], "ana"), (stranger(), None)):
        result, others_spoke = examine([ana], audio, model)
        assert (result.speaker, bool(result.spans), others_spoke) == (speaker, bool(speaker), False)
        assert result.scores["ana"] == bank.calibrator.apply(whole.total_of(bank, audio).window).llr[0, 0]


def test_a_stranger_who_takes_over_without_a_pause_stays_out_of_the_spans(model, ana):
    spans = edgesv.verify([ana], support.conversation(), model=model).spans
    assert seconds_within(spans, (19.15, 23.64)) > 4 and seconds_within(spans, (23.64, 30.5)) < 0.5


def test_a_long_recording_is_divided_across_its_sections(model, ana, monkeypatch):
    monkeypatch.setattr(whole, "SECTION_BLOCKS", 20)
    assert edgesv.verify([ana], enrollment(), model=model)
    audio, turns = in_turn(enrollment()[: 11 * RATE], stranger(), owner())
    result = edgesv.verify([ana], audio, model=model)
    assert result.reason == "several_voices"
    assert seconds_within(result.spans, turns[1]) < 1 and seconds_within(result.spans, turns[0]) > 9


@pytest.mark.parametrize("owner_first", [False, True])
def test_the_gate_and_speech_end_leave_out_the_other_talker(model, ana, owner_first):
    step = 1 if owner_first else -1
    audio, turns = in_turn(*(owner(), stranger()[: 3 * RATE])[::step])
    own, other = turns[::step]
    spans, events = gated([ana], audio, model)
    assert (events[-1].kind, events[-1].reason, events[-1].nearest) == ("speech_end", "several_voices", "ana")
    assert_only(spans, [own], [other])
    assert_only(events[-1].spans, [own], [other])


def test_speech_end_gives_the_span_of_one_voice_on_the_streams_clock(model, ana):
    events = []
    verifier = edgesv.Verifier([ana], model=model, on_event=events.append)
    verifier.interrupt(10)
    verifier.feed(owner())
    verifier.flush()
    assert events[-1].reason is None
    np.testing.assert_allclose(events[-1].spans, np.add(edgesv.verify([ana], owner(), model=model).spans, 10))
    assert stream([ana], stranger(), model)[-1].spans == []


def test_a_recorded_stranger_before_the_owner_is_left_out(model, data, real):
    voice = edgesv.enroll("owner", [real("fcaw")[0]], model=model)
    audio = read_audio(data / "cases" / "stranger-then-owner.flac", RATE)
    result, others_spoke = examine([voice], audio, model)
    assert result.reason == "several_voices" and others_spoke
    for spans in (result.spans, gated([voice], audio, model)[0]):
        assert_only(spans, [(5.8, 9.8)], [(0.5, 5.5)])


def test_the_terminal_says_when_someone_else_talked_too(store, ana, tmp_path):
    path = support.write_wav(tmp_path / "two.wav", in_turn(stranger(), owner())[0])
    for output in (support.run("listen", "--input", path), support.run("verify", "ana", path, code=1)):
        assert "someone else talked too; ana from" in output.stdout


def test_a_strangers_stretch_is_told_from_the_voices_own_weak_moments():
    evidence = np.repeat([5.0, 3, 5, -1, 5, 3], [4, 12, 4, 5, 4, 2])
    np.testing.assert_array_equal(less_worst_stretch(evidence, evidence > 4), evidence > 0)
    assert less_worst_stretch(evidence, evidence > 0) is None


@pytest.mark.parametrize("seed", range(10))
def test_one_change_is_the_allowed_one_that_leaves_the_least_squares(seed):
    rng = np.random.default_rng(seed)
    evidence, allowed = rng.standard_normal(20), rng.random(19) < 0.5
    cuts = [cut for cut in range(3, 18) if allowed[cut - 1]]
    cut = min(cuts, key=lambda cut: sum(len(side) * side.var() for side in np.split(evidence, [cut])))
    first = np.arange(20) < cut
    higher = first if evidence[first].mean() > evidence[~first].mean() else ~first
    np.testing.assert_array_equal(one_change(evidence, allowed), higher)
    assert one_change(evidence, np.zeros(19, bool)) is None
