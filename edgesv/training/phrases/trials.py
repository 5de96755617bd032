"""Every take of a simulated home against every member's phrase, as plain data."""

import contextlib

from edgesv.audio.keeping import to_clip
from edgesv.audio.samples import Intake
from edgesv.corpus.scenes import Augmenter
from edgesv.errors import EnrollmentError
from edgesv.model import policy
from edgesv.model.calibration import Calibration
from edgesv.model.loading import ModelSpec
from edgesv.training.calibration.homes import Place
from edgesv.training.calibration.trials import Trial
from edgesv.training.phrases.homes import PhraseHome
from edgesv.voices.calibrator import Calibrator
from edgesv.voices.phrase_bank import PhraseBank
from edgesv.voices.phrases import build_phrase, hear_take
from edgesv.voices.voiceprint import AUDIO_RATE


def visit(spec: ModelSpec, home: PhraseHome, augmenter: Augmenter) -> list[Trial]:
    model, phrases, members = spec.load(), [], list(home.speech(augmenter))
    for member in members:
        clips = [to_clip(Intake(model.sample_rate, AUDIO_RATE).convert(take)) for take in member.takes]
        with contextlib.suppress(EnrollmentError):
            phrases.append(build_phrase(member.speaker, clips, model))
    bank, trials = PhraseBank(model, phrases), []
    for member in members:
        for heard in (hear_take(samples, model) for samples in member.tests):
            scored = zip(phrases, bank.measures, bank.score(heard), strict=True) if len(heard.frames) else ()
            for phrase, measures, (_, window) in scored:
                matching = Calibrator(Calibration(), [measures], model.meter).matching(window)[0, 0]
                raw = window.scores.ravel(), window.seconds[0], window.noise_rises[0], matching, measures
                who = (phrase.name, member.speaker), home.alike or None
                trials.append(Trial(*raw, *who, Place.SAME, True))
    return [trial for trial in trials if trial.seconds >= policy.LEAST_PHRASE_SECONDS]


def without_network(trial: Trial) -> Trial:
    voice = {name: value for name, value in trial.voice.items() if not name.startswith("confirm.")}
    return trial._replace(scores=trial.scores[:-2], voice=voice)
