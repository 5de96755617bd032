"""The proxy's page, in Chromium at a phone's size, and its guard."""

import dataclasses
import json
import re
import stat
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import edgesv
from edgesv.audio.files import read_audio
from edgesv.voices import folder
from support import (
    EDGESV,
    RATE,
    enrollment,
    free_port,
    hiss,
    need_program,
    owner,
    started,
    stranger,
    turns,
    wait_until,
    write_wav,
)
from wyoming_support import proxy, recognizer, transcript

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    store = edgesv.Store(tmp_path_factory.mktemp("voices"))
    with recognizer(lambda audio: MARKUP) as upstream, proxy(upstream.uri, "--store", store.path, page=True) as process:
        process.store, process.token = store, (store.path / ".page-token").read_text().strip()
        call(process, "set_learning", {"value": "off"})
        yield process


@pytest.fixture
def home(served):
    yield served
    for path in ("cancel", "clear_requests", "set_mode", "set_strictness", "set_learning"):
        assert call(served, path, {"level": "balanced", "value": "gate" if path == "set_mode" else "off"})[0] == 200
    for voice in served.store.voices():
        served.store.forget(voice.name)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need_program("chromium"))


@pytest.fixture
def page(browser, home):
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.removeprefix("blob:").startswith(home.url) or faults.append(r.url))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.goto(f"{home.url}#{home.token}")
        yield page
        assert not faults and page.evaluate("document.documentElement.scrollWidth") <= 360


def press(where, name):
    where.get_by_role("button", name=name, exact=True).last.click()


def call(home, path, body=None, **headers):
    data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    headers = {name.replace("_", "-"): v for name, v in {"X_Edgesv_Token": home.token, **headers}.items() if v}
    try:
        with urllib.request.urlopen(urllib.request.Request(f"{home.url}api/{path}", data, headers)) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


def test_enrolling_through_a_satellite(page, home):
    press(page, "Add a person")
    page.get_by_label("Name", exact=True).fill("ana")
    press(page, "Use a satellite")
    sentence = page.locator("blockquote").inner_text()
    assert transcript(home.port, stranger()).text == ""
    expect(page.locator("blockquote")).not_to_have_text(sentence)
    press(page, "Drop")
    expect(page.locator("#session")).to_contain_text("0 of 33 s")
    for half in np.array_split(enrollment(), 2):
        assert transcript(home.port, half).text == ""
    expect(page.locator("#session li")).to_have_count(2)
    press(page, "Save")
    assert not home.store.voices()
    press(page, "Yes, save")
    expect(page.locator("#voices")).to_contain_text("2 recordings")
    assert transcript(home.port, stranger()).text == ""
    expect(page.locator("#session")).to_contain_text("That was not recognized as ana.")
    assert transcript(home.port, owner()).context == {"speaker": "ana"}
    transcript(home.port, stranger())
    expect(page.locator("#requests article")).to_have_count(3)
    expect(page.locator("#session")).to_contain_text("That was recognized as ana.")


def test_upload_rename_and_forget_keep_names_as_text(page, home, ben, tmp_path):
    home.store.save(ben)
    (tmp_path / "notes.wav").write_text("not audio")
    press(page, "Add a person")
    page.get_by_label("Name", exact=True).fill(MARKUP)
    page.get_by_label("Or files").set_input_files(tmp_path / "notes.wav")
    press(page, "Upload")
    expect(page.locator("dialog")).to_contain_text("notes.wav: not readable as audio")
    page.get_by_label("Or files").set_input_files(write_wav(tmp_path / "ana.flac", enrollment()))
    press(page, "Upload")
    expect(page.locator("#voices h3")).to_have_text([MARKUP, "ben"])
    expect(page.locator("#pairs li")).to_have_text([f"{MARKUP} and benClearly apart"])
    for name, then in (("ben", "already enrolled"), ("ana", None), ("Ana", None)):
        if not page.locator("dialog").count():
            press(page.locator("#voices article").first, "Rename")
        page.get_by_label("Name", exact=True).fill(name)
        press(page.locator("dialog"), "Rename")
        expect(page.locator("dialog" if then else "#voices")).to_contain_text(then or name)
    assert transcript(home.port, owner()).context == {"speaker": "Ana"}
    expect(page.locator("#requests q")).to_have_text(MARKUP)
    press(page.locator("#voices article").first, "Forget")
    press(page.locator("dialog"), "Forget")
    expect(page.locator("#requests article")).to_have_count(0)
    assert [voice.name for voice in home.store.voices()] == ["ben"]


