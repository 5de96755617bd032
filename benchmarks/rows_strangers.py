"""The scorecard's rows about strangers and noises. Both sides are same-mic's, unless a row says otherwise."""

import numpy as np

from channel_effects import FAMILIAR, UNSEEN
from edgesv.audio.files import read_audio
from edgesv.cli import demo
from edgesv.corpus.acoustics import add_noise, convolve, rms
from edgesv.corpus.scenes import excerpt
from edgesv.decide.recording import speech_of
from edgesv.decide.stream import Decider, events_of
from edgesv.voices.bank import VoiceBank
from edgesv_host.wyoming.choices import GATE_RATE, IDENTIFY_RATE
from engines import RATE, Peer
from rows_family import accepts, corpus_of, recordings
from talker_scenes import read_people

CHANNELS = {"As recorded": lambda samples: samples} | FAMILIAR | UNSEEN
CHANNEL_SPEAKERS = 12  # of each sex
COUPLES = 6  # that a stranger's test meets
NOISE_SECONDS, MOST_NOISE_SECONDS, LIKELIEST = 3, 60, 2


def sittings(data, sex, most=None):
    corpus = corpus_of(data / "speech" / "same-mic")
    paths = {name: own[0].path for name, own in corpus.by_speaker().items() if corpus.sex[name] == sex}
    return {name: read_audio(path, RATE) for name, path in list(paths.items())[:most]}


def tests_of(sittings, seconds=3):
    """Up to four for each speaker, from after the 20 s that enroll."""
    starts = {name: range(20 * RATE, len(own) - 3 * RATE + 1, 3 * RATE)[:4] for name, own in sittings.items()}
    return [(name, sittings[name][at : at + int(seconds * RATE)]) for name in sittings for at in starts[name]]


def both_errors(engine, row, voices, tests):
    """Each test meets each voice alone. One that could not enroll misses its owner."""
    enrolled = {name: voice for name, voice in voices.items() if voice}
    flags = engine.each_alone(list(enrolled.values()), [samples for _, samples in tests])
    for (talker, _), passes in zip(tests, flags, strict=True):
        passes = dict(zip(enrolled, passes, strict=True))
        yield f"{row}: owners in", passes.get(talker, False)
        yield from ((f"{row}: strangers in", flag) for name, flag in passes.items() if name != talker)


