"""Which audio the proxy has transcribed, for each thing that an examination can find."""

import asyncio
from functools import partial

import numpy as np
import pytest

import edgesv
from edgesv_host.watching import VoiceWatcher
from edgesv_host.wyoming import history
from edgesv_host.wyoming import proxy as proxy_module
from edgesv_host.wyoming.choices import GATE_LEVELS, Choices, Strictness
from edgesv_host.wyoming.link import Address
from support import RATE, free_port
from wyoming_support import ask, recognizer

# Each second is one steady level, which the recognizer reads as a word.
AUDIO = np.repeat(np.float32([0.1, 0.2, 0.3, 0.4]), RATE)


def levels(audio):
    counts = np.bincount(np.abs(np.round(np.frombuffer(audio, "<i2") / 3276.8)).astype(int))
    return " ".join(str(level) for level, count in enumerate(counts) if level and count > 50)


@pytest.fixture
def serve(store, model, monkeypatch):
    def serve(spans, others_spoke, words=levels, identify=False, rate=RATE, linger=0):
        class Examination:
            def __init__(self, *_, **__):
                pass

            def feed(self, chunk):
                pass

            def passes_at(self, rate):
                return True

            def finish(self):
                facts = {"reason": "several_voices", "nearest": "ana", "threshold": 3.0, "spans": spans}
                return edgesv.Result(
                    edgesv.Decision.REJECT, None, {"ana": 5.0}, 4.0, others_spoke=others_spoke, **facts
                )

        async def once(upstream):
            choices, address = Choices(store.path, identify), Address("127.0.0.1", free_port())
            watcher = VoiceWatcher(store, model)
            proxy = proxy_module.Proxy(Address.parse(upstream.uri), model, watcher, choices, print)
            async with await address.serve(partial(proxy.serve, address)):
                answer = await ask(address.port, AUDIO, rate)
            await asyncio.sleep(linger)
            return answer, upstream.requests, list(proxy.history.entries.values())

        monkeypatch.setattr(proxy_module, "Examination", Examination)
        with recognizer(words) as upstream:
            return asyncio.run(once(upstream))

    return serve


@pytest.mark.parametrize(
    ("spans", "others_spoke", "identify", "text", "speaker", "requests"),
    [
        ([(1, 2)], False, False, "1 2 3 4", "ana", 1),
        ([(1, 2), (3, 4)], True, False, "2 4", "ana", 2),
        ([(1, 2)], True, True, "2", "ana", 2),
        ([], False, False, "", None, 1),
        ([], False, True, "1 2 3 4", None, 1),
    ],
)
def test_only_vouched_stretches_count(serve, spans, others_spoke, identify, text, speaker, requests):
    answer, seen, _ = serve(spans, others_spoke, identify=identify)
    assert (answer.data["text"], answer.data.get("context", {}).get("speaker"), len(seen)) == (text, speaker, requests)


def test_the_second_transcription_keeps_the_language_and_the_clock_at_any_rate(serve):
    answer, seen, (entry,) = serve([(2, 3)], True, rate=48000)
    assert answer.data["text"] == "3" and seen[1][0].data["language"] == "en"
    assert entry.ruling.trimmed and levels(entry.samples.tobytes()) == "3"


def test_the_live_transcript_never_stands_in_for_a_second_that_failed(serve):
    def only_whole(audio):
        if len(audio) < 2 * len(AUDIO):
            raise OSError
        return "everything"

    assert serve([(1, 2)], True, only_whole)[0].type == "error"


def test_a_voice_forgotten_during_its_request_is_blocked(serve, store):
    assert serve([(0, 4)], False, lambda audio: store.forget("ana") or "words")[0].data["text"] == ""


def test_a_request_is_kept_only_for_a_while(serve, monkeypatch):
    monkeypatch.setattr(history, "KEPT_SECONDS", 0.01)
    assert serve([(0, 4)], False, linger=0.05)[2] == []


def test_strictness_survives_a_restart_and_fails_closed(tmp_path):
    Strictness(tmp_path, False).choose("relaxed")
    assert Strictness(tmp_path, False).rate == GATE_LEVELS["relaxed"]
    assert Strictness(tmp_path, True).value == "balanced" and Strictness(tmp_path, False, 0.003).rate == 0.003
    (tmp_path / ".strictness-gate").write_bytes(b"\xff")
    assert Strictness(tmp_path, False).rate == min(GATE_LEVELS.values())