def test_a_request_is_explained_played_and_added_to_a_voice(page, home, ana):
    home.store.save(ana)
    transcript(home.port, turns("a man")[0])
    card = page.locator("#requests article").first
    expect(card).to_contain_text("Not close enough to any enrolled voice.")
    expect(card).to_contain_text("not close: ana")
    press(card, "Play")
    expect(card.get_by_role("button", name="Stop")).to_be_visible()
    press(card, "That was…")
    press(page, "ana")
    expect(page.get_by_role("dialog", name="Is this really ana?")).to_be_visible()
    press(page, "No")
    assert len(home.store.load("ana").clips) == 1
    press(page, "ana")
    press(page, "Yes, add it")
    expect(card).to_contain_text("Added to ana's voice.")
    page.get_by_text("2 recordings").click()
    press(page, "Remove")
    press(page.locator("dialog"), "Remove")
    expect(page.locator("#voices")).to_contain_text("1 recording")
    np.testing.assert_array_equal(home.store.load("ana").clips, ana.clips)


def test_one_short_command_can_be_added_once(home, ana):
    home.store.save(ana)
    transcript(home.port, owner()[: 2 * RATE])
    (request,) = call(home, "state")[1]["requests"]
    answers = [call(home, "claim_request", {"id": request["id"], "name": "ana", "force": True}) for _ in range(2)]
    assert answers[0][0] == 200 and "already added" in answers[1][1]["error"]
    assert len(home.store.load("ana").clips) == 2


def test_strictness_moves_the_threshold(page, home, ana):
    home.store.save(ana)
    for level in ("Relaxed", "Strict"):
        with page.expect_response("**/set_strictness"):
            page.get_by_role("radio", name=level).check()
        transcript(home.port, owner())
    strict, relaxed = call(home, "state")[1]["requests"]
    assert strict["threshold"] > relaxed["threshold"] and strict["score"] == relaxed["score"]


def begin(page, name=None):
    press(page, "Add a person" if name else "Add speech")
    if name:
        page.get_by_label("Name", exact=True).fill(name)
    press(page, "Use a satellite")
    expect(page.locator("blockquote")).to_be_visible()


def upload(page, name, *files):
    press(page, "Add a person")
    page.get_by_label("Or files").set_input_files(files)
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Name", exact=True).press("Enter")


def test_three_spots_take_sentences_and_commands_and_a_guests_sentence_is_named(page, home):
    begin(page, "ana")
    prompts, halves = [], np.array_split(enrollment(), 2)
    for number, said in enumerate(
        [halves[0], stranger()[: 3 * RATE], halves[1], *turns("ana")[:2], halves[0][RATE:]], 1
    ):
        if page.locator("blockquote").count():
            prompts.append((page.locator("#session .why").inner_text()[:6], page.locator("blockquote").inner_text()))
            transcript(home.port, said)
            expect(page.locator("#session li")).to_have_count(number)
    expect(page.locator("#session")).to_contain_text("That is enough")
    assert list(dict(prompts)) == ["Spot 1", "Spot 2", "Spot 3"] and len(prompts[1][1]) < 30 < len(prompts[0][1])
    press(page, "Save")
    press(page, "Yes, save")
    expect(page.get_by_role("dialog", name="but not all of it")).to_contain_text("Sentence 2 (")


