"""The proxy's page, in Chromium at a phone's size."""

import dataclasses

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import edgesv
from edgesv.voices import folder
from support import (
    RATE,
    enrollment,
    hiss,
    need_program,
    owner,
    stranger,
    turns,
    wait_until,
    write_wav,
)
from wyoming_support import MARKUP, call, proxy, recognizer, transcript

expect.set_options(timeout=60_000)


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


def test_without_the_token_the_page_asks_for_it(page, home):
    page.evaluate("localStorage.clear()")
    page.reload()
    page.get_by_label("Token").fill("wrong")
    press(page, "Open")
    expect(page.get_by_text("That is not the token.")).to_be_visible()
    page.get_by_label("Token").fill(home.token)
    press(page, "Open")
    expect(page.get_by_text("No one is enrolled yet")).to_be_visible()
