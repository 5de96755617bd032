"""The scorecard's rows about a family. Each function yields (row, value) for its numbered share of the trials."""

import dataclasses
import tempfile
from functools import cache

import numpy as np

import edgesv
from edgesv.audio.files import read_audio
from edgesv.cli import demo
from edgesv.corpus import acoustics
from edgesv.corpus.readers import read_corpus
from edgesv.corpus.scenes import excerpt, pick, read_recordings
from edgesv_host.wyoming.choices import GATE_RATE, IDENTIFY_RATE
from engines import RATE, Peer

SETS = ("dev", "families")
HOUSES = ("arroyo-house", "old-home")
GUESTS, COMMANDS, LESSONS = 8, 10, 10
PAUSE_SECONDS, SNR_DB = 0.3, 20
corpus_of, recordings = cache(read_corpus), cache(lambda path: read_recordings(path, RATE))


@cache
def audio(utterance):
    return utterance.read(RATE)


class House:
    """Its spots, and one noise at 20 dB."""

    def __init__(self, data, rng, number):
        self.rng = rng
        self.spots = [recordings(path)[0] for path in sorted((data / "rooms/test").glob(f"{HOUSES[number % 2]}*"))]
        self.noise = recordings(pick(rng, sorted((data / "noise/test").iterdir())))[0]

    def heard(self, samples, spot=None):
        spot = pick(self.rng, self.spots) if spot is None else spot
        wet = acoustics.convolve(np.pad(samples, int(PAUSE_SECONDS * RATE)), spot)
        return acoustics.add_noise(wet, excerpt(self.rng, self.noise, len(wet)), SNR_DB)

    def commands(self, utterances, count=COMMANDS):
        """Of 1 to 2.5 s, from any spot."""
        chosen = np.resize(self.rng.permutation(len(utterances)), count)
        return [
            self.heard(excerpt(self.rng, audio(utterances[i]), int(self.rng.uniform(1, 2.5) * RATE))) for i in chosen
        ]