def test_a_guest_is_singled_out_though_the_spots_sound_unlike(home, data):
    said = [("1988-147956", 0), ("1988-147956", 5), ("1993-147149", 5), ("1988-147956", 10)]
    said += [(chapter, at) for chapter in ("1988-148538", "1988-24833") for at in (0, 5, 10)]
    call(home, "start", {"name": "ana"})
    for chapter, at in said:
        transcript(home.port, read_audio(next(data.glob(f"speech/dev/audio/*{chapter}*")), RATE, at, at + 5))
    status, answer = call(home, "save", {"ids": [take["id"] for take in call(home, "state")[1]["session"]["takes"]]})
    assert status == 409 and re.findall(r"sentence (\d+)", answer["error"]) == ["3"]


def test_a_person_who_is_already_there_is_asked_about(page, home, ana, tmp_path):
    home.store.save(ana)
    upload(page, "mum", write_wav(tmp_path / "a.wav", np.concatenate(turns("ana"))))
    press(page, "Yes, add to ana")
    expect(page.locator("#voices")).to_contain_text("2 recordings")
    upload(page, "twin", tmp_path / "a.wav")
    press(page, "No, someone else")
    expect(page.locator("#voices h3")).to_have_text(["ana", "twin"])


def test_saving_shows_that_it_works_and_says_what_it_left_out(page, home, tmp_path):
    files = write_wav(tmp_path / "ana.wav", enrollment()), write_wav(tmp_path / "quiet.wav", hiss(2))
    with folder.locked(home.store.path, 1):
        upload(page, "ana", *files)
        for _ in range(3):
            page.keyboard.press("Escape")
        expect(page.locator("dialog progress")).to_be_visible()
    expect(page.get_by_role("dialog", name="but not all of it")).to_contain_text("quiet.wav was left out")
    press(page, "Close")
    press(page, "Add speech")
    page.get_by_label("Or files").set_input_files(files[0])
    press(page, "Upload")
    expect(page.locator("dialog")).to_contain_text("Nothing was added.")


def test_added_speech_follows_a_rename_and_ends_with_its_voice(page, home, ana):
    home.store.save(ana)
    begin(page)
    transcript(home.port, np.concatenate(turns("ana")[:2]))
    home.store.rename("ana", "Anna")
    expect(page.locator("#session h2")).to_have_text("Enrolling Anna")
    press(page, "Cancel")
    expect(page.get_by_role("button", name="Back")).to_be_focused()
    page.keyboard.press("Escape")
    press(page, "Save")
    press(page, "Yes, save")
    expect(page.locator("#voices")).to_contain_text("2 recordings")
    begin(page)
    home.store.forget("Anna")
    home.store.save(dataclasses.replace(ana, name="Anna", identity="another"))
    expect(page.locator("dialog")).to_contain_text("That voice was forgotten")
    assert transcript(home.port, owner()).text == MARKUP


def test_the_first_enrollment_offers_learning_and_a_restart_is_reported(browser, tmp_path):
    page, store = browser.new_page(), edgesv.Store()
    with recognizer() as upstream:
        with proxy(upstream.uri, page=True) as first:
            page.goto(f"{first.url}#{(store.path / '.page-token').read_text().strip()}")
            upload(page, "ana", write_wav(tmp_path / "ana.wav", enrollment()))
            expect(page.get_by_role("dialog", name="Learn from commands?")).to_contain_text("keeps the audio")
            press(page, "Yes, learn")
            expect(page.get_by_role("checkbox", name="Learn from commands")).to_be_checked()
            transcript(first.port, owner())
            page.get_by_text("Learned from 1 command").click()
            press(page, "Undo learning")
            press(page, "Undo")
            expect(page.locator("#voices")).not_to_contain_text("Learned")
            begin(page)
        with proxy(upstream.uri, "--page", first.url.split("/")[2], page=None):
            expect(page.locator("dialog")).to_contain_text("was restarted")
            expect(page.get_by_role("checkbox", name="Learn from commands")).to_be_checked()
    assert not store.load("ana").learned
    page.close()


