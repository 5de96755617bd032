"""Brief strangers, and sounds that are no one's speech: python benchmarks/false_accepts.py DATA"""

from collections import Counter
from pathlib import Path

import click
import numpy as np

import edgesv
from common import markdown_table, proxy_verdict
from edgesv.corpus.scenes import pick, read_recordings
from edgesv.decide.whole import total_of
from edgesv.voices.bank import VoiceBank
from edgesv.voices.building import trial_voice
from edgesv_host.wyoming.rule import GATE_RATE, IDENTIFY_RATE
from talker_scenes import RATE, in_turn, read_people

SETS = ("same-mic", "families", "dev")
STRANGER_SECONDS = (1, 1.5, 2, 3)
FAMILY = 4
NOISE_SECONDS, MOST_NOISE_SECONDS = 3, 60
LIKELIEST = 2


def is_named(samples, voices, model, false_accept_rate):
    return proxy_verdict(samples, voices, model, false_accept_rate).speaker is not None


def is_accepted_in_a_stream(samples, voice, model):
    events = []
    verifier = edgesv.Verifier([voice], model=model, on_event=events.append)
    verifier.feed(samples)
    verifier.flush()
    return any(event.kind == "accept" for event in events)


def some(rng, items, count):
    return [items[index] for index in rng.choice(len(items), count, replace=False)]


def strangers_named(rng, people, voices, model, seconds, family_size, trials):
    named = 0
    for stranger in (pick(rng, people) for _ in range(trials)):
        alike = [voices[p.name] for p in people if p.group == stranger.group and p is not stranger]
        scene = in_turn(rng, None, stranger, [(False, seconds)])
        named += is_named(scene.samples, some(rng, alike, family_size), model, GATE_RATE)
    return f"{100 * named / trials:.1f}"


def noises_named(rng, folder, voices, model):
    """Each stretch faces the voices that it comes closest to, one at a time, and then a family drawn at random."""
    bank, counts, length = VoiceBank(model, voices), Counter(), NOISE_SECONDS * RATE
    thresholds = [bank.thresholds(GATE_RATE, [voice])[0] for voice in range(len(bank))]
    for noise in read_recordings(folder, RATE):
        for start in range(0, min(len(noise), MOST_NOISE_SECONDS * RATE) - length + 1, RATE):
            samples = noise[start : start + length]
            counts["stretches"] += 1
            if not (total := total_of(bank, samples)):
                continue
            margins = np.subtract(total.opinion(bank).scores, thresholds)
            likeliest = [voices[index] for index in np.argsort(margins)[-LIKELIEST:]]
            counts["gate"] += any(is_named(samples, [voice], model, GATE_RATE) for voice in likeliest)
            counts["stream"] += any(is_accepted_in_a_stream(samples, voice, model) for voice in likeliest)
            counts["identify"] += is_named(samples, some(rng, voices, FAMILY), model, IDENTIFY_RATE)
    return [counts[key] for key in ("stretches", "gate", "stream", "identify")]


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", "bundle", type=Path)
@click.option("--confirm")
@click.option("--trials", default=1000, show_default=True, help="Of strangers, for each cell. 0 leaves them out.")
def main(data, bundle, confirm, trials):
    model, rng = edgesv.load_model(bundle, confirm=confirm), np.random.default_rng(0)
    people = {name: read_people(data / "speech" / name) for name in SETS}
    voices = {p.name: trial_voice(p.name, p.enrollment, model) for each in people.values() for p in each}
    markdown_table(
        (
            f"Against {len(voices)} voices",
            "Stretches",
            "Named as a gate",
            "Accepted in a stream",
            "Named by --identify",
        ),
        [
            (f"noise/{name}", *noises_named(rng, data / "noise" / name, list(voices.values()), model))
            for name in ("events", "test")
        ],
    )
    if trials:
        setting = rng, people["same-mic"], voices, model
        markdown_table(
            ("Strangers named %, who say", *(f"{seconds} s" for seconds in STRANGER_SECONDS)),
            [
                (f"Against {size}", *(strangers_named(*setting, seconds, size, trials) for seconds in STRANGER_SECONDS))
                for size in (1, FAMILY)
            ],
        )


if __name__ == "__main__":
    main()
