"""Learning from use: a thread that reviews utterances, and writes what they teach to the store."""

import copy
import dataclasses
import importlib
import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self

from edgesv.arrays import Array
from edgesv.audio.clips import Clip, stream_clip
from edgesv.audio.keeping import to_clip
from edgesv.audio.recent import RecentAudio
from edgesv.decide.teaching import Teacher
from edgesv.errors import EdgeSVError, ModelError
from edgesv.model.loading import Model, one_blas_thread, or_default
from edgesv.voices.building import fit_to_model
from edgesv.voices.lessons import can_learn
from edgesv.voices.store import Store
from edgesv.voices.voiceprint import AUDIO_RATE, Voiceprint, successor

LESSON_SECONDS = 8.0
WRITE_SECONDS = 60.0
LOCK_SECONDS = 3.0  # lessons can wait for the next write, and a program that is stopping cannot
MOST_WAITING = 32
logger = logging.getLogger("edgesv")


class _Overtaken(Exception):
    """Someone else changed the voice, and their change stands."""


class Learner:
    """Extends the voices of `store` with what it hears. Use it in a `with` block, or `close` it.

    `on_saved` is called, on the learner's thread, after it has changed the store.
    """

    def __init__(
        self, store: Store, *, model: Model | None = None, on_saved: Callable[[], object] | None = None
    ) -> None:
        self._store, self._model, self.on_saved = copy.copy(store), or_default(model), on_saved
        self._store.lock_seconds = LOCK_SECONDS
        if not can_learn(self._model):
            raise ModelError("this model cannot learn, because not all of its scorers are linear")
        # An import holds the interpreter, so it must not happen beside a running stream.
        if any(
            s.settings.scorer["kind"] == "linear_svm" and not s.scorer.settings.least_squares
            for s in self._model.systems
        ):
            importlib.import_module("sklearn.svm")
        self._teacher = Teacher(store.model_for(self._model))
        self._revision: object = None
        # For each name, the state of its file, and the teacher's voice that the file stands for.
        self._stored: dict[str, tuple[object, Voiceprint]] = {}
        self._next_write, self._closed = -math.inf, False
        self._waiting: queue.Queue[tuple[Array, str | None, float] | None] = queue.Queue()
        self._thread = threading.Thread(target=self._run, name="edgesv learner", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def hear(self, audio: Clip, sample_rate: int = 16000, *, speaker: str | None, channel: int | None = None) -> None:
        """One utterance, and who was accepted on it. Pass the refused ones too: they expose a stranger's luck.

        It returns at once. Only the last LESSON_SECONDS count, and nothing does while it is far behind, or closed.
        """
        recent = RecentAudio(AUDIO_RATE, LESSON_SECONDS)
        for samples in stream_clip(audio, sample_rate, AUDIO_RATE, self._model.least_sample_rate, channel):
            recent.add(samples)
        if not self._closed and self._waiting.qsize() < MOST_WAITING:
            self._waiting.put((to_clip(recent.last(LESSON_SECONDS)), speaker, time.time()))

    def wait(self) -> None:
        """Until all that it has heard is reviewed. For recordings, which come faster than anyone talks."""
        self._waiting.join()

    def close(self) -> None:
        """Review what is waiting, and save."""
        if not self._closed:
            self._closed = True
            self._waiting.put(None)
        self._thread.join()

    def _run(self) -> None:
        while True:
            with suppress(queue.Empty):
                heard = self._waiting.get(
                    timeout=max(0, self._next_write - time.monotonic()) if self._unsaved else None
                )
                if heard is None:
                    break
                with _logged(), one_blas_thread():
                    self._reload()
                    self._teacher.hear(*heard)
                self._waiting.task_done()
            if time.monotonic() >= self._next_write:
                self._save()
        self._save()
        self._waiting.task_done()

    @property
    def _unsaved(self) -> list[Voiceprint]:
        return [voice for name, voice in self._teacher.voices.items() if voice is not self._stored[name][1]]

    def _reload(self) -> None:
        if (revision := self._store.revision()) == self._revision:
            return
        if (model := self._store.model_for(self._model)) is not self._teacher.model:
            self._teacher, self._stored = Teacher(model), {}
        stored, voices, bases = {}, [], [base for _, base in self._stored.values()]
        # Whoever listens reports the voices that cannot be used.
        for voice in self._store.each_voice(on_error=lambda error: None):
            if (base := successor(voice, bases)) and self._stored[base.name][0] == _state(voice):
                taught = self._teacher.voices[base.name]
                if base.name != voice.name:
                    renamed = {one: dataclasses.replace(one, name=voice.name) for one in (base, taught)}
                    base, taught = renamed[base], renamed[taught]
            else:
                try:
                    base = taught = dataclasses.replace(fit_to_model(voice, model), clips=())
                except EdgeSVError:
                    continue
            voices.append(taught)
            stored[voice.name] = _state(voice), base
        if stored != self._stored:
            self._stored = stored
            self._teacher.set_voices(voices)
        self._revision = revision

    def _save(self) -> None:
        if not self._unsaved:
            return
        self._next_write, saved = time.monotonic() + WRITE_SECONDS, False
        with _logged():
            self._reload()
        for voice in self._unsaved:
            with _logged(), suppress(_Overtaken):
                self._write(voice)
                saved = True
        if saved and self.on_saved:
            with _logged():
                self.on_saved()

    def _write(self, taught: Voiceprint) -> None:
        def change(voice: Voiceprint) -> Voiceprint:
            if _state(voice) != self._stored[taught.name][0]:
                raise _Overtaken
            return dataclasses.replace(voice, learned=(taught if voice.clips else taught.without_audio()).learned)

        self._stored[taught.name] = _state(self._store.update(taught.name, change)), taught


def _state(voice: Voiceprint) -> object:
    """Any change but of its name voids the lessons that are not saved yet."""
    return dataclasses.replace(voice, name="").digest, voice.unlearned_at


@contextmanager
def _logged() -> Iterator[None]:
    """Learning is an extra: its failure must not end the listening, nor later learning."""
    try:
        yield
    except EdgeSVError as error:
        logger.warning("could not learn: %s", error)
    except Exception:
        logger.exception("could not learn")
