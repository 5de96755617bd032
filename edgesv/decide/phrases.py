"""Who said a phrase. The caller vouches for the words."""

from collections.abc import Sequence

import numpy as np

from edgesv.arrays import Array
from edgesv.decide.judge import NO_SPEECH, NO_VOICES, Judge, explained
from edgesv.decide.recording import result_of
from edgesv.errors import ModelError, VoiceError
from edgesv.events import Result
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model.calibration import Calibration
from edgesv.model.loading import Model, one_blas_thread
from edgesv.voices.calibrator import Calibrator, Scores
from edgesv.voices.phrase_bank import PhraseBank
from edgesv.voices.phrases import fits, hear_take
from edgesv.voices.voiceprint import Voiceprint, checked_phrase


def phrase_calibration(model: Model) -> Calibration:
    calibration = model.confirmer.known.phrases if model.confirmer else model.bundle.calibrations.phrases
    if not calibration.fusion.weights:
        with_network, option = (" with that network", " --confirm NETWORK") if model.confirmer else ("", "")
        raise ModelError(
            f"{model.bundle.path}: this model has no calibration for phrases{with_network}, so their error rates are "
            f"unknown; run `edgesv calibrate DATA --phrases{option} --out BUNDLE` and use that bundle"
        )
    return calibration


class PhraseJudge:
    """Of `voices`, which are fitted to the model, those take part that have the phrase."""

    def __init__(self, model: Model, voices: Sequence[Voiceprint], text: str, false_accept_rate: float) -> None:
        text, calibration = checked_phrase(text), phrase_calibration(model)
        phrases = {voice.name: voice.phrases[text] for voice in voices if text in voice.phrases}
        if voices and not phrases:
            known = ", ".join(sorted({repr(other) for voice in voices for other in voice.phrases})) or "none"
            raise VoiceError(
                f"no voice has the phrase '{text}' (they have {known}); enroll it with --phrase or phrase="
            )
        if unfit := [name for name, phrase in phrases.items() if not fits(phrase, model)]:
            raise VoiceError(f"'{unfit[0]}' enrolled '{text}' for another model or network, and kept no audio of it")
        self._model, self._names, self._bank = model, list(phrases), PhraseBank(model, list(phrases.values()))
        self._calibrators = [Calibrator(calibration, [measures], model.meter) for measures in self._bank.measures]
        self._judge = Judge(calibration, range(len(phrases)), false_accept_rate, is_phrase=True)

    def judge(self, samples: Array, origin: float = 0.0) -> Result:
        """`samples` are at the model's rate, and the first is at the time `origin`."""
        with one_blas_thread():
            heard = hear_take(samples, self._model)
            if not self._names or not len(heard.frames):
                nothing = NO_SPEECH if self._names else NO_VOICES
                return Result(nothing.decision, None, {}, 0.0, nothing.reason)
            takes, windows = zip(*self._bank.score(heard), strict=True)
            each = [calibrator.scores(window)[0] for calibrator, window in zip(self._calibrators, windows, strict=True)]
        llr, risk, guard, seconds = np.array([one[:4] for one in each])[..., 0].T.tolist()
        scores = Scores(llr, risk, guard, seconds, [0] * len(llr), lambda voice, gap: each[voice].is_poor(0, gap))
        judgement = explained(self._judge(scores), scores)
        best = judgement.nearest or 0
        start, end = np.round(origin + (takes[best].numbers[[0, -1]] + (0, 1)) / FRAME_RATE, 3).tolist()
        return result_of(judgement, self._names, seconds[best], [(start, end)] * judgement.passes)
