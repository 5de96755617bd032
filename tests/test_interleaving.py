"""Seeded interleavings of all that touches a voice. $EDGESV_INTERLEAVINGS says how many."""

import asyncio
import dataclasses
import itertools
import os
import random
import signal
import uuid
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import edgesv
from edgesv.api import learner as learner_module
from edgesv.api.extending import save_addition
from edgesv.audio.keeping import to_clip
from edgesv_host.watching import VoiceWatcher
from edgesv_host.wyoming.choices import Choices
from edgesv_host.wyoming.link import Address
from edgesv_host.wyoming.proxy import Proxy
from support import RATE, enrollment, pcm, turns
from wyoming_support import ask, recognizer

NAMES = "ana", "ben", "cara"
STEPS = 10


@dataclasses.dataclass(eq=False)
class Person:
    voice: edgesv.Voiceprint
    extended: edgesv.Voiceprint
    command: np.ndarray
    marks: list  # bytes that show any of their audio in a file


@pytest.fixture(scope="module")
def people():
    found = []
    for speech, more in ((enrollment(), np.concatenate(turns("ana"))), (np.concatenate(turns("a man")),) * 2):
        voice, command = edgesv.enroll("x", [speech[: 12 * RATE]]), pcm(more[: 3 * RATE]) / np.float32(32768)
        extended = edgesv.enroll("x", [more[-2 * RATE :]], add_to=voice, force=True)
        clips = *extended.clips, to_clip(command)
        found.append(Person(voice, extended, command, [clip[clip.argmax() :][:40].tobytes() for clip in clips]))
    return found


def test_the_marks_show_every_kind_of_audio(people):
    store, person = edgesv.Store(), people[0]
    store.save(person.extended)
    with edgesv.Learner(store) as learner:
        learner.hear(person.command, speaker="x")
    assert all(mark in next(store.path.glob("*.voice")).read_bytes() for mark in person.marks)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """OpenBLAS can hang if one thread forks while another uses or resizes its pool."""
    with threadpool_limits(1):
        yield


class Home:
    def __init__(self, seed, people, model):
        self.random, self.people, self.model, self.store = random.Random(seed), people, model, edgesv.Store()
        self.owners, self.talkers = {}, []  # the person of each identity, and of each request
        self.forgotten = {}  # for each such person, how many requests had begun by then

    def names(self):
        return {voice.name: self.owners[voice.identity] for voice in self.store.voices()}

    def change(self):
        """One of the store's, in this process, or in one that may be killed at any of its steps."""
        names, choose = self.names(), self.random.choice
        absent = [person for person in self.people if person not in names.values()]
        free = [name for name in NAMES if name not in names]
        kind = choose(["enroll"] * 3 * len(absent) + ["add", "rename", "forget", "unlearn"] * bool(names))
        name = choose(free if kind == "enroll" else sorted(names))
        if kind == "enroll":
            self.owners[identity := uuid.uuid4().hex] = person = choose(absent)
            self.forgotten.pop(person, None)
            action = partial(self.store.save, dataclasses.replace(person.voice, name=name, identity=identity))
        elif kind == "add":
            earlier = self.store.load(name)
            extended = dataclasses.replace(names[name].extended, identity=earlier.identity)
            action = partial(save_addition, self.store, earlier, extended, self.model)
        else:
            action = {
                "rename": partial(self.store.rename, name, choose(free)),
                "forget": partial(self.store.forget, name),
                "unlearn": partial(self.store.update, name, edgesv.Voiceprint.without_learning),
            }[kind]
        killed(action, self.random.randrange(6)) if self.random.random() < 0.35 else action()
        if kind == "forget" and name not in self.store:
            self.forgotten[names[name]] = len(self.talkers)
        assert len(after := self.names()) == len(set(after.values())), "one person has two names"
        assert set(names.values()) - set(after.values()) <= set(self.forgotten), "a voice was lost"

    def check(self, proxy):
        for person, requests in self.forgotten.items():
            shown = [int(entry.text) for entry in proxy.history.entries.values()]
            assert not any(number < requests and self.talkers[number] is person for number in shown)
            for file in self.store.path.iterdir():
                with suppress(FileNotFoundError):
                    assert not any(mark in file.read_bytes() for mark in person.marks), file.name


def killed(action, step):
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] in (0, signal.SIGKILL)
        return
    steps = itertools.count()
    os.fsync = lambda _: next(steps) == step and os.kill(os.getpid(), signal.SIGKILL)
    try:
        action()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("EDGESV_INTERLEAVINGS", 8))))
def test_no_forgotten_person_is_accepted_and_none_of_their_audio_is_left(seed, people, model, monkeypatch):
    home = Home(seed, people, model)
    monkeypatch.setattr(learner_module, "WRITE_SECONDS", home.random.choice([0, 0.1, 60]))

    def words(_audio):
        for _ in range(home.random.randrange(4)):
            home.change()
        return str(len(home.talkers) - 1)

    async def live(proxy):
        async with await Address("127.0.0.1").serve(partial(proxy.serve, proxy.upstream)) as server:
            for _ in range(STEPS):
                if home.random.random() < 0.4:
                    home.change()
                else:
                    home.talkers.append(person := home.random.choice(people))
                    before = {voice.identity for voice in home.store.voices() if home.owners[voice.identity] is person}
                    answer = await ask(server.sockets[0].getsockname()[1], person.command)
                    assert answer.type == "transcript"
                    throughout = [voice.name for voice in home.store.voices() if voice.identity in before]
                    assert [*answer.data.get("context", {}).values()] == throughout
                await proxy.refresh()  # as the page does before it answers
                home.check(proxy)

    with recognizer(words) as upstream, edgesv.Learner(home.store, model=model) as learner:
        watcher, choices = VoiceWatcher(home.store, model), Choices(home.store.path, learn=True)
        asyncio.run(live(proxy := Proxy(Address.parse(upstream.uri), model, watcher, choices, repr, learner=learner)))
    home.check(proxy)
