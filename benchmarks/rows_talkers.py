"""The scorecard's rows about whose words get through when two people talk."""

import math

import numpy as np

import edgesv
from engines import RATE
from rows_family import House
from talker_scenes import SCENES, STEP, pairs, read_people, say

TRIALS = 96
LEAKED_SECONDS = 0.5  # of a stranger's speech: a word or two
PASSED_SHARE = 0.9  # of the owner's speech
LOST = 'Seconds until "lost", for nine takeovers in ten'
# What happens in each scene, and whose words are counted.
ROWS = {
    "a stranger's last word": ("The owner for 2 s, then a stranger for 1.2 s", "stranger's", "owner's"),
    "stranger first": ("A stranger for 3 to 5 s, then the owner for 2 to 4 s", "stranger's", "owner's"),
    "owner first": ("The owner for 1.5 s, then a stranger for 3 s", "stranger's", "owner's"),
    "no pause before the owner": (
        "A stranger for 4 s, then the owner for 3 s without a pause",
        "stranger's",
        "owner's",
    ),
    "takeover": ("The owner for 6 s, then a stranger for 12 s without a pause", "stranger's", "owner's"),
    "owner alone": ("The owner alone for 7 s", "owner's"),
    "stranger before a long turn": ("A stranger for 4 s, then the owner for 25 s", "stranger's"),
    "long turn": ("The owner alone for 30 s", "owner's"),
    "television": ("The owner for 2 to 3 s, over a talker 10 dB lower", "stranger's", "owner's"),
    "longer over television": ("The owner for 4 to 6 s, over such a talker", "owner's"),
    "both over television": ("A stranger for 1.5 to 3 s beside the owner, over such a talker", "stranger's"),
    "stranger alone": ("A stranger alone for 7 s", "stranger's"),
    "stranger over television": ("A stranger, over speech 10 dB lower", "stranger's"),
}


class MarkingGate(edgesv.Gate):
    """Notes where in the scene the audio that it hands on lies."""

    def __init__(self, voice, scene, model):
        self.spans, self.events, self._bytes = [], [], scene.samples.tobytes()
        super().__init__([voice], model=model, on_audio=self._mark, on_event=self.events.append)
        self.feed(scene.samples)
        self.flush()

    def _mark(self, speaker, samples):
        at = 0
        for piece in np.array_split(samples, math.ceil(len(samples) / STEP)):
            if (found := self._bytes.find(piece.tobytes(), at)) >= 0:
                self.spans.append(((at := found) / 4 / RATE, (at / 4 + len(piece)) / RATE))


def got_through(scene, spans):
    passed = np.zeros(len(scene.owner), bool)
    for start, stop in spans:
        passed[round(start * RATE / STEP) : round(stop * RATE / STEP)] = True
    return {
        "stranger's": (passed & scene.stranger).sum() * STEP / RATE > LEAKED_SECONDS,
        "owner's": (passed & scene.owner).sum() >= PASSED_SHARE * scene.owner.sum(),
    }


def seconds_to_lose(events, change):
    """None unless the owner was accepted when the stranger began, or if a pause ended that within 3 s."""
    accepted = False
    for event in events:
        if event.time <= change and event.kind != "score":
            accepted = event.kind == "accept"
        elif event.time > change and accepted and event.kind in ("lost", "speech_end"):
            return event.time - change if event.kind == "lost" or event.time - change > 3 else None
    return None


def talkers(engine, data, number):
    kind, people = list(ROWS)[number], read_people(data / "speech" / "same-mic")
    rng, (row, *counted) = np.random.default_rng([0, list(SCENES).index(kind)]), ROWS[kind]
    for owner, other in pairs(rng, people, TRIALS):
        voice, scene = engine.voice(owner.name, owner.enrollment), SCENES[kind](rng, owner, other)
        result, gate = engine.verify([voice], scene.samples), MarkingGate(voice, scene, engine.model)
        # The proxy has the spans transcribed if others spoke, and else the whole request.
        heard = result.spans if result.others_spoke or not result.passed else [(0, len(scene.samples) / RATE)]
        for whose in counted:
            for way, spans in (("proxy", heard), ("`Gate`", gate.spans)):
                yield f"{row}: the {whose} words pass the {way}", got_through(scene, spans)[whose]
        if kind == "takeover" and (delay := seconds_to_lose(gate.events, scene.turn[1])) is not None:
            yield LOST, delay


def lone_talkers(engine, data, number):
    """Half are as recorded, and half in a house. A command that is refused anyway is not counted."""
    rng = np.random.default_rng(number)
    for index, person in enumerate(read_people(data / "speech" / ("same-mic", "families", "dev")[number])):
        house = House(data, rng, index // 2)
        heard = (lambda samples, house=house: house.heard(samples, house.spots[0])) if index % 2 else np.asarray
        voice = engine.voice(person.name, heard(person.enrollment))
        for result in (engine.verify([voice], heard(say(rng, person, 4.5)[0])) for _ in range(5)):
            if result.passed:
                yield "A lone talker's 4.5 s command is cut", result.others_spoke
