import asyncio
import contextlib
import dataclasses
import gc
import itertools
import weakref

import numpy as np
import pytest
import soxr

import edgesv
from edgesv import aio
from edgesv.audio.files import read_audio
from edgesv.voices.bank import shared_bank
from support import RATE, conversation, decisions, enrollment, hiss, owner, pcm, stranger, stream, turns


def assert_same_events(first, second, tolerance=0.05):
    assert [(e.kind, e.time, e.speaker) for e in first] == [(e.kind, e.time, e.speaker) for e in second]
    for one, other in zip(first, second, strict=True):
        assert one.scores == pytest.approx(other.scores, abs=tolerance)


def mean_score(events):
    return np.mean([event.scores["ana"] for event in events if event.kind == "score"])


@pytest.fixture(scope="module")
def events(model, ana):
    return stream([ana], conversation(), model)


def test_the_conversation_is_followed(events):
    accept, reject, lost = ("accept", "ana"), ("reject", None), ("lost", "ana")
    assert decisions(events) == [accept, reject, reject, accept, lost, reject, reject, accept]
    assert [e.time for e in events] == sorted(e.time for e in events)
    edges = [e.kind for e in events if e.kind in ("speech_start", "speech_end")]
    assert edges == ["speech_start", "speech_end"] * (len(edges) // 2)
    assert np.median(np.diff([e.time for e in events if e.kind == "score"])) == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("backend", ["numpy", "onnx"])
def test_chunking_sample_type_and_backend_change_nothing(ana, seed, backend):
    audio, found = pcm(conversation()[: 26 * RATE]), []
    expected = stream([ana], audio / 32768, edgesv.load_model(), size=len(audio))
    verifier = edgesv.Verifier([ana], model=edgesv.load_model(backend=backend), on_event=found.append)
    whole = (audio, audio.tobytes(), np.column_stack([audio, audio]))[seed]
    cuts = np.sort(np.random.default_rng(seed).integers(len(whole), size=200))
    for start, stop in itertools.pairwise([0, *cuts, len(whole)]):
        verifier.feed(whole[start:stop])
    verifier.flush()
    assert_same_events(found, expected)


def test_every_kind_of_system_streams_alike_on_both_backends(tiny):
    models = [edgesv.load_model(tiny, backend=backend) for backend in ("numpy", "onnx")]
    voice = edgesv.enroll("ana", turns("ana")[:1], model=edgesv.load_model())
    found = [stream([voice], conversation()[: 13 * RATE], model) for model in models]
    assert sum(event.kind == "score" for event in found[0]) > 20
    assert_same_events(*found)


def test_rate_channels_and_level_barely_move_the_score(model, ana):
    plain = mean_score(stream([ana], owner(), model))
    stereo = np.column_stack([soxr.resample(owner(), RATE, 48000)] * 2)
    assert mean_score(stream([ana], stereo, model, rate=48000)) == pytest.approx(plain, abs=0.7)
    assert mean_score(stream([ana], pcm(owner() / 10), model)) == pytest.approx(plain, abs=0.7)


def test_a_file_is_a_stream_that_ends(model, ana):
    assert stream([ana], owner(), model)[-1].scores == pytest.approx(
        edgesv.verify([ana], owner(), model=model).scores, abs=1e-3
    )


def test_other_voices_and_the_rate_move_the_threshold_but_leave_scores_alone(model, ana, ben, events):
    together = [e.scores["ana"] for e in stream([ben, ana], conversation(), model) if e.kind == "score"]
    assert together == pytest.approx([e.scores["ana"] for e in events if e.kind == "score"], abs=1e-3)
    one, two, strict = (
        edgesv.Verifier(v, model=model, false_accept_rate=r).threshold
        for v, r in (([ana], 0.01), ([ana, ben], 0.01), ([ana], 0.001))
    )
    assert one != two and one < strict


def test_a_change_of_speaker_without_a_pause(model, ana, ben):
    found = decisions(stream([ana, ben], np.concatenate([owner(), stranger()]), model))
    assert [item for item in found if item[0] != "reject"] == [("accept", "ana"), ("lost", "ana"), ("accept", "ben")]


def test_verify_accepts_rejects_and_abstains(model, ana):
    accepted, rejected, short, silent = (
        edgesv.verify([ana], audio, model=model)
        for audio in (owner(), stranger(), owner()[: RATE // 3], np.zeros(RATE))
    )
    assert (accepted.decision, accepted.speaker, bool(accepted)) == ("accept", "ana", True)
    assert (rejected.decision, rejected.speaker, bool(rejected)) == ("reject", None, False)
    assert (short.decision, list(short.scores)) == ("undecided", ["ana"])
    assert (silent.decision, silent.scores) == ("undecided", {})
    assert edgesv.verify([ana], np.zeros(0), model=model).decision == "undecided"


def test_no_voices_accept_no_one(model):
    assert not edgesv.verify([], owner(), model=model)
    assert [event.kind for event in stream([], owner(), model)] == ["speech_start", "speech_end"]


def test_a_voiceprint_of_nans_accepts_no_one(model, ana):
    broken = dataclasses.replace(ana, arrays={name: array * np.nan for name, array in ana.arrays.items()})
    assert edgesv.verify([broken], owner(), model=model).decision == "reject"


def test_steady_sounds_accept_no_one(model, ana):
    time = np.arange(5 * RATE) / RATE
    for sound in (
        np.zeros(5 * RATE),
        hiss(5, 0.2),
        np.sin(2 * np.pi * 50 * time),
        np.sign(np.sin(2 * np.pi * 200 * time)),
    ):
        assert ("accept", "ana") not in decisions(stream([ana], sound, model))


def test_recorded_noises_accept_no_one(model, data, real):
    voices = [edgesv.enroll(name, [real(name)[0]], model=model) for name in ("fcaw", "fejs", "mdms2")]
    for path in [*(data / "noise" / "events").iterdir(), *(data / "noise" / "test").iterdir()]:
        events = stream(voices, read_audio(path, RATE, stop=30), model, size=RATE)
        assert not [event for event in events if event.kind == "accept"], path.name


@pytest.mark.parametrize(
    ("chunk", "cause"),
    [
        (np.full(100, np.nan), "NaN"),
        (np.full(100, 9000.0), "32768"),
        (np.zeros(100, np.complex64), "complex64"),
        (np.zeros((100, 1600), np.float32), "shape"),
        ("speech", "str"),
    ],
)
def test_a_bad_chunk_is_refused_and_poisons_nothing(model, ana, chunk, cause):
    found = []
    verifier = edgesv.Verifier([ana], model=model, on_event=found.append)
    verifier.feed(owner()[:RATE])
    with pytest.raises(edgesv.AudioError, match=cause):
        verifier.feed(chunk)
    verifier.feed(owner()[RATE:])
    verifier.flush()
    assert found == stream([ana], owner(), model)


@pytest.mark.parametrize(
    "options", [{"sample_rate": 6000}, {"sample_rate": 0}, {"false_accept_rate": 1e-6}, {"false_accept_rate": np.nan}]
)
def test_settings_that_would_break_the_promise_are_refused(model, ana, options):
    with pytest.raises(edgesv.EdgeSVError):
        edgesv.Verifier([ana], model=model, **options)
    with pytest.raises(edgesv.EdgeSVError):
        edgesv.verify([ana], owner(), model=model, **options)


def test_a_callback_that_raises_loses_nothing(model, ana):
    found = []

    def handle(event):
        found.append(event)
        if event.kind == "accept":
            raise KeyError("the program's own")

    verifier = edgesv.Verifier([ana], model=model, on_event=handle)
    with pytest.raises(KeyError):
        verifier.feed(owner())
    verifier.flush()
    assert found == stream([ana], owner(), model)


def test_a_caller_may_use_its_buffer_again_while_audio_waits_behind_a_failing_callback(model, ana):
    found, buffer = [], owner().copy()
    verifier = edgesv.Verifier([ana], model=model, on_event=lambda event: 1 / 0)
    for action in (lambda: verifier.feed(stranger()), verifier.end_turn, lambda: verifier.feed(buffer)):
        with pytest.raises(ZeroDivisionError):
            action()
    buffer[:] = 0
    verifier.on_event = found.append
    verifier.flush()
    assert decisions(found)[-1] == ("accept", "ana")


def test_voices_change_while_it_runs(model, ana, ben):
    found = []
    verifier = edgesv.Verifier([], model=model, on_event=found.append)
    for voices, part in zip(([], [ana], [ben, ana], [ben]), np.array_split(enrollment()[: 12 * RATE], 4), strict=True):
        verifier.set_voices(voices)
        verifier.feed(part)
    assert decisions(found)[:2] == [("accept", "ana"), ("lost", "ana")]
    assert verifier.speaker is None


def test_a_voice_removed_by_the_callback_is_not_accepted_afterwards(model, ana):
    moment, found = next(e.time for e in stream([ana], owner(), model) if e.kind == "accept"), []

    def handle(event):
        found.append(event)
        if event.time == moment:
            verifier.set_voices([])

    verifier = edgesv.Verifier([ana], model=model, on_event=handle)
    verifier.feed(owner())
    assert decisions(found) == []


def test_no_acceptance_survives_a_gap(model, ana):
    found = []
    verifier = edgesv.Verifier([ana], model=model, on_event=found.append)
    verifier.feed(owner())
    verifier.interrupt(10)
    assert [event.kind for event in found[-2:]] == ["lost", "speech_end"]
    verifier.feed(stranger())
    assert decisions(found)[2:] == [("reject", None)]
    assert found[-1].time > 10 + len(owner()) / RATE


def test_the_gate_hands_on_the_owner_from_the_start_and_no_one_else(model, ana):
    audio, passed = np.concatenate([stranger(), hiss(2), owner(), hiss(2), stranger()]), []
    gate = edgesv.Gate([ana], model=model, on_audio=lambda speaker, samples: passed.append(samples))
    for chunk in np.array_split(audio, 77):
        gate.feed(chunk)
    gate.flush()
    heard = np.concatenate(passed)
    assert owner().tobytes() in heard.tobytes()
    assert len(heard) < len(owner()) + 1.5 * RATE


def test_asyncio_yields_the_same_events(model, ana):
    async def chunks():
        for chunk in np.array_split(owner(), 9):
            yield chunk

    async def collect():
        return [event async for event in aio.events(edgesv.Verifier([ana], model=model), chunks())]

    assert asyncio.run(collect()) == stream([ana], owner(), model)


def test_the_gate_closes_even_if_its_callback_raises(model, ana):
    passed, ends = [], []

    def fail(speaker, samples):
        passed.append(samples)
        raise KeyError

    gate = edgesv.Gate(
        [ana], model=model, on_audio=fail, on_event=lambda event: ends.append(event.kind == "speech_end")
    )
    for chunk in np.array_split(np.concatenate([owner(), hiss(2), stranger()]), 200):
        with contextlib.suppress(KeyError):
            gate.feed(chunk)
    assert sum(ends) == 1 and len(owner()) < sum(map(len, passed)) < len(owner()) + RATE


def test_speaker_follows_the_events(model, ana):
    seen = []
    verifier = edgesv.Verifier([ana], model=model, on_event=lambda event: seen.append((event.kind, verifier.speaker)))
    verifier.feed(owner())
    verifier.flush()
    assert ("accept", "ana") in seen and seen[-2:] == [("score", "ana"), ("speech_end", None)]


def test_verify_keeps_its_bank_for_the_same_voices_and_no_longer_than_they_live(model, ana, ben):
    voice = dataclasses.replace(ana)
    bank = weakref.ref(shared_bank(model, [voice, ben]))
    assert shared_bank(model, [voice, ben]) is bank() and shared_bank(model, [voice, ben]).names == ["ana", "ben"]
    del voice
    gc.collect()
    assert bank() is None
    assert [shared_bank(model, voices).names for voices in ([ana, ben], [ben, ana], [ben])] == [
        ["ana", "ben"],
        ["ben", "ana"],
        ["ben"],
    ]