def channels(engine, data, number):
    name, sex = list(CHANNELS)[number // 2], "fm"[number % 2]
    heard = {
        who: np.clip(CHANNELS[name](own), -1, 1).astype(np.float32)
        for who, own in sittings(data, sex, CHANNEL_SPEAKERS).items()
    }
    voices = {who: engine.voice(who, own[: 20 * RATE]) for who, own in heard.items()}
    yield from both_errors(engine, f"Channel, {name}", voices, tests_of(heard))


def tricks(engine, data, number):
    rng, own = np.random.default_rng(number), sittings(data, "fm"[number // 3], 16)
    tests = tests_of(own)
    if number % 3 == 0:
        start = next(start for start, _, talker, _ in demo.script() if talker == "another woman")
        sound = read_audio(demo.CONVERSATION, RATE, start, start + 1.1)

        def woken(samples):
            both = [sound * (rms(samples) / rms(sound)), np.zeros(rng.integers(3000, 6000), np.float32), samples]
            return add_noise(joined := np.concatenate(both), rng.standard_normal(len(joined), np.float32), 35)

        row, tests = (
            "After a spoken wake sound that the takes have too",
            [(who, woken(s[: 2 * RATE])) for who, s in tests],
        )
        voices = {who: engine.enroll(who, list(map(woken, np.split(s[: 20 * RATE], 5)))) for who, s in own.items()}
    elif number % 3 == 1:
        (music,) = recordings(data / "noise/test/music.opus")
        row, tests = (
            "Over music 10 dB lower",
            [(who, add_noise(s, excerpt(rng, music, len(s)), 10)) for who, s in tests],
        )
        voices = {who: engine.voice(who, s[: 20 * RATE]) for who, s in own.items()}
    else:
        (hall,) = recordings(data / "rooms/test/old-home-hallway-far.flac")
        row, tests = "Both sides from a far hall", [(who, convolve(s, hall)) for who, s in tests]
        voices = {who: engine.voice(who, convolve(s[: 20 * RATE], hall)) for who, s in own.items()}
    yield from both_errors(engine, row, voices, tests)


def brief(engine, data, number):
    own = sittings(data, "fm"[number])
    voices = {who: engine.voice(who, samples[: 20 * RATE]) for who, samples in own.items()}
    for seconds in (1, 2):
        yield from both_errors(engine, f"{seconds} s on one microphone", voices, tests_of(own, seconds))


def couples(engine, data, number):
    """A woman and a man are enrolled. Each test meets its talker's couple, and some others."""
    rng, own = np.random.default_rng(number), {sex: sittings(data, sex) for sex in "fm"}
    hall = recordings(data / "rooms/test/old-home-hallway-far.flac")[0] if number else np.ones(1)
    row = f"A couple on one microphone{', from a far hall' * number}"
    voices = {sex: [engine.voice(who, convolve(s[: 20 * RATE], hall)) for who, s in own[sex].items()] for sex in own}
    for sex, other in ("fm", "mf"):
        for talker, samples in tests_of(own[sex]):
            heard, place = convolve(samples, hall), list(own[sex]).index(talker)
            for step in [0, *rng.permutation(range(1, len(own[sex])))[:COUPLES]]:
                couple = voices[sex][place - step], voices[other][rng.integers(len(voices[other]))]
                passed = engine.passed(couple, heard)
                yield (f"{row}: strangers in", bool(passed)) if step else (f"{row}: owners in", passed == talker)


def talking_on(engine, data, number):
    """A stranger's whole sitting, of about 35 s, as a stream against one voice of their sex and against five."""
    own = sittings(data, "fm"[number])
    bank = VoiceBank(engine.model, [engine.voice(who, samples[: 20 * RATE]) for who, samples in own.items()])
    for stranger, samples in enumerate(own.values()):
        faced = np.roll(np.arange(len(bank)), -stranger)[1:].tolist()
        homes = [faced[at : at + size] for size in (1, 5) for at in range(0, len(faced) - size + 1, size)]
        streams = events_of(bank, [Decider(bank, GATE_RATE, home) for home in homes], samples)
        for home, events in zip(homes, streams, strict=True):
            row = f"A stranger who talks on gets in, against {'one voice' if len(home) == 1 else 'five'}"
            yield row, any(event.kind == "accept" for event in events)


def noises(engine, data, number):
    """Of 97 voices, the two that a stretch comes closest to face it, each alone. `--identify` has four at random."""
    rng, folder = np.random.default_rng(number), data / "noise" / ("events", "test")[number]
    people = [person for name in ("same-mic", "families", "dev") for person in read_people(data / "speech" / name)]
    voices, length = [engine.voice(person.name, person.enrollment) for person in people], NOISE_SECONDS * RATE
    stretches = [
        noise[at : at + length]
        for noise in recordings(folder)
        for at in range(0, min(len(noise), MOST_NOISE_SECONDS * RATE) - length + 1, RATE)
    ]
    if isinstance(engine, Peer):
        yield from (("Noise is named, as a gate", flag) for flag in engine.each_alone(voices, stretches).any(axis=1))
        return
    bank = VoiceBank(engine.model, voices)
    for samples in stretches:
        speech, family = speech_of(bank, samples), [voices[i] for i in rng.choice(len(voices), 4, replace=False)]
        ranked = np.argsort(np.subtract(speech.scores.llr, speech.scores.risk) - speech.scores.guard) if speech else []
        likeliest = [[voices[index]] for index in ranked[-LIKELIEST:]]
        yield "Noise is named, as a gate", any(engine.passed(alone, samples) for alone in likeliest)
        yield "Noise is accepted in a stream", any(accepts(engine, alone, samples) for alone in likeliest)
        yield "Noise is named by `--identify`", bool(speech and engine.passed(family, samples, IDENTIFY_RATE))
