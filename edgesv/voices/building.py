"""From enrollment audio to the arrays that a model scores with. Always in NumPy, so the backend leaves no mark."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from edgesv.arrays import Array, Arrays, prefixed
from edgesv.audio.keeping import to_clip
from edgesv.audio.samples import Intake
from edgesv.errors import EnrollmentError, VoiceError
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model.loading import Model, one_blas_thread
from edgesv.model.migration import format_1_measures, is_retired
from edgesv.voices.confirming import embed_voice, embedding_of
from edgesv.voices.hearing import Hearing, clip_samples, hear
from edgesv.voices.measures import condition_measures, consistency, echo
from edgesv.voices.phrases import fit_phrase
from edgesv.voices.pieces import enroll_system
from edgesv.voices.sound import signal_to_noise
from edgesv.voices.voiceprint import AUDIO_RATE, NETWORK_PREFIX, Voiceprint

# The sums of an average piece of the voice's speech, as VoiceBank.accumulate makes them. Other voices score it.
TYPICAL_SPEECH = "typical_speech"
SIGNAL_TO_NOISE = "signal_to_noise"
_fitted: WeakKeyDictionary[Model, WeakKeyDictionary[Voiceprint, Voiceprint]] = WeakKeyDictionary()


def build_voice(name: str, clips: Sequence[Array], model: Model) -> Voiceprint:
    """Makes no checks of quality; edgesv.api.enrollment does."""
    with one_blas_thread():
        return dataclasses.replace(_from_hearing(name, hear(clips, model)), clips=tuple(clips))


def graded_voice(name: str, hearing: Hearing) -> Voiceprint:
    """As `build_voice`, with one more measure, which only its grade needs."""
    voice, spoken = _from_hearing(name, hearing), hearing.spoken()
    ratios = [signal_to_noise(clip, speech.numbers) for clip, speech in zip(spoken.clips, spoken.speech, strict=True)]
    # A noisy recording that was added to a clean one does no harm, so the cleaner part counts.
    ratio = np.percentile(np.repeat(ratios, [len(speech.frames) for speech in spoken.speech]), 70)
    return dataclasses.replace(voice, measures=voice.measures | {SIGNAL_TO_NOISE: float(ratio)})


def rebuilt(voice: Voiceprint, clips: Sequence[Array], model: Model) -> Voiceprint:
    """The same voice from these recordings. Whatever is not made from them stays as it was."""
    with one_blas_thread():
        new = graded_voice(voice.name, hear(clips, model))
    made = {field: getattr(new, field) for field in ("model_id", "speech_seconds", "arrays", "measures")}
    return dataclasses.replace(voice, clips=tuple(clips), **made)


def _from_hearing(name: str, hearing: Hearing) -> Voiceprint:
    model = hearing.model
    if sum(len(speech.frames) for speech in hearing.speech) < FRAME_RATE / 2:
        raise EnrollmentError(f"the audio for '{name}' holds next to no speech")
    conditions, halves = model.meter.accumulate(hearing.frames), hearing.halves
    measures = condition_measures(model, conditions)
    measures["echo"] = max(echo(model, clip_samples(clip, model)) for clip in hearing.spoken().clips)
    arrays: Arrays = {}
    for system, own in zip(model.systems, halves, strict=True):
        arrays |= prefixed(system.name, enroll_system(model, system, own))
        if model.bundle.architecture.enrollment.self_test and not system.scorer.sums_per_voice:
            measures[f"{system.name}.consistency"] = consistency(model, system, own)
    if not any(system.scorer.sums_per_voice for system in model.systems):
        sums = np.concatenate([*(own.sum(axis=0) for own in halves), conditions])
        arrays[TYPICAL_SPEECH] = sums * (2 / len(halves[0]))
    voice = Voiceprint(name, model.id, hearing.talking_seconds, arrays, tuple(hearing.clips), measures)
    return _with_embedding(voice, hearing)


def trial_voice(name: str, samples: Array, model: Model) -> Voiceprint:
    """For calibration and evaluation: from one recording at the model's rate, unchecked and without its audio."""
    clip = to_clip(Intake(model.sample_rate, AUDIO_RATE).convert(samples))
    return build_voice(name, [clip], model).without_audio()


def _with_embedding(voice: Voiceprint, hearing: Hearing) -> Voiceprint:
    if not (confirmer := hearing.model.confirmer):
        return voice
    arrays, measures = embed_voice(hearing, confirmer)
    return dataclasses.replace(voice, arrays=voice.arrays | arrays, measures=voice.measures | measures)


def _from_format_1(voice: Voiceprint, model: Model) -> Voiceprint:
    """Its measures were bare arrays, in an order that only its model knows."""
    arrays, measures = {}, dict(voice.measures)
    for key, array in voice.arrays.items():
        if key == "measures":
            measures |= dict(zip(format_1_measures(model.bundle.architecture), array.tolist(), strict=False))
        elif key.startswith("confirm.") and key.endswith(".measures"):
            measures[key.replace(".measures", ".consistency")] = float(array[0])
        else:
            arrays[key] = array
    return dataclasses.replace(voice, arrays=arrays, measures=measures)


def fit_to_model(voice: Voiceprint, model: Model) -> Voiceprint:
    """The voice itself if it has all that this model needs, and otherwise one completed or rebuilt from its audio."""
    fitted = _fitted.setdefault(model, WeakKeyDictionary())
    if voice not in fitted and (changed := _fit_with_parts(voice, model)) is not voice:
        fitted[voice] = changed
    return fitted.get(voice, voice)


def _fit_with_parts(voice: Voiceprint, model: Model) -> Voiceprint:
    fitted = _fit(voice, model)
    if model.confirmer and voice.network.startswith(NETWORK_PREFIX):
        fitted = dataclasses.replace(fitted, network=model.confirmer.source)
    phrases = {text: fit_phrase(phrase, model) for text, phrase in voice.phrases.items()}
    learned = []
    for lesson in voice.learned:
        with suppress(EnrollmentError):  # this model finds next to no speech in it
            learned.append(lesson._replace(voice=_fit(lesson.voice, model)) if lesson.voice.clips else lesson)
    if fitted is voice and phrases == voice.phrases and tuple(learned) == voice.learned:
        return voice
    return dataclasses.replace(fitted, phrases=phrases, learned=tuple(learned))


def _fit(voice: Voiceprint, model: Model) -> Voiceprint:
    own = voice.model_id == model.id
    if own and "measures" in voice.arrays:
        voice = _from_format_1(voice, model)
    embedded = not model.confirmer or embedding_of(voice, model.confirmer) is not None
    if not voice.clips:
        if own and embedded:
            return voice
        made, other_way = "for another model", "use that one, by --model or model="
        if own:
            made = "without the confirming network that is in use"
            other_way = "judge all the voices without it, by --no-confirm or confirm=False"
        advice = f"enroll again with --replace, or {other_way}"
        raise VoiceError(f"'{voice.name}' was enrolled {made} and kept no audio; {advice}")
    wanted = model.calibration.voice_measures | model.deciding_calibration.voice_measures
    if not own or any(
        not is_retired(name) and not name.startswith("confirm.") for name in wanted - set(voice.measures)
    ):
        return rebuilt(voice, voice.clips, model)
    if model.confirmer and "confirm.speed_copies" in wanted:
        embedded = f"{model.confirmer.key}.speed_copies" in voice.measures
    return voice if embedded else _with_embedding(voice, hear(voice.clips, model))
