"""The scorecard's rows about a voice agent's turns, on one microphone."""

import numpy as np

import edgesv
from edgesv.audio.files import read_audio
from edgesv.cli import demo
from edgesv.corpus.acoustics import rms
from engines import RATE
from talker_scenes import pairs, read_people

CASES = 48
ANSWER_SECONDS, TRUST_SECONDS, PAUSE_SECONDS = 0.6, 15, 1.1


def last_spans(engine, voice, *turns, **options):
    """Those of the last utterance. Each turn is (samples, muted), and the program ends it unless muted is None."""
    events = []
    verifier = edgesv.Verifier([voice], model=engine.model, on_event=events.append, **options)
    for samples, muted in turns:
        verifier.muted = bool(muted)
        verifier.feed(samples)
        if muted is not None:
            verifier.end_turn()
        if samples is not turns[-1][0]:
            events.clear()
    return events[-1].spans if events else []


def loudest(samples, seconds):
    parts = samples[: len(samples) // round(seconds * RATE) * round(seconds * RATE)].reshape(-1, round(seconds * RATE))
    return parts[np.square(parts).sum(axis=1).argmax()]


def agent(engine, data, number):
    start, stop = next((a, z) for a, z, talker, _ in demo.script() if talker != demo.OWNER)
    for owner, other in list(pairs(np.random.default_rng(0), read_people(data / "speech/same-mic"), CASES))[number::2]:
        voice, turn, later = engine.voice(owner.name, owner.enrollment), owner.talk[: 4 * RATE], owner.talk[4 * RATE :]
        reply = read_audio(demo.CONVERSATION, RATE, start, stop)
        reply *= rms(turn) / rms(reply)
        quiet = np.resize(min(turn[: 40 * 1600].reshape(40, -1), key=rms), round(PAUSE_SECONDS * RATE))
        halting = np.concatenate([turn, quiet, loudest(later, ANSWER_SECONDS)])
        for label, options in (("", {}), (", with `silence_seconds=2`", {"silence_seconds": 2})):
            spans = last_spans(engine, voice, (halting, False), **options)
            is_kept = bool(spans) and spans[-1][1] * RATE > len(halting) - ANSWER_SECONDS * RATE / 2
            yield f"Agent: the last words after a pause of {PAUSE_SECONDS} s pass{label}", is_kept
        for label, before in (
            ("alone", []),
            ("just after its speech", [(reply, None)]),
            ("after `mute()`", [(reply, True)]),
        ):
            yield (
                f"Agent: a reply of 2 s passes, {label}",
                bool(last_spans(engine, voice, *before, (later[: 2 * RATE], False))),
            )
        for whose, talk in (("the owner's", later), ("a stranger's", other.talk)):
            turns = (turn, False), (reply, True), (loudest(talk, ANSWER_SECONDS), False)
            for label, seconds in (("", 0), (", with trust", TRUST_SECONDS)):
                passes = bool(last_spans(engine, voice, *turns, trust_seconds=seconds))
                yield f"Agent: {whose} answer of {ANSWER_SECONDS} s passes{label}", passes