def test_a_request_is_free_again_once_its_recording_is_removed(page, home, real):
    enrolled, rest = real("mscg2")
    home.store.save(edgesv.enroll("ana", [enrolled]))
    transcript(home.port, rest[10 * RATE : 13 * RATE])
    (request,) = call(home, "state")[1]["requests"]
    for _ in range(2):
        status, answer = call(home, "claim_request", {"id": request["id"], "name": "ana", "force": True})
        expect(page.locator("#requests")).to_contain_text("Added to ana")
        assert call(home, "remove_recording", {"name": "ana", "id": answer["recording"]})[0] == status == 200
        expect(page.get_by_role("button", name="That was…")).to_be_visible()


def test_requests_are_explained_in_plain_words(page, home, ana):
    transcript(home.port, owner())
    card = page.locator("#requests article").first
    expect(card).to_contain_text("No one was enrolled")
    expect(card).not_to_contain_text("0.0 s")
    home.store.save(ana)
    transcript(home.port, owner()[2 * RATE : 12 * RATE // 5])
    expect(card).to_contain_text("Too short")
    expect(card.locator(".gauge")).to_have_count(0)
    (home.store.path / "broken.voice").write_text("damaged")
    expect(page.locator("#voices .warning")).to_contain_text("broken.voice")
    press(page.locator("#satellites"), "Rename")
    page.get_by_label("Name", exact=True).fill("Kitchen")
    press(page.locator("dialog"), "Rename")
    expect(page.locator("#satellites li")).to_contain_text("Kitchen")
    text = page.locator("main").inner_text()
    (home.store.path / "broken.voice").unlink()
    assert not any(word in text for word in ("--", "tcp://", str(home.store.path), "edgesv list"))


def test_only_naming_passes_everyone_and_says_which_names_are_sure(page, home, ana):
    home.store.save(ana)
    faint = owner() + hiss(len(owner()) / RATE, 1)
    faint = next(
        noisy
        for level in np.geomspace(0.01, 0.2, 20, dtype=np.float32)
        if not edgesv.verify([ana], noisy := owner() + (faint - owner()) * level)
    )
    page.get_by_role("radio", name="Only name the speaker").check()
    expect(page.locator("#mode")).to_contain_text("Everyone gets through")
    assert [transcript(home.port, audio).text for audio in (owner(), faint, stranger())] == [MARKUP] * 3
    rulings = [(r["speaker"], r["sure"]) for r in reversed(call(home, "state")[1]["requests"])]
    assert rulings == [("ana", True), ("ana", False), (None, False)]


def test_a_choice_keeps_the_focus_and_goes_back_if_it_fails(page, home):
    page.get_by_role("radio", name="Balanced").press("ArrowUp")
    wait_until(lambda: page.wait_for_timeout(20) or call(home, "state")[1]["strictness"]["level"] == "strict")
    with page.expect_response("**/state"), page.expect_response("**/voices"):
        call(home, "set_strictness", {"level": "relaxed"})
    expect(page.get_by_role("radio", name="Relaxed")).to_be_checked()
    expect(page.get_by_role("radio", name="Strict")).to_be_focused()
    page.route("**/set_strictness", lambda route: route.fulfill(status=500, json={"error": "the disk is full"}))
    page.get_by_role("radio", name="Balanced").click()
    press(page, "Close")
    expect(page.get_by_role("radio", name="Relaxed")).to_be_checked()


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


def test_without_the_token_the_page_asks_for_it(page, home):
    page.evaluate("localStorage.clear()")
    page.reload()
    page.get_by_label("Token").fill("wrong")
    press(page, "Open")
    expect(page.get_by_text("That is not the token.")).to_be_visible()
    page.get_by_label("Token").fill(home.token)
    press(page, "Open")
    expect(page.get_by_text("No one is enrolled yet")).to_be_visible()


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
