"""The store's voices, kept current while a program runs."""

import logging

from edgesv import Model, Store, VoiceError, Voiceprint

logger = logging.getLogger("edgesv")


class VoiceWatcher:
    def __init__(self, store: Store, model: Model) -> None:
        self._store, self._model = store, model
        self._revision = store.revision()
        self.voices = self._load()
        if not self.voices:
            logger.warning("no voices in %s, so no one is accepted until you run: edgesv enroll NAME", store.path)

    def refresh(self) -> bool:
        """Whether `voices` was reloaded. A store that can no longer be read has no voices."""
        try:
            if (revision := self._store.revision()) == self._revision:
                return False
            self._revision, self.voices = revision, self._load()
        except VoiceError as error:
            if self._revision is None:
                return False
            logger.warning("%s", error)
            self._revision, self.voices = None, []
        return True

    def _load(self) -> list[Voiceprint]:
        voices = (voice.without_audio() for voice in self._store.each_voice(self._model))
        return sorted(voices, key=lambda voice: voice.name)
