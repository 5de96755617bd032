"""The scorecard's rows about what enrollment lets in, drops, asks about and refuses."""

import itertools

import numpy as np

import edgesv
from edgesv.audio.files import read_audio
from edgesv.corpus.acoustics import convolve, rms
from edgesv.corpus.readers import audio_files
from edgesv.corpus.scenes import excerpt, pick
from engines import RATE
from rows_family import House, audio, corpus_of, recordings
from talker_scenes import pairs, read_people

CASES = 40


def one_person(engine, data, number):
    rng = np.random.default_rng(number)
    for index, person in enumerate(read_people(data / "speech" / ("same-mic", "families", "dev")[number])):
        voice = engine.enroll(person.name, [House(data, rng, index).heard(person.enrollment)])
        yield "One person's enrollment in a room is refused or asked about", not voice


def another_day(engine, data, number):
    """20 s added to a reader's voice: as recorded, and in a house."""
    everyone, rng = corpus_of(data / "speech" / "dev").by_speaker().values(), np.random.default_rng(number)
    days = [found[:2] for own in everyone if len(found := [u for u in own if "enroll" in u.name]) > 1]
    for index, (first, second) in enumerate(days):
        if voice := engine.enroll("owner", [audio(first)]):
            more, error = House(data, rng, index).heard(audio(second)) if number else audio(second), None
            try:
                edgesv.enroll("owner", [more], model=engine.model, add_to=voice)
            except edgesv.EnrollmentError as raised:
                error = raised
            yield "One person's other day is asked about", isinstance(error, edgesv.DoubtfulVoiceError)
            yield "One person's other day is refused", bool(error) and not isinstance(error, edgesv.DoubtfulVoiceError)


def two_people(engine, data, number):
    """Of one sex, on one microphone."""
    rng = np.random.default_rng(number)
    cases = list(pairs(np.random.default_rng(0), read_people(data / "speech" / "same-mic"), CASES))
    for owner, other in cases[number::2]:
        both = engine.enroll("both", [person.enrollment[: 10 * RATE] for person in (owner, other)])
        passing = both and all(engine.passed([both], person.talk[: 3 * RATE]) for person in (owner, other))
        yield "Two people's files enroll as one, and both pass", bool(passing)
        if not (voice := engine.enroll("owner", [owner.enrollment])):
            continue
        for seconds in (20, 5):
            added = engine.enroll("owner", [other.enrollment[: seconds * RATE]], add_to=voice)
            yield f"A stranger's {seconds} s are added without a question", bool(added)
        turns = [owner.talk[: 4 * RATE], np.zeros(RATE // 4, np.float32), other.talk[: 3 * RATE]]
        added = engine.enroll("owner", [mixed := np.concatenate(turns[:: rng.choice((1, -1))])], add_to=voice)
        yield "A two-talker addition is saved whole", bool(added) and len(added.clips[-1]) > len(mixed) - 1.5 * RATE


def television(engine, data, number):
    """The owner enrolls in four turns of 5 s. A stranger of that sex talks throughout, 10 dB lower."""
    rng, row, pause = np.random.default_rng(number), "Enrolled over a television", (2, 3)[number]
    for owner, talker in pairs(rng, read_people(data / "speech" / "same-mic"), CASES // 2):
        room = pick(rng, recordings(data / "rooms" / "test")) if number else np.ones(1)
        talk = np.concatenate([np.pad(part, (0, pause * RATE)) for part in np.array_split(owner.enrollment, 4)])
        programme = convolve(np.resize(talker.enrollment, len(talk)), room)
        voice = engine.enroll("owner", [(talk + programme * (rms(owner.enrollment) / rms(programme) * 10**-0.5)) / 2])
        yield f"{row}: refused or asked about", not voice
        for part in (slice(at * RATE, (at + 3) * RATE) for at in (0, 3, 6) if voice):
            yield f"{row}: it is accepted later", bool(engine.passed([voice], convolve(talker.talk[part], room)))
            yield f"{row}: the owner is accepted later", bool(engine.passed([voice], owner.talk[part]))


def other_sounds(engine, data, number):
    """Each recording whole, and five excerpts of 10 to 30 s. An event is repeated to fill 20 s."""
    rng, folder = np.random.default_rng(0), ("test", "events")[number]
    for sound in (read_audio(path, RATE) for path in audio_files(data / "noise" / folder)):
        excerpts = (excerpt(rng, sound, seconds * RATE) for seconds in (10, 15, 20, 25, 30))
        for samples in [np.tile(sound, 4)] if number else itertools.chain([sound], excerpts):
            yield "Noise enrolls", bool(engine.enroll("noise", [samples]))
