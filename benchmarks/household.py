"""A family's commands and its guests', decided as the proxy decides: python benchmarks/household.py DATA

Each home has two women and two men, who enroll with 20 s from one spot of a house. They and eight guests then give
commands of 1 to 2.5 s from all its spots, with one noise at 20 dB. A reader's commands are from another chapter.
"""

import contextlib
from collections import Counter
from pathlib import Path

import click
import numpy as np

import edgesv
from common import markdown_table, proxy_verdict
from edgesv.corpus import acoustics
from edgesv.corpus.readers import read_corpus
from edgesv.corpus.scenes import excerpt, pick, read_recordings
from edgesv.corpus.workers import start_workers
from edgesv_host.wyoming.rule import GATE_RATE, IDENTIFY_RATE

RATE = 16000
SETS = ("dev", "families")
HOUSES = ("arroyo-house", "old-home")
GUESTS = 8
COMMANDS = 10
PAUSE_SECONDS = 0.3
SNR_DB = 20
MODES = {"gate": GATE_RATE, "--identify": IDENTIFY_RATE}


def home(data, number):
    """({name: enrollment}, [(talker, command)])."""
    rng, corpus = np.random.default_rng(number), read_corpus(data / "speech" / SETS[number % 2])
    house = HOUSES[number // 2 % 2]
    spots = [read_recordings(path, RATE)[0] for path in sorted((data / "rooms/test").glob(f"{house}*"))]
    noise = read_recordings(pick(rng, sorted((data / "noise/test").iterdir())), RATE)[0]

    def heard(samples, spot):
        wet = acoustics.convolve(np.pad(samples, int(PAUSE_SECONDS * RATE)), spot)
        return acoustics.add_noise(wet, excerpt(rng, noise, len(wet)), SNR_DB)

    speech = {}
    for speaker, utterances in corpus.by_speaker().items():
        enrollment = pick(rng, [u for u in utterances if "enroll" in u.name])
        tests = [u for u in utterances if "-3s-" in u.name]
        speech[speaker] = enrollment, [u for u in tests if u.session != enrollment.session or SETS[number % 2] != "dev"]
    order = list(rng.permutation(sorted(speech)))
    family = [s for sex in "fm" for s in [s for s in order if corpus.sex[s] == sex and speech[s][1]][:2]]
    guests = [s for s in order if s not in family and speech[s][1]][:GUESTS]
    own_spot = pick(rng, spots)
    enrollments = {str(name): heard(speech[name][0].read(RATE), own_spot) for name in family}
    commands = []
    for talker in (*family, *guests):
        for index in np.resize(rng.permutation(len(speech[talker][1])), COMMANDS):
            words = excerpt(rng, speech[talker][1][index].read(RATE), int(rng.uniform(1, 2.5) * RATE))
            commands.append((str(talker), heard(words, pick(rng, spots))))
    return enrollments, commands


def live_in(spec, data, number):
    model, (enrollments, commands) = spec.load(), home(data, number)
    voices, counts = [], Counter()
    for name, samples in enrollments.items():
        with contextlib.suppress(edgesv.EnrollmentError):  # whoever is refused misses every command
            voices.append(edgesv.enroll(name, [samples], model=model))
    counts["refused"] = len(enrollments) - len(voices)
    for talker, samples in commands:
        who = "family" if talker in enrollments else "guests"
        counts[who] += 1
        for mode, false_accept_rate in MODES.items():
            verdict = proxy_verdict(samples, voices, model, false_accept_rate)
            if verdict.speaker:
                counts[mode, who, verdict.speaker == talker] += 1
        counts["first"] += verdict.result.nearest == talker
    return counts


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", type=Path)
@click.option("--confirm")
@click.option("--homes", default=16)
@click.option("--jobs", type=int)
def main(data, model, confirm, homes, jobs):
    spec = edgesv.load_model(model, confirm=confirm).spec()
    with start_workers(jobs) as workers:
        found = list(workers.map("homes", live_in, [(spec, data, number) for number in range(homes)]))
    parts = {"all": found} | {name: found[index::2] for index, name in enumerate(SETS)}
    rows = []
    for mode in MODES:
        for name, part in parts.items():
            counts = sum(part, Counter())
            shares = (
                counts[mode, who, right] / counts[who]
                for who, right in (("family", True), ("family", False), ("guests", False))
            )
            rows.append((mode, f"{name} ({len(part)})", *(f"{100 * share:.1f}" for share in shares)))
    markdown_table(("Mode", "Homes", "Family named rightly %", "Named wrongly %", "Guests named %"), rows)
    counts = sum(found, Counter())
    print(f"{counts['family']} commands of the family, of which {counts['first']} had the right voice first.")
    print(f"{counts['guests']} commands of guests. {counts['refused']} enrollments were refused.")


if __name__ == "__main__":
    main()
