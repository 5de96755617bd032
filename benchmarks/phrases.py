"""Who said the wake word: python benchmarks/phrases.py DATA [--confirm campplus]

For each of the eight words of speech/phrases there is a home: one house, one noise at 20 dB, and one spot from which
all 15 speakers enroll five takes. Their other five takes come from any spot of that house, and each is tried against
every voice alone.
"""

import collections
import itertools
from pathlib import Path

import click
import numpy as np

import edgesv
from common import markdown_table
from edgesv.corpus import acoustics
from edgesv.corpus.readers import read_corpus
from edgesv.corpus.repetitions import read_repetitions
from edgesv.corpus.scenes import excerpt, pick, read_recordings
from engines import CACHE, remember_embeddings

RATE = 16000
HOUSES = ("arroyo-house", "old-home")
SNR_DB = 20


def homes(data, seed):
    """Yields a word, and for each speaker the takes to enroll and the takes to test."""
    folder = data / "speech" / "phrases"
    repetitions, noises = read_repetitions(folder, read_corpus(folder)), read_recordings(data / "noise" / "test", RATE)
    houses = [
        [read_recordings(path, RATE)[0] for path in sorted((data / "rooms" / "test").glob(f"{house}*"))]
        for house in HOUSES
    ]
    for number, word in enumerate(sorted(next(iter(repetitions.values())))):
        rng, spots, noise = np.random.default_rng([seed, number]), houses[number % 2], noises[(number + seed) % 5]

        def record(take, spot, rng=rng, noise=noise):
            wet = acoustics.convolve(take.read(RATE), spot)
            return acoustics.add_noise(wet, excerpt(rng, noise, len(wet)), SNR_DB)

        first = spots[(number // 2 + seed) % len(spots)]
        yield (
            word,
            {
                name: (
                    [record(t, first) for t in said[word][:5]],
                    [record(t, pick(rng, spots)) for t in said[word][5:]],
                )
                for name, said in repetitions.items()
            },
        )


def tally(word, speakers, model):
    counts, voices = collections.Counter(), []
    for name, (takes, tests) in speakers.items():
        try:
            voices.append(edgesv.enroll(name, takes, model=model, phrase=word))
        except edgesv.EnrollmentError as error:
            click.echo(f"{word}, {name}: {error}", err=True)
            counts.update(refused=1, owners=len(tests), missed=len(tests))
    for voice, (name, (_, tests)) in itertools.product(voices, speakers.items()):
        accepted = sum(bool(edgesv.verify([voice], test, model=model, phrase=word)) for test in tests)
        if voice.name == name:
            counts.update(owners=len(tests), missed=len(tests) - accepted)
        else:
            counts.update(strangers=len(tests), admitted=accepted)
    return counts


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", "bundle", type=Path)
@click.option("--confirm")
@click.option("--seed", default=0)
def main(data, bundle, confirm, seed):
    model = edgesv.load_model(bundle, confirm=confirm)
    remember_embeddings(CACHE)  # each take meets 15 voices
    rows = {word: tally(word, speakers, model) for word, speakers in homes(data, seed)}
    rows["all"] = sum(rows.values(), collections.Counter())

    def share(counts, part, whole):
        return f"{100 * counts[part] / counts[whole]:.1f} ({counts[part]} of {counts[whole]})"

    markdown_table(
        ("Word", "Enrollments refused", "Owners missed %", "False accepts %"),
        [(w, c["refused"], share(c, "missed", "owners"), share(c, "admitted", "strangers")) for w, c in rows.items()],
    )


if __name__ == "__main__":
    main()