def people(data, number, name):
    """A house, two women and two men, guests, and each one's enrollment and tests. A reader's are of two days."""
    rng, corpus = np.random.default_rng(number), corpus_of(data / "speech" / name)
    house, speech = House(data, rng, number // 2), {}
    for speaker, utterances in corpus.by_speaker().items():
        enrollment = pick(rng, [u for u in utterances if "enroll" in u.name])
        tests = [u for u in utterances if "-3s-" in u.name]
        speech[speaker] = enrollment, [u for u in tests if u.session != enrollment.session or name != "dev"]
    order = list(map(str, rng.permutation(sorted(speech))))
    family = [s for sex in "fm" for s in [s for s in order if corpus.sex[s] == sex and speech[s][1]][:2]]
    return house, family, [s for s in order if s not in family and speech[s][1]][:GUESTS], speech


def named(engine, voices, family, commands, row, rate=GATE_RATE):
    """Whoever could not enroll misses every command."""
    for talker, samples in commands:
        passed = engine.passed([voice for voice in voices if voice], samples, rate)
        if talker in family:
            yield f"{row}: named", passed == talker
            yield f"{row}: named wrongly", passed not in (None, talker)
        else:
            yield f"{row}: guests named", passed is not None


def household(engine, data, number):
    house, family, guests, speech = people(data, number, SETS[number % 2])
    spot = pick(house.rng, house.spots)
    enrollments = [house.heard(audio(speech[name][0]), spot) for name in family]
    commands = [(name, samples) for name in (*family, *guests) for samples in house.commands(speech[name][1])]
    voices = [engine.enroll(name, [samples]) for name, samples in zip(family, enrollments, strict=True)]
    yield from named(engine, voices, family, commands, "Household")
    yield from named(engine, voices, family, commands, "`--identify`", IDENTIFY_RATE)
    if isinstance(engine, Peer):
        return
    for voice in filter(None, voices):
        own = [samples for name, samples in commands if name == voice.name]
        for samples in own[:2]:
            added = engine.enroll(voice.name, [samples], add_to=voice, force=True)
            yield "A short command is not added, though `force=True`", not added or len(added.clips) == len(voice.clips)
        yield from _after_a_reply(engine, house, voice, own[:6])


def _after_a_reply(engine, house, voice, commands):
    """The device's synthetic voice, 0.3 to 1.2 s of quiet, and then a command that passes by itself."""
    replies = [(a, z) for a, z, talker, _ in demo.script() if talker != demo.OWNER]
    for samples in (samples for samples in commands if accepts(engine, [voice], samples)):
        reply = house.heard(read_audio(demo.CONVERSATION, RATE, *replies[house.rng.integers(len(replies))]))
        gap = excerpt(house.rng, house.noise, int(house.rng.uniform(0, 0.6) * RATE) + 1)
        gap = gap * (acoustics.rms(samples) / max(acoustics.rms(gap), 1e-9) * 10 ** (-SNR_DB / 20))
        both = np.concatenate([reply * (acoustics.rms(samples) / acoustics.rms(reply)), gap, samples])
        yield "Commands accepted just after the device's reply, of those accepted alone", accepts(engine, [voice], both)


def events_for(engine, voices, samples):
    events = []
    verifier = edgesv.Verifier(voices, model=engine.model, on_event=events.append)
    verifier.feed(samples)
    verifier.flush()
    return events


def accepts(engine, voices, samples):
    return any(event.kind == "accept" for event in events_for(engine, voices, samples))


def taught(engine, voices, utterances):
    """The voices once a learning proxy has heard these."""
    edgesv.api.learner.WRITE_SECONDS = 0  # they stand for a day's, which are minutes apart
    with tempfile.TemporaryDirectory() as folder:
        store = edgesv.Store(folder)
        for voice in voices:
            store.save(voice)
        with edgesv.Learner(store, model=engine.model) as learner:
            for samples in utterances:
                if not (result := engine.verify(store.voices(), samples)).others_spoke:
                    learner.hear(samples, speaker=result.passed)
                    learner.wait()
        return store.voices()


def settled_household(engine, data, number):
    """Only readers have speech enough: 45 s to enroll, and another day's two halves to learn from and to test."""
    house, family, guests, speech = people(data, 2 * number, "dev")
    voices, lessons, unasked = [], [], []
    for name in family:
        thirds = np.array_split(read_audio(speech[name][0].path, RATE, stop=45), 3)
        spots = house.rng.permutation(len(house.spots))
        clips = [house.heard(part, house.spots[i]) for part, i in zip(thirds, spots, strict=False)]
        unasked.append(engine.enroll(name, clips))
        voices.append(unasked[-1] or engine.enroll(name, clips, force=True))
        yield "Readers enrolled from three spots: asked about", not unasked[-1]
        lessons.append(house.commands(speech[name][1][::2], LESSONS))
    commands = [(name, samples) for name in (*family, *guests) for samples in house.commands(speech[name][1][1::2])]
    for own, answer in ((unasked, ""), (voices, ", saying yes when asked")):
        yield from named(engine, own, family, commands, f"Readers enrolled from three spots{answer}")
        if not isinstance(engine, Peer):
            own = taught(engine, filter(None, own), [one for turn in zip(*lessons, strict=True) for one in turn])
            yield from named(engine, own, family, commands, f"The same after ten commands each, with learning{answer}")


def learning(engine, data, number):
    """A reader in one spot says ten utterances of 3 s on another day, each followed by a stranger's of the same sex."""
    corpus = corpus_of(data / "speech" / "dev")
    everyone = {name: [u for u in own if "-3s-" in u.name] for name, own in corpus.by_speaker().items()}
    name = [name for name, own in everyone.items() if len({u.session for u in own}) > 1][number]
    house, first = House(data, np.random.default_rng([1, number]), number), everyone[name][0]
    spot, own = pick(house.rng, house.spots), [u for u in everyone[name] if u.session != first.session]
    strangers = [u for u in everyone.values() if corpus.sex[u[0].speaker] == corpus.sex[name] and u[0].speaker != name]

    def heard(utterances):
        return [house.heard(audio(u), spot) for u in utterances]

    before = engine.voice(name, house.heard(read_audio(first.path, RATE, stop=20), spot))
    talk = zip(own[::2][:LESSONS], (pick(house.rng, strangers)[0] for _ in range(LESSONS)), strict=False)
    (after,) = taught(engine, [before], heard(u for pair in talk for u in pair))
    voices = [before, dataclasses.replace(after, name="after")]
    others = heard(u[-1] for u in strangers)
    for row, flags in (
        ("owners missed", ~engine.each_alone(voices, heard(own[1::2][:10]))),
        ("strangers in", engine.each_alone(voices, others)),
    ):
        for when, column in zip(("before", "after"), flags.T, strict=True):
            yield from ((f"Learning on another day: {row} {when}", flag) for flag in column)
    if number % 3 == 0:
        likeliest = strangers[np.argmax([engine.verify([before], other).scores.get(name, -99) for other in others])]
        (besieged,) = taught(engine, [before], heard(np.resize(np.array(likeliest), 60)))
        yield "Learning: the likeliest stranger teaches a voice, in 60 utterances", bool(besieged.learned)
