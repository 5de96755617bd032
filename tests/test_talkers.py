import numpy as np
import pytest

import edgesv
import support
from edgesv.api.verification import Examination
from edgesv.audio.files import read_audio
from edgesv.decide import recording
from edgesv.decide.speech import Ring, Talk
from edgesv.decide.stream import Decider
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
    return (result := examination.finish()), result.others_spoke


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


def test_a_cut_moves_to_the_pause_inside_a_block_and_shares_it(model, ana):
    ring = Ring(4)
    ring.hear(Hop(hiss(3), [], None, 300))
    for row in np.r_[100:146, 176:210].reshape(4, 20).tolist():
        ring.add(Block(None, row[0], row[-1] + 1, row[-1] + 1, False, row, []), np.ones(2, np.float32))
    talk, first = Talk(VoiceBank(model, [ana]), ring, np.arange(4)), np.array([True, True, False, False])
    assert talk.gaps.tolist() == [0, 0.3, 0]
    assert (talk.speech(first).spans, talk.speech(~first).spans) == ([(0.8, 1.61)], [(1.61, 2.3)])


@pytest.mark.parametrize("order", ["so", "os", "sos", "oso"])
def test_another_talker_at_a_like_level_is_refused_and_left_out(model, ana, order):
    audio, turns = in_turn(*((owner() if who == "o" else stranger())[: 3 * RATE] for who in order))
    result, others_spoke = examine([ana], audio, model)
    assert (result.decision, result.reason, result.speaker, result.nearest) == ("reject", "several_voices", None, "ana")
    assert others_spoke and result.scores["ana"] >= result.threshold
    assert_only(result.spans, *([t for t, who in zip(turns, order, strict=True) if who == kind] for kind in "os"))
    assert examine([ana], audio, model, size=len(audio))[0] == result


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
    return television * np.float32(0.2 * owner().std() / television.std())


def over_television(*commands):
    """Each command for 2.5 s, every 6.5 s, over another talker who never pauses."""
    talk, turns = in_turn(*(part for command in commands for part in (hiss(3.4), command[: 5 * RATE // 2])), hiss(3))
    return talk + television_for(talk), turns[1::2]


@pytest.fixture
def only_with_hindsight(monkeypatch):
    """No window is judged, as when the other talker's words spoil them all."""
    monkeypatch.setattr(Decider, "_look_early", lambda *_: [])


def test_a_stream_accepts_each_command_over_a_quieter_talker_once_it_is_over(model, ana, only_with_hindsight):
    audio, turns = over_television(owner(), enrollment())
    spans, events = gated([ana], audio, model)
    verdicts = [event for event in events if event.speaker]
    assert [(event.kind, event.speaker) for event in verdicts] == [("accept", "ana"), ("lost", "ana")] * 2
    assert all(0 < event.time - turn[1] < 3 for event, turn in zip(verdicts[::2], turns, strict=True))
    assert_only(spans, turns, [(0, turns[0][0]), (turns[0][1], turns[1][0]), (turns[1][1], 99)])
    assert events[-1].reason is None and seconds_within(events[-1].spans, turns[1]) > 1.2


def test_a_command_that_was_accepted_live_is_not_accepted_again_and_a_strangers_never(model, ana):
    assert [event.kind for event in stream([ana], over_television(owner())[0], model)].count("accept") == 1
    assert gated([ana], over_television(stranger())[0], model)[0] == []


def test_a_quieter_talker_does_not_hide_a_stranger_from_a_stream(model, ana):
    talk, turns = in_turn(hiss(3), enrollment()[: 5 * RATE], stranger()[: 2 * RATE], hiss(3))
    assert_only(gated([ana], talk + television_for(talk), model)[0], [turns[1]], [turns[2]])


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


def test_a_quieter_talker_who_goes_on_for_sections_does_not_refuse_the_recording(model, ana):
    audio = np.concatenate([owner(), hiss(0.3), np.resize(np.concatenate(support.turns("a man")), 60 * RATE) / 5])
    result = edgesv.verify([ana], audio, model=model)
    assert result and result.others_spoke and result.spans[-1][1] < 5


def handed_on(model, voices, steps):
    """The seconds that a Gate hands on, when `steps` drives it."""
    seconds = []
    gate = edgesv.Gate(voices, model=model, on_audio=lambda _, samples: seconds.append(len(samples) / RATE))
    steps(gate)
    gate.flush()
    return sum(seconds)


def test_what_was_said_before_a_voice_was_added_is_not_handed_on(model, ana):
    seconds = handed_on(model, [], lambda gate: (gate.feed(stranger()), gate.set_voices([ana]), gate.feed(owner())))
    assert seconds == pytest.approx(len(owner()) / RATE, abs=0.6)


def test_an_interruption_hands_on_nothing_that_was_not_yet_scored(model, ana):
    def steps(gate):
        gate.on_event = lambda event: event.kind == "accept" and 1 / 0
        with pytest.raises(ZeroDivisionError):
            gate.feed(np.concatenate([owner(), stranger()]))
        gate.interrupt()

    assert 1 < handed_on(model, [ana], steps) < len(owner()) / RATE


def test_one_voice_is_judged_on_all_its_speech(model, ana):
    bank = VoiceBank(model, [ana])
    for audio, speaker in ((owner(), "ana"), (owner()[: 2 * RATE], "ana"), (stranger(), None)):
        result, others_spoke = examine([ana], audio, model)
        assert (result.speaker, bool(result.spans), others_spoke) == (speaker, bool(speaker), False)
        assert result.scores["ana"] == pytest.approx(recording.speech_of(bank, audio).scores.llr[0])


def test_a_stranger_who_takes_over_without_a_pause_stays_out_of_the_spans(model, ana):
    spans = edgesv.verify([ana], support.conversation(), model=model).spans
    assert seconds_within(spans, (19.15, 23.64)) > 4 and seconds_within(spans, (23.64, 30.5)) < 0.5


def test_a_long_recording_is_divided_across_its_sections(model, ana, monkeypatch):
    monkeypatch.setattr(recording, "SECTION_BLOCKS", 20)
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


def test_a_loose_rate_picks_no_stretch_out_of_a_lone_stranger(model, real):
    voices = [edgesv.enroll(name, [real(name)[0]], model=model) for name in ("fcaw", "marh")]
    assert not edgesv.verify(voices, real("fejs")[1][: 4 * RATE], false_accept_rate=0.25).others_spoke


def test_a_lone_talkers_command_stays_whole(model, data):
    audio = read_audio(next((data / "speech" / "same-mic").rglob("mdms2-0.*")), RATE)
    voice = edgesv.enroll("owner", [audio[: 20 * RATE]], model=model)
    result = edgesv.verify([voice], audio[22 * RATE : 26 * RATE], model=model)
    assert result and not result.others_spoke


def test_a_refused_recording_of_several_sections_gets_its_reason(model, ana, monkeypatch):
    monkeypatch.setattr(recording, "SECTION_BLOCKS", 9)
    assert edgesv.verify([ana], stranger(), model=model).reason == "unknown_voice"
