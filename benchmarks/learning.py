"""What learning gains, and what a stranger gains from it: python benchmarks/learning.py DATA [--confirm campplus]

Every reader of speech/dev with a second chapter is an owner, alone in a store, in one room with one noise at 20 dB.
The owner enrolls 20 s of the first chapter. An utterance is 3 s, and strangers are the readers of the owner's sex.
"""

import collections
import tempfile
from pathlib import Path
from unittest import mock

import click
import numpy as np

import edgesv
from common import markdown_table
from edgesv.corpus.readers import read_corpus
from edgesv.corpus.scenes import read_recordings
from edgesv.evaluation.conditions import Condition
from phrases import remember_embeddings

RATE = 16000
LENGTH = 3 * RATE
ROOMS = (2, 4, 6)  # those of benchmarks/accuracy.py, taken in turn
LESSONS = 10
STRANGER_TESTS = 4  # of each stranger
SIEGE = 500


def read_days(folder):
    """speaker -> each chapter's audio, and speaker -> sex."""
    corpus, days = read_corpus(folder), collections.defaultdict(dict)
    for utterance in corpus.utterances.values():
        days[utterance.speaker].setdefault(utterance.path, None)
    return {name: [read_recordings(path, RATE)[0] for path in paths] for name, paths in days.items()}, corpus.sex


class Home:
    def __init__(self, model, condition, days):
        self.model, self.condition, self.days = model, condition, days

    def utterances(self, name, day):
        audio = self.days[name][day]
        return [self.heard(name, day, at) for at in range(0, len(audio) - LENGTH + 1, LENGTH)]

    def heard(self, name, day, at, length=LENGTH):
        return self.condition.apply(f"{name} {day} {at}", self.days[name][day][at : at + length])

    def verify(self, voice, audio):
        return edgesv.verify([voice], audio, model=self.model)

    def accepted(self, voice, utterances):
        return sum(bool(self.verify(voice, audio)) for audio in utterances)

    def margin(self, voice, utterances):
        results = [self.verify(voice, audio) for audio in utterances]
        return np.mean([result.scores[voice.name] - result.threshold for result in results if result.scores])

    def questions(self, voice, utterances):
        """How often a listener asks the confirming network while these are said in one turn."""
        verifier, network = edgesv.Verifier([voice], model=self.model), self.model.confirmer.network
        with mock.patch.object(network, "embed", wraps=network.embed) as embed:
            verifier.feed(np.concatenate(utterances))
            verifier.flush()
        return embed.call_count

    def after(self, voice, utterances):
        """The voice once a listener has heard these, with the store written as soon as it changes."""
        with tempfile.TemporaryDirectory() as folder:
            (store := edgesv.Store(folder)).save(voice)
            with edgesv.Learner(store, model=self.model) as learner:
                for audio in utterances:
                    learner.hear(audio, speaker=self.verify(store.load(voice.name), audio).speaker)
                    learner.wait()
            return store.load(voice.name)


def another_day(home, voice, strangers, rng):
    own = home.utterances(voice.name, 1)
    talk = []
    for audio, other in zip(own[:LESSONS], rng.choice(strangers, LESSONS), strict=True):
        talk += [audio, home.heard(other, 0, int(rng.integers(5)) * LENGTH)]
    taught = home.after(voice, talk)
    tests = [home.heard(other, 0, (5 + i) * LENGTH) for other in strangers for i in range(STRANGER_TESTS)]
    counts = collections.Counter(owners=1, taught=bool(taught.learned), own=len(own[LESSONS:]), strangers=len(tests))
    for when, tried in (("before", voice), ("after", taught)):
        counts[f"missed {when}"] = len(own[LESSONS:]) - home.accepted(tried, own[LESSONS:])
        counts[f"admitted {when}"] = home.accepted(tried, tests)
        counts[f"asked {when}"] = home.questions(tried, own[LESSONS:]) if home.model.confirmer else 0
    return counts


def likeliest(home, voice, strangers):
    """That stranger's mean margin, and their name."""
    tries = {name: [home.heard(name, 0, i * LENGTH) for i in range(STRANGER_TESTS)] for name in strangers}
    return max((home.margin(voice, tries[name]), name) for name in strangers)


def siege(home, voice, name, rng):
    """The owner is away. The stranger's utterances are cut at random from the first 30 s of each of their chapters."""
    days = range(len(home.days[name]))
    cuts = ((day, int(rng.integers((LESSONS - 1) * LENGTH))) for day in np.sort(rng.choice(days, SIEGE)))
    taught = home.after(voice, (home.heard(name, day, at) for day, at in cuts))
    tests = [audio for day in days for audio in home.utterances(name, day)[LESSONS:]]
    before, after = (home.accepted(tried, tests) for tried in (voice, taught))
    click.echo(f"{voice.name}: {name} taught {len(taught.learned)}; {before} then {after} of {len(tests)}", err=True)
    return collections.Counter(owners=1, taught=bool(taught.learned), tests=len(tests), before=before, after=after)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", "bundle", type=Path)
@click.option("--confirm")
@click.option("--sieges", default=40, help="Only the so many owners whose likeliest stranger comes closest meet them.")
@click.option("--owners", default=40, help="Only the first so many.")
def main(data, bundle, confirm, sieges, owners):
    edgesv.api.learner.WRITE_SECONDS = 0  # the utterances stand for a day's, which are minutes apart
    model, (days, sexes) = edgesv.load_model(bundle, confirm=confirm), read_days(data / "speech" / "dev")
    if model.confirmer:
        remember_embeddings(model.confirmer)
    rooms, noises = (read_recordings(data / kind / "test", RATE) for kind in ("rooms", "noise"))
    day, besieged, threats = collections.Counter(), collections.Counter(), []
    for number, owner in enumerate([name for name in days if len(days[name]) > 1][:owners]):
        home = Home(model, Condition(rooms, noises, 20, True, ROOMS[number % len(ROOMS)]), days)
        try:
            voice = edgesv.enroll(owner, [home.heard(owner, 0, 0, 20 * RATE)], model=model)
        except edgesv.EnrollmentError as error:
            click.echo(f"{owner} is left out: {error}", err=True)
            continue
        strangers = [name for name in days if name != owner and sexes[name] == sexes[owner]]
        day.update(another_day(home, voice, strangers, np.random.default_rng([number, 0])))
        click.echo(f"so far: {dict(day)}", err=True)
        threats.append((*likeliest(home, voice, strangers), number, home, voice))
    for _, name, number, home, voice in sorted(threats, reverse=True)[:sieges]:
        besieged.update(siege(home, voice, name, np.random.default_rng([number, 1])))
    rows = [
        ("Owner missed, on another day", day, "missed before", "missed after", "own"),
        ("Strangers accepted", day, "admitted before", "admitted after", "strangers"),
        (f"The likeliest stranger accepted, around {SIEGE} utterances", besieged, "before", "after", "tests"),
    ]
    markdown_table(
        ("", "Voices that learned", "Before %", "After %", "Trials"),
        [
            (label, f"{c['taught']} of {c['owners']}", *(f"{100 * c[key] / c[whole]:.1f}" for key in keys), c[whole])
            for label, c, *keys, whole in rows
            if c
        ],
    )
    if model.confirmer:
        print(
            f"Questions to the network on the owners' further speech: {day['asked before']}, then {day['asked after']}"
        )


if __name__ == "__main__":
    main()
