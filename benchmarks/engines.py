"""What the scorecard compares: edgesv, and the plain peer. Each is small enough to send to a worker."""

import hashlib
import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

import edgesv
from edgesv.arrays import unit_rows
from edgesv.decide.judge import Judge
from edgesv.decide.recording import split_for, talk_of
from edgesv.frontend.segments import hear_speech
from edgesv.frontend.spans import audio_of, spans_of
from edgesv.model import policy
from edgesv.model.loading import ModelSpec
from edgesv.scoring.embedder import SpeakerNetwork
from edgesv.training.calibration.homes import Place
from edgesv.training.calibration.levels import HOUSEHOLDS, households_facing
from edgesv.voices.bank import VoiceBank
from edgesv.voices.building import trial_voice
from edgesv_host.wyoming.choices import GATE_RATE

RATE = 16000
CACHE = Path(__file__).parent.parent / "build" / "scorecard"


def key_of(samples, *facts):
    return hashlib.sha256(repr(facts).encode() + np.ascontiguousarray(samples).tobytes()).hexdigest()[:32]


@cache
def remember_embeddings(folder):
    """From now on this process asks no network twice about the same audio, in this run or a later one."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    store = sqlite3.connect(folder / "embeddings.sqlite", timeout=60, isolation_level=None, check_same_thread=False)
    store.executescript(
        "pragma journal_mode=wal; pragma synchronous=off; create table if not exists t (k primary key, v)"
    )
    embed, digest = SpeakerNetwork.embed, cache(lambda path: hashlib.sha256(path.read_bytes()).hexdigest())

    def remembered(network, samples, *arguments):
        key = key_of(samples, digest(network.path), arguments)
        if row := store.execute("select v from t where k = ?", [key]).fetchone():
            return np.frombuffer(row[0], np.float32)
        embedding = embed(network, samples, *arguments)
        store.execute("insert or replace into t values (?, ?)", [key, embedding.tobytes()])
        return embedding

    SpeakerNetwork.embed = remembered


@dataclass(frozen=True)
class Ours:
    spec: ModelSpec
    cache: Path

    @property
    def model(self):
        remember_embeddings(self.cache)
        return self.spec.load()

    def enroll(self, name, clips, **options):
        """As a user would. None if it is refused or doubted."""
        with suppress(edgesv.EnrollmentError):
            return edgesv.enroll(name, clips, model=self.model, **options)

    def voice(self, name, samples):
        """Without enrollment's checks, so that its statistics do not depend on any rule, and can be kept."""
        model = self.model
        path = self.cache / f"{key_of(samples, name, model.id, model.confirmer and model.confirmer.key)}.voice"
        if not path.exists():
            with (draft := path.with_suffix(f".{id(samples)}")).open("wb") as file:
                trial_voice(name, samples, model).write(file)
            draft.replace(path)
        return edgesv.Voiceprint.read(path)

    def verify(self, voices, samples, rate=GATE_RATE):
        return edgesv.verify(voices, samples, model=self.model, false_accept_rate=rate)

    def passed(self, voices, samples, rate=GATE_RATE):
        """Whom the proxy names."""
        return self.verify(voices, samples, rate).passed

    def each_alone(self, voices, tests):
        """(tests, voices): as `passed` with one voice enrolled, but hearing each test only once."""
        bank, flags = VoiceBank(self.model, voices), np.zeros((len(tests), len(voices)), bool)
        judges = [Judge(bank.model.deciding_calibration, [voice], GATE_RATE) for voice in range(len(voices))]
        for row, samples in zip(flags, tests, strict=True):
            if talk := talk_of(bank, samples):
                row[:] = [judge(talk.speech(split_for(judge, talk).own).scores).passes for judge in judges]
        return flags


@dataclass(frozen=True)
class Peer(Ours):
    """The network's cosine on trimmed speech, less half the other voices' mean. A voice is (name, embedding)."""

    strangers: dict = field(default_factory=dict)  # by household size: the best scores of strangers

    def fitted(self, scores):
        return replace(self, strangers={size: [s for count, s in scores if count == size] for size in HOUSEHOLDS})

    def embed(self, samples):
        model = self.model
        numbers = hear_speech(model.frontend, model.frontend_parameters, samples).numbers
        if len(numbers) >= policy.LEAST_SECONDS * 100:
            trimmed = np.concatenate(audio_of(samples, spans_of(numbers, policy.MARGIN_SECONDS), RATE))
            return unit_rows(model.embed(trimmed, policy.PIECE_SECONDS).sum(axis=0))

    def voice(self, name, samples):
        return None if (embedding := self.embed(samples)) is None else (name, embedding)

    def enroll(self, name, clips):
        return self.voice(name, np.concatenate(clips))

    @staticmethod
    def best(cosines):
        return cosines.max() - 0.5 * (cosines.sum() - cosines.max()) / max(1, len(cosines) - 1)

    def threshold(self, voices, rate):
        return np.quantile(self.strangers[max(size for size in HOUSEHOLDS if size <= voices)], 1 - rate)

    def passed(self, voices, samples, rate=GATE_RATE):
        if voices and (heard := self.embed(samples)) is not None:
            cosines = np.array([embedding @ heard for _, embedding in voices])
            return voices[cosines.argmax()][0] if self.best(cosines) >= self.threshold(len(voices), rate) else None

    def each_alone(self, voices, tests):
        heard = np.array([0 * voices[0][1] if (found := self.embed(test)) is None else found for test in tests])
        return heard @ np.array([embedding for _, embedding in voices]).T >= self.threshold(1, GATE_RATE)


def peer_strangers(peer, home, augmenter):
    """(household size, best score) in one of the homes that our levels are fitted on, for the same kind of stranger."""
    voices = [voice for name, samples in home.enrollments(augmenter) if (voice := peer.voice(name, samples))]
    rng, scores, names = np.random.default_rng(home.seed), [], [name for name, _ in voices]
    for clip in home.tests(augmenter, (Place.SAME,)):
        if (heard := peer.embed(clip.samples)) is not None:
            cosines = np.array([embedding @ heard for _, embedding in voices])
            likely = {(name, clip.speaker) for name in names if home.are_alike(name, clip.speaker)}
            homes = households_facing(rng, names, clip.speaker, likely)
            scores += [(len(members), float(peer.best(cosines[members]))) for members in homes]
    return scores
