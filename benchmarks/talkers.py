"""Whose words get through when two people talk: python benchmarks/talkers.py DATA"""

import math
from pathlib import Path

import click
import numpy as np

import edgesv
from common import markdown_table
from edgesv.api.verification import Examination
from edgesv.voices.building import trial_voice
from talker_scenes import RATE, SCENES, STEP, pairs, read_people

LEAKED_SECONDS = 0.5  # of a stranger's speech: a word or two
PASSED_SHARE = 0.9  # of the owner's speech


class MarkingGate(edgesv.Gate):
    """Notes where in the scene the audio that it hands on lies."""

    def __init__(self, voice, scene, model):
        self.spans, self.events, self._bytes = [], [], scene.samples.tobytes()
        super().__init__([voice], model=model, on_audio=self._mark, on_event=self.events.append)
        self.feed(scene.samples)
        self.flush()

    def _mark(self, speaker, samples):
        for piece in np.array_split(samples, math.ceil(len(samples) / STEP)):
            if (at := self._bytes.find(piece.tobytes())) >= 0:
                self.spans.append((at / 4 / RATE, (at / 4 + len(piece)) / RATE))


def got_through(scene, spans):
    """Did the stranger's words, did the owner's, and did anything?"""
    passed = np.zeros(len(scene.owner), bool)
    for start, stop in spans:
        passed[round(start * RATE / STEP) : round(stop * RATE / STEP)] = True
    return {
        "stranger": (passed & scene.stranger).sum() * STEP / RATE > LEAKED_SECONDS,
        "owner": (passed & scene.owner).sum() >= PASSED_SHARE * scene.owner.sum(),
        "any": passed.any(),
    }


def examine(voice, scene, model):
    examination = Examination([voice], model=model)
    examination.feed(scene.samples)
    result = examination.finish()
    # The proxy has the spans transcribed if others spoke, and else the whole request.
    heard = result.spans if examination.others_spoke or not result.spans else [(0, len(scene.samples) / RATE)]
    return got_through(scene, heard), bool(result)


def seconds_to_lose(voice, scene, model):
    """None unless the owner was accepted when the stranger began, or if a pause ended that within 3 s."""
    change, accepted = scene.turn[1], False
    for event in MarkingGate(voice, scene, model).events:
        if event.time <= change and event.kind != "score":
            accepted = event.kind == "accept"
        elif event.time > change and accepted and event.kind in ("lost", "speech_end"):
            return event.time - change if event.kind == "lost" or event.time - change > 3 else None
    return None


ROWS = {
    "stranger first": [
        ("A stranger for 3 to 5 s, then the owner for 2 to 4 s: the stranger's words pass", "stranger"),
        ("... and the owner's pass", "owner"),
    ],
    "owner first": [
        ("The owner for 1.5 s, then a stranger for 3 s: the stranger's words pass", "stranger"),
        ("... and the owner's pass", "owner"),
    ],
    "no pause before the owner": [
        ("A stranger for 4 s, then the owner for 3 s without a pause: the stranger's words pass", "stranger"),
        ("... and the owner's pass", "owner"),
    ],
    "takeover": [
        ("The owner for 6 s, then a stranger for 12 s without a pause: the stranger's words pass", "stranger"),
        ("... and the owner's pass", "owner"),
    ],
    "owner alone": [("The owner alone for 7 s passes", "owner")],
    "stranger before a long turn": [
        ("A stranger for 4 s, then the owner for 25 s: the stranger's words pass", "stranger")
    ],
    "long turn": [("The owner alone for 30 s passes", "owner")],
    "television": [
        ("The owner's 2 to 3 s pass, with a talker 10 dB lower before, behind and after", "owner"),
        ("... and that talker's words pass", "stranger"),
    ],
    "longer over television": [("The owner's 4 to 6 s pass, over such a talker", "owner")],
    "both over television": [
        ("A stranger for 1.5 to 3 s beside the owner, over such a talker: the stranger's words pass", "stranger")
    ],
    "stranger alone": [("A stranger alone for 7 s passes", "any")],
    "stranger over television": [("A stranger passes, over speech 10 dB lower", "any")],
}


def measure(model, people, voices, trials, scenes, seed=0):
    def cases(kind):
        rng = np.random.default_rng([seed, list(SCENES).index(kind)])
        return ((voices[owner.name], SCENES[kind](rng, owner, other)) for owner, other in pairs(rng, people, trials))

    rows = []
    for kind in (kind for kind in ROWS if kind in scenes):
        outcomes = [
            (*examine(voice, scene, model), got_through(scene, MarkingGate(voice, scene, model).spans))
            for voice, scene in cases(kind)
        ]
        proxy, accepted, gate = zip(*outcomes, strict=True)
        for index, (label, what) in enumerate(ROWS[kind]):
            shares = (f"{np.mean([outcome[what] for outcome in way]):.1%}" for way in (proxy, gate))
            rows.append((label, *shares, "" if index else f"{np.mean(accepted):.1%}"))
    markdown_table((f"{trials} trials of each", "Proxy", "Gate", "`verify` accepts"), rows)
    if "takeover" in scenes:
        delays = [delay for case in cases("takeover") if (delay := seconds_to_lose(*case, model)) is not None]
        quantiles = np.quantile(delays or [math.nan], [0.5, 0.9], method="inverted_cdf")
        row = (len(delays), *(f"{seconds:.1f} s" for seconds in quantiles))
        markdown_table(("Takeovers without a pause", '"lost" after, median', "for nine in ten"), [row])


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--set", "name", default="same-mic", show_default=True, help="A set in DATA/speech.")
@click.option("--model", "bundle", type=click.Path(exists=True), help="A bundle other than the default.")
@click.option("--confirm", help="A confirming network.")
@click.option("--trials", default=200, show_default=True, help="Of each scene.")
@click.option("--scene", "scenes", multiple=True, type=click.Choice(list(SCENES)), help="Only these.")
def main(data, name, bundle, confirm, trials, scenes):
    model, people = edgesv.load_model(bundle, confirm=confirm), read_people(data / "speech" / name)
    voices = {person.name: trial_voice(person.name, person.enrollment, model) for person in people}
    measure(model, people, voices, trials, scenes or SCENES)


if __name__ == "__main__":
    main()
