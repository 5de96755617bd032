"""The store's voices, kept current while a program runs."""

import logging

from edgesv import EdgeSVError, Model, ModelError, Store, VoiceError, Voiceprint
from edgesv.voices.building import fit_to_model

logger = logging.getLogger("edgesv")


class VoiceWatcher:
    def __init__(self, store: Store, model: Model) -> None:
        self.store, self._given_model = store, model
        self._revision, self.model = store.revision(), store.model_for(model)
        self._fitted = {voice.digest: voice.without_audio() for voice in store.each_voice(self.model)}
        self.voices = sorted(self._fitted.values(), key=lambda voice: voice.name)
        if not self.voices:
            logger.warning("no voices in %s, so no one is accepted until you run: edgesv enroll NAME", store.path)

    def refresh(self) -> bool:
        """Whether `voices` was reloaded. A store that cannot be read, or whose network cannot load, has no voices."""
        try:
            if (revision := self.store.revision()) == self._revision:
                return False
            self._revision = revision
            self.voices = self._reload()
        except ModelError as error:
            logger.warning("%s", error)
            self.voices = []
        except VoiceError as error:
            if self._revision is None:
                return False
            logger.warning("%s", error)
            self._revision, self.voices = None, []
        return True

    def _reload(self) -> list[Voiceprint]:
        """Saves nothing: two programs with different models would rebuild each other's voices for ever."""
        model = self.store.model_for(self._given_model)
        known, self._fitted, self.model = self._fitted if model is self.model else {}, {}, model
        for voice in self.store.each_voice():
            try:
                fitted = known.get(voice.digest) or fit_to_model(voice, model).without_audio()
            except EdgeSVError as error:
                logger.warning("%s", error)
            else:
                self._fitted[voice.digest] = fitted
        return sorted(self._fitted.values(), key=lambda voice: voice.name)
