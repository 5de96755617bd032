"""What the page's server answers, and to whom, without a browser."""

import re
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgesv.audio.files import read_audio
from edgesv.voices import folder
from support import (
    EDGESV,
    RATE,
    free_port,
    owner,
    started,
    stranger,
)
from wyoming_support import MARKUP, call, transcript


def test_one_short_command_can_be_added_once(home, ana):
    home.store.save(ana)
    transcript(home.port, owner()[: 2 * RATE])
    (request,) = call(home, "state")[1]["requests"]
    answers = [call(home, "claim_request", {"id": request["id"], "name": "ana", "force": True}) for _ in range(2)]
    assert answers[0][0] == 200 and "already added" in answers[1][1]["error"]
    assert len(home.store.load("ana").clips) == 2


def test_a_guest_is_singled_out_though_the_spots_sound_unlike(home, data):
    said = [("1988-147956", 0), ("1988-147956", 5), ("1993-147149", 5), ("1988-147956", 10)]
    said += [(chapter, at) for chapter in ("1988-148538", "1988-24833") for at in (0, 5, 10)]
    call(home, "start", {"name": "ana"})
    for chapter, at in said:
        transcript(home.port, read_audio(next(data.glob(f"speech/dev/audio/*{chapter}*")), RATE, at, at + 5))
    status, answer = call(home, "save", {"ids": [take["id"] for take in call(home, "state")[1]["session"]["takes"]]})
    assert status == 409 and re.findall(r"sentence (\d+)", answer["error"]) == ["3"]


def test_forgetting_in_a_shell_takes_their_commands_off_the_page(home, ana, ben):
    for voice in (ana, ben):
        home.store.save(voice)
    for audio in (owner(), owner()[2 * RATE : 12 * RATE // 5], stranger()):
        transcript(home.port, audio)
    *_, passed = call(home, "state")[1]["requests"]
    home.store.forget("ana")
    assert call(home, "play_request", {"id": passed["id"]})[0] == 400
    assert [request["speaker"] for request in call(home, "state")[1]["requests"]] == ["ben"]


def test_edits_that_wait_for_the_store_hold_up_no_command(home, ana):
    home.store.save(ana)
    with ThreadPoolExecutor(40) as pool, folder.locked(home.store.path, 1):
        waits = [pool.submit(call, home, "unlearn", {"name": "ana"}) for _ in range(40)]
        assert [transcript(home.port, owner()).text for _ in range(2)] == [MARKUP] * 2
        assert not any(wait.done() for wait in waits)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"X_Edgesv_Token": None}, 401),
        ({"X_Edgesv_Token": "wrong"}, 401),
        ({"X_Edgesv_Token": "é"}, 401),
        ({"Sec_Fetch_Site": "cross-site"}, 403),
        ({"Sec_Fetch_Site": "same-site"}, 403),
    ],
)
def test_the_guard(home, ana, headers, status):
    home.store.save(ana)
    assert call(home, "forget", {"name": "ana"}, **headers)[0] == call(home, "state", **headers)[0] == status
    assert "ana" in home.store


def test_the_token_is_private(home):
    assert stat.S_IMODE((home.store.path / ".page-token").stat().st_mode) == 0o600
    assert home.token not in "".join(home.err.seen + home.out.seen)


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("forget", b"{", "not JSON"),
        ("forget", [], "'name' must be given"),
        ("forget", {"name": "nobody"}, "no voice named"),
        ("start", {"name": "a\nb"}, "control character"),
        ("start", {"name": "ana"}, "already enrolled"),
        ("start", {"name": "ANA"}, "case or spacing"),
        ("set_strictness", {"level": "open"}, "must be one of"),
        ("claim_request", {"id": "0", "name": "ana"}, "no longer kept"),
        ("remove_recording", {"name": "ana", "id": "gone"}, "no longer has"),
        ("save", {"ids": []}, "has ended"),
        ("upload", b"name=ben", "speech"),
    ],
)
def test_bad_input_gets_a_clear_error(home, ana, path, body, cause):
    home.store.save(ana)
    status, answer = call(home, path, body)
    assert status == 400 and cause in answer["error"]


def test_a_page_that_was_asked_for_must_be_served(home):
    taken = home.url.removeprefix("http://").rstrip("/")
    arguments = "--uri", f"tcp://:{free_port()}", "--upstream", f"tcp://:{free_port()}", "--page", taken
    with started(*EDGESV, "wyoming", *arguments) as second:
        assert second.wait(60) == 2 and "address already in use" in second.err.all()
