"""What a voice agent needs of a stream: its own turns, muting, and asyncio."""

import asyncio
import contextlib
import dataclasses
import threading

import numpy as np
import pytest
import soxr

import edgesv
from edgesv import aio
from support import PHRASE, RATE, decisions, hiss, owner, pcm, stranger, stream, takes, write_wav


class Heard:
    def __init__(self, voice, rate=RATE, **options):
        self.events, self.audio = [], []
        self.gate = edgesv.Gate(
            [voice], rate, on_event=self.events.append, on_audio=lambda _, x: self.audio.append(x), **options
        )

    @property
    def kinds(self):
        return [event.kind for event in self.events if event.kind != "score"]


def test_a_longer_silence_keeps_a_turn_whole_until_the_program_ends_it(model, ana):
    audio = np.concatenate([owner()[: 3 * RATE], hiss(1.1), owner()[3 * RATE : 7 * RATE // 2]])
    assert [event.kind for event in stream([ana], audio, model)].count("speech_end") == 2
    heard = Heard(ana, silence_seconds=2)
    heard.gate.feed(audio)
    assert heard.kinds == ["speech_start", "accept"]
    heard.gate.end_turn()
    assert heard.kinds[2:] == ["speech_end"]
    assert sum(map(len, heard.audio)) == pytest.approx(len(audio), abs=0.1 * RATE)


def test_a_turn_inherits_no_acceptance_and_the_stream_keeps_its_format(ana, tmp_path):
    both = np.concatenate([owner(), stranger()])
    data = write_wav(tmp_path / "both.wav", np.column_stack([both, both]), subtype="FLOAT").read_bytes()
    heard, cut = Heard(ana), len(data) - 8 * len(stranger()) + 3
    for part in (data[:cut], data[cut:]):
        heard.gate.feed(part)
        heard.gate.end_turn()
    assert decisions(heard.events) == [("accept", "ana"), ("reject", None)]
    assert sum(map(len, heard.audio)) <= len(owner()) and heard.events[-1].time == pytest.approx(
        len(both) / RATE, abs=0.05
    )


@pytest.mark.parametrize("seconds", [0.1, 11, float("nan"), "1"])
def test_a_silence_out_of_range_is_refused(seconds):
    with pytest.raises(edgesv.EdgeSVError, match="silence_seconds"):
        edgesv.Verifier([], silence_seconds=seconds)


@pytest.mark.parametrize("rate", [RATE, 48000])
def test_muted_audio_is_neither_judged_nor_handed_on_and_the_clock_runs(ana, rate):
    speech, heard = soxr.resample(owner(), RATE, rate), Heard(ana, rate)
    heard.gate.feed(speech)
    heard.gate.mute()
    for chunk in np.array_split(speech, 5):
        heard.gate.feed(chunk)
    assert heard.kinds == ["speech_start", "accept", "speech_end"] and heard.gate.speaker is None
    first, heard.audio[:] = np.concatenate(heard.audio), []
    heard.gate.unmute()
    heard.gate.feed(speech / 2)
    heard.gate.end_turn()
    starts, second = [event.time for event in heard.events if event.kind == "speech_start"], np.concatenate(heard.audio)
    assert starts[1] - starts[0] == pytest.approx(2 * len(speech) / rate, abs=0.08)
    assert len(second) == pytest.approx(len(first), abs=0.1 * rate)
    assert np.abs(second).max() == pytest.approx(np.abs(first).max() / 2)


def test_the_callback_may_mute_but_not_end_the_turn(ana):
    verifier = edgesv.Verifier([ana], on_event=lambda event: event.kind == "accept" and verifier.mute())
    verifier.feed(owner())
    assert verifier.muted and verifier.speaker == "ana"
    verifier.on_event = lambda _: verifier.end_turn()
    with pytest.raises(edgesv.EdgeSVError, match="cannot call end_turn"):
        verifier.feed(owner())


def test_a_coroutine_is_no_callback(ana):
    async def callback(*_):
        pass

    for name in ("on_event", "on_audio"):
        with pytest.raises(edgesv.EdgeSVError, match="async def"):
            edgesv.Gate([ana], **{name: callback})
        with pytest.raises(edgesv.EdgeSVError, match="async def"):
            edgesv.Gate([ana], **{name: lambda *given: callback(*given)}).feed(owner())


@pytest.mark.parametrize("from_thread", [False, True])
def test_asyncio_gets_the_audio_in_order_and_the_turns_end_without_another_chunk(ana, from_thread):
    gate, expected = edgesv.Gate([ana]), Heard(ana)
    expected.gate.feed(pcm(owner()))
    expected.gate.end_turn()

    async def chunks():
        yield pcm(owner())
        threading.Thread(target=gate.end_turn).start() if from_thread else gate.end_turn()
        await asyncio.Event().wait()

    async def collect():
        items = []
        async for item in aio.events(gate, chunks()):
            items.append(item)
            if item.kind == "speech_end":
                return items

    items = asyncio.run(asyncio.wait_for(collect(), 20))
    kinds = [item.kind for item in items]
    assert [item for item in items if item.kind != "audio"] == expected.events
    assert kinds.index("accept") < kinds.index("audio")
    np.testing.assert_array_equal(
        np.concatenate([i.samples for i in items if i.kind == "audio"]), np.concatenate(expected.audio)
    )


def test_asyncio_passes_on_an_error_in_the_audio(ana):
    async def chunks():
        yield owner() * np.nan

    async def collect():
        return [item async for item in aio.events(edgesv.Verifier([ana]), chunks())]

    with pytest.raises(edgesv.AudioError):
        asyncio.run(collect())


def test_a_phrase_from_before_muting_is_not_judged_again():
    verifier = edgesv.Verifier([edgesv.enroll("ana", takes("ana")[:5], phrase=PHRASE)])
    verifier.feed(takes("ana")[6])
    assert verifier.verify_phrase(PHRASE)
    verifier.mute()
    verifier.feed(takes("a man")[0])
    assert verifier.verify_phrase(PHRASE).reason == "no_speech"


@pytest.mark.parametrize("rate", [RATE, 48000])
def test_no_muted_sample_is_handed_on_at_either_edge(ana, rate):
    heard, marker = Heard(ana, rate), np.full(rate + 77, 0.75, np.float32)
    for speech in (np.concatenate([stranger()[: 2 * RATE], owner()[: 2 * RATE]]), owner()[RATE // 2 :]):
        heard.gate.unmute()
        heard.gate.feed(soxr.resample(speech, RATE, rate))
        heard.gate.mute()
        heard.gate.feed(marker)
    assert heard.kinds.count("accept") == 2 and np.count_nonzero(np.concatenate(heard.audio) == 0.75) <= 2


def test_ending_a_turn_within_a_sample_loses_no_byte(ana):
    data, verifier = pcm(np.concatenate([hiss(1), owner()])).tobytes(), edgesv.Verifier([ana])
    verifier.feed(data[:16001])
    verifier.end_turn()
    verifier.feed(data[16001:])
    assert verifier.speaker == "ana"


def test_a_callback_that_keeps_raising_shifts_neither_the_clock_nor_the_audio(ana):
    calm, upset = Heard(ana), Heard(ana)
    upset.gate.on_event = lambda event: upset.events.append(event) or (len(upset.events) < 12 and 1 / 0)
    for heard in (calm, upset):
        for audio in (owner()[: 2 * RATE], None, stranger()[: 2 * RATE], None, owner(), *[None] * 12):
            with contextlib.suppress(ZeroDivisionError):
                heard.gate.end_turn() if audio is None else heard.gate.feed(audio)
    assert upset.events == calm.events
    np.testing.assert_array_equal(np.concatenate(upset.audio), np.concatenate(calm.audio))


def test_asyncio_mutes_what_is_captured_while_the_loops_body_speaks_and_can_be_entered_again(ana):
    gate = edgesv.Gate([ana])

    async def converse():
        microphone, kinds = asyncio.Queue(), []

        async def chunks():
            while (chunk := await microphone.get()) is not None:
                yield chunk
                microphone.task_done()

        for _ in range(2):
            await microphone.put(np.concatenate([owner(), hiss(1)]))
            async for item in aio.events(gate, chunks()):
                kinds.append(item.kind)
                if item.kind == "speech_end" and "spoke" not in kinds:
                    gate.mute()
                    await microphone.put(owner())
                    await microphone.join()
                    gate.unmute()
                    kinds.append("spoke")
                    break
                if item.kind == "speech_end":
                    await microphone.put(None)
        return kinds

    kinds = asyncio.run(asyncio.wait_for(converse(), 20))
    assert kinds.count("accept") == 2 and "audio" in kinds[kinds.index("spoke") :]


def kinds_of_turns(voices, *turns, **options):
    """Who has each turn's spans. A number is that many seconds of the agent's own speech."""
    events = []
    verifier = edgesv.Verifier(voices, on_event=events.append, **options)
    for turn in turns:
        verifier.muted = isinstance(turn, int)
        verifier.feed(hiss(turn) if verifier.muted else turn)
        verifier.end_turn()
    return [event.nearest if event.spans else None for event in events if event.kind == "speech_end"]


def test_a_short_answer_keeps_the_trust_of_the_turn_before_it(ana):
    word, other = owner()[2 * RATE : 12 * RATE // 5], stranger()[2 * RATE : 12 * RATE // 5]
    assert kinds_of_turns([ana], owner(), 3, word) == ["ana", None]
    assert kinds_of_turns([ana], word, owner(), 3, word, other, word, trust_seconds=10) == [
        None,
        "ana",
        "ana",
        None,
        None,
    ]
    assert kinds_of_turns([ana], owner(), 6, word, 6, word, trust_seconds=10) == ["ana", "ana", None]
    assert kinds_of_turns([ana], owner(), stranger(), word, trust_seconds=60) == ["ana", None, None]


@pytest.mark.parametrize("change", ["interrupt", "replace"])
def test_trust_ends_with_a_gap_or_its_voice(ana, change):
    heard = Heard(ana, trust_seconds=10)
    heard.gate.feed(owner())
    heard.gate.end_turn()
    heard.gate.interrupt() if change == "interrupt" else heard.gate.set_voices([dataclasses.replace(ana, identity="x")])
    heard.gate.feed(owner()[2 * RATE : 12 * RATE // 5])
    heard.gate.end_turn()
    assert heard.kinds.count("accept") == 1 and heard.kinds.count("speech_end") == 2


@pytest.mark.parametrize("size", [320, 10**6])
def test_speech_is_offered_at_once_with_its_times(ana, size):
    audio, offered = np.concatenate([hiss(1), stranger(), hiss(2), owner(), hiss(1)]), []
    heard = Heard(
        ana, on_speech=lambda time, samples: offered.append((round(time * RATE), samples, fed, len(heard.kinds)))
    )
    for fed in range(size, len(audio) + size, size):
        heard.gate.feed(audio[fed - size : fed])
    covered = np.zeros(len(audio), int)
    for start, samples, _, events_before in offered:
        np.testing.assert_array_equal(samples, audio[start : start + len(samples)])
        covered[start : start + len(samples)] += 1
        assert heard.kinds[events_before - 1] != "speech_end"
    ((start, stop),) = heard.events[-1].spans
    assert covered.max() == 1 and covered[int(start * RATE) : int(stop * RATE)].all() and not covered[: RATE // 2].any()
    assert offered[0][2] - size < 1.6 * RATE


def test_muted_audio_is_never_offered(ana):
    offered = []
    gate = edgesv.Gate([ana], on_speech=lambda time, _: offered.append(time))
    gate.mute()
    gate.feed(stranger()[:RATE])
    gate.unmute()
    gate.feed(owner()[RATE:])
    assert offered[0] == 1


def test_asyncio_yields_speech_only_when_asked(ana):
    async def kinds(**options):
        async def chunks():
            yield owner()

        return [item.kind async for item in aio.events(edgesv.Gate([ana]), chunks(), **options)]

    assert asyncio.run(kinds(speech=True))[:2] == ["speech_start", "speech"] and "speech" not in asyncio.run(kinds())


def test_frames_keep_their_size_and_channels(ana):
    gate, audio = edgesv.FrameGate([ana], RATE, 2), pcm(np.concatenate([stranger(), hiss(2), owner(), hiss(2)]))
    given = audio[: len(audio) // 160 * 160].repeat(2).reshape(-1, 320)
    out = [frame for one in given for frame in gate.process(one.tobytes()).frames]
    assert {len(frame) for frame in out} == {640} and not any(b"".join(out[: len(stranger()) // 160 + 200]))
    assert pcm(owner()[RATE // 4 : -RATE // 4]).repeat(2).tobytes() in b"".join(out) and not any(out[-1])


def test_frames_never_stop_for_a_second_while_a_turn_is_held(ana):
    gate, audio = (
        edgesv.FrameGate([ana], RATE, silence_seconds=4),
        pcm(np.concatenate([owner(), hiss(3), owner(), hiss(5)])),
    )
    out = [gate.process(audio[at : at + 320].tobytes()).frames for at in range(0, len(audio) - 320, 320)]
    assert np.diff(np.flatnonzero(list(map(len, out)))).max() * 320 < RATE
    assert audio[RATE // 4 : -5 * RATE - RATE // 4].tobytes() in b"".join(frame for frames in out for frame in frames)


def test_a_failing_on_speech_loses_no_verified_audio(ana):
    heard = Heard(ana, on_speech=lambda *_: heard.gate.speaker and 1 / 0)
    for chunk in np.array_split(np.concatenate([owner(), hiss(8)]), 12):
        with contextlib.suppress(ZeroDivisionError):
            heard.gate.feed(chunk)
    assert sum(map(len, heard.audio)) >= len(owner()) and heard.kinds[-1] == "speech_end"


@pytest.mark.parametrize("frame", [b"abc", np.zeros(320, np.int16)])
def test_a_frame_must_be_whole_samples_as_bytes(frame):
    with pytest.raises(edgesv.AudioError, match="must be bytes"):
        edgesv.FrameGate([], RATE).process(frame)
    with pytest.raises(edgesv.EdgeSVError, match="no callback"):
        edgesv.FrameGate([], RATE, on_event=print)
