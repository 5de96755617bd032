"""Enrollment: gather a person's speech, check that it will make a good voiceprint, and build one."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgesv.api.enrollment_checks import check_extendable, check_recording, doubt_about_any, only_speech, refuse_for
from edgesv.api.enrollment_cleaning import main_voice, without_playback
from edgesv.api.phrase_enrollment import check_phrase, enroll_phrase, read_takes
from edgesv.api.recorder import MAX_AUDIO_SECONDS, MIN_SECONDS, Progress, too_long
from edgesv.arrays import Array
from edgesv.audio.clips import Clip, split_clips, stream_clip
from edgesv.audio.files import file_name
from edgesv.audio.keeping import gather_clip
from edgesv.errors import DoubtfulVoiceError, EnrollmentError, VoiceError
from edgesv.model import policy
from edgesv.model.loading import Model, one_blas_thread, or_default
from edgesv.voices.building import fit_to_model, graded_voice, rebuilt
from edgesv.voices.hearing import SAMPLE_SECONDS, Hearing, hear, sample_of, talking_seconds
from edgesv.voices.networks import for_voices
from edgesv.voices.quality import DROPPED_SECONDS, TARGET_SECONDS, assess
from edgesv.voices.voiceprint import AUDIO_RATE, Voiceprint, checked_name

logger = logging.getLogger("edgesv")


class Outcome(NamedTuple):
    voice: Voiceprint
    doubt: DoubtfulVoiceError | None
    notes: list[str]  # sentences on what was left out


def enroll(
    name: str,
    clips: Iterable[Clip] | Clip,
    sample_rate: int = 16000,
    *,
    model: Model | None = None,
    keep_audio: bool = True,
    add_to: Voiceprint | None = None,
    on_progress: Callable[[Progress], object] | None = None,
    channel: int | None = None,
    force: bool = False,
    phrase: str | None = None,
) -> Voiceprint:
    """Make a voiceprint from arrays at `sample_rate`, or files, that hold one person's speech.

    With `add_to`, the clips extend that voice. If they may be someone else's, or two people's, that needs `force`.
    With `phrase`, each clip is one take of those words. `on_progress` is called after each clip.
    """
    outcome = try_enrolling(name, clips, sample_rate, or_default(model), add_to, force, on_progress, channel, phrase)
    voice = outcome.voice if keep_audio else without_any_audio(outcome.voice, or_default(model))
    for note in outcome.notes:
        logger.warning("%s", note)
    if outcome.doubt:
        outcome.doubt.voice = voice
        raise outcome.doubt
    if phrase is None and (quality := assess(voice, for_voices(or_default(model), [voice]))).advice:
        logger.warning("About the enrollment of '%s': %s", voice.name, " ".join(quality.advice))
    return voice


def without_any_audio(voice: Voiceprint, model: Model) -> Voiceprint:
    """Made without its network, it could never gain that one's embedding again."""
    keeps_network = model.confirmer or model.follows_voices
    return replace(voice.without_audio(), network=voice.network if keeps_network else "")


def try_enrolling(
    name: str,
    clips: Iterable[Clip] | Clip,
    sample_rate: int,
    model: Model,
    add_to: Voiceprint | None = None,
    force: bool = False,
    on_progress: Callable[[Progress], object] | None = None,
    channel: int | None = None,
    phrase: str | None = None,
) -> Outcome:
    """`enroll`, for a caller that shows the doubt and the notes itself."""
    name, model, notes = checked_name(name), for_voices(model, [add_to] if add_to else []), list[str]()
    with one_blas_thread():
        if phrase is None:
            if add_to:
                check_extendable(add_to)
            room = MAX_AUDIO_SECONDS * AUDIO_RATE - sum(map(len, add_to.clips if add_to else ()))
            heard = _read_clips(split_clips(clips, sample_rate), sample_rate, channel, model, room, on_progress, notes)
            voice, doubt = _from_speech(name, heard, add_to, force, notes)
        else:
            text = check_phrase(phrase, model, add_to)
            takes = read_takes(clips, sample_rate, channel, model, lambda s: on_progress and on_progress(Progress(s)))
            voice, doubt = enroll_phrase(name, text, takes, model, add_to, force)
    if model.confirmer:
        voice = replace(fit_to_model(voice, model), network=model.confirmer.source)
    return Outcome(replace(voice, name=name), doubt, notes)


def _from_speech(
    name: str, heard: Hearing, add_to: Voiceprint | None, force: bool, notes: list[str]
) -> tuple[Voiceprint, DoubtfulVoiceError | None]:
    model = heard.model
    hearing, dropped, worry = _checked(heard, adding=bool(add_to))
    notes += _left_out(heard, hearing)
    if add_to and not (hearing := _unknown_to(add_to, hearing, notes)).clips:
        return fit_to_model(add_to, model), None
    doubt = DoubtfulVoiceError(worry) if worry and not force else None
    if add_to and not force and not doubt:
        doubt = doubt_about_any(add_to, hearing)
    voice = rebuilt(add_to, [*add_to.clips, *hearing.clips], model) if add_to else graded_voice(name, hearing)
    return replace(voice, measures=voice.measures | ({DROPPED_SECONDS: dropped} if dropped else {})), doubt


def _left_out(heard: Hearing, kept: Hearing) -> Iterator[str]:
    seconds = dict(zip(kept.labels, (speech.talking_seconds for speech in kept.speech), strict=True))
    for label, speech in zip(heard.labels, heard.speech, strict=True):
        if not len(speech.frames):
            yield f"{label} was left out: it holds no speech."
        elif len(heard.clips) > 1 and seconds.get(label, 0) < speech.talking_seconds / 2:
            yield f"{label} was left out, or most of it: it sounds like someone else, or not like speech."


def _unknown_to(voice: Voiceprint, hearing: Hearing, notes: list[str]) -> Hearing:
    """A repeat would make the voice's halves too alike, which reads as a poor channel and costs its owner a nat."""
    new = [at for at, clip in enumerate(hearing.clips) if not voice.has_recording(clip)]
    if repeats := len(hearing.clips) - len(new):
        notes.append(f"'{voice.name}' already has {repeats} of these recordings; each is kept only once.")
    return hearing.only(new)


def without_recording(voice: Voiceprint, index: int, model: Model | None = None) -> Voiceprint:
    """The voice made again without `voice.clips[index]`."""
    return without_recordings(voice, [index], or_default(model))


def without_recordings(voice: Voiceprint, indices: Sequence[int], model: Model) -> Voiceprint:
    if not voice.clips:
        raise VoiceError(f"'{voice.name}' kept no audio, so it has no recording to remove")
    if not all(index in range(len(voice.clips)) for index in indices):
        raise VoiceError(f"'{voice.name}' has no such recording; it has {len(voice.clips)}")
    rest = [clip for index, clip in enumerate(voice.clips) if index not in indices]
    if not rest:
        raise VoiceError(f"that would leave '{voice.name}' no recording; forget the voice instead")
    if sum(talking_seconds(clip, model) for clip in rest) < MIN_SECONDS:
        raise VoiceError(
            f"that would leave '{voice.name}' under {MIN_SECONDS:g} s of speech; add more first, or forget the voice"
        )
    # A wrong recording may have vouched for what was learned.
    return rebuilt(voice.without_learning(), rest, model)


def _checked(heard: Hearing, adding: bool) -> tuple[Hearing, float, str | None]:
    """The main voice alone, the seconds of other sound that had passed for speech, and any cause to ask first."""
    needed, worry = policy.LEAST_PHRASE_SECONDS if adding else MIN_SECONDS, None
    model, hearing = heard.model, heard.spoken()
    for clip, label in zip(hearing.clips, hearing.labels, strict=True):
        check_recording(clip, label, wideband=model.least_sample_rate == AUDIO_RATE)
    if hearing.talking_seconds >= needed:
        hearing, worry = only_speech(hearing)
        # A command is too short to be sure of, and whoever adds it has heard it.
        refuse_for(None if adding else worry)
        hearing, second_voice = main_voice(without_playback(hearing, needed))
        worry = worry or second_voice
    dropped = max(0.0, round(heard.talking_seconds - hearing.talking_seconds, 1))
    if hearing.talking_seconds < needed:
        besides = f", besides {dropped} s of other voices or sounds," if dropped else ""
        raise EnrollmentError(
            f"too little speech: found {int(hearing.talking_seconds * 10) / 10} s{besides} and need {needed:g} s; "
            f"record about {TARGET_SECONDS:.0f} s of natural talking, near the microphone"
        )
    return hearing, dropped, worry


def _read_clips(
    sources: Iterable[Clip],
    sample_rate: int,
    channel: int | None,
    model: Model,
    room: int,
    on_progress: Callable[[Progress], object] | None,
    notes: list[str],
) -> Hearing:
    """The audio to keep. Of much audio that is a sample, so that all that is kept is checked."""
    labels, clips, seconds = [], [], 0.0
    for number, source in enumerate(sources, start=1):
        labels.append(file_name(source) or f"clip {number}")
        clips.append(_read_clip(source, sample_rate, channel, model, room))
        room -= len(clips[-1])
        if any(np.array_equal(clips[-1], earlier) for earlier in clips[:-1]):
            notes.append(f"{labels.pop()} is the same as an earlier recording, and is kept only once.")
            clips.pop()
            continue
        if on_progress:
            seconds += talking_seconds(clips[-1], model)
            on_progress(Progress(seconds))
    if (sample := sample_of(clips, model)) is not clips:
        notes.append(f"Of more than {SAMPLE_SECONDS} s of audio, an even sample of the speech is used and kept.")
    return hear(sample, model, labels)


def _read_clip(source: Clip, sample_rate: int, channel: int | None, model: Model, room: int) -> Array:
    blocks = stream_clip(source, sample_rate, AUDIO_RATE, least_rate=model.least_sample_rate, channel=channel)
    return gather_clip(_within(room, blocks), max(room, 0))


def _within(room: int, blocks: Iterator[Array]) -> Iterator[Array]:
    for block in blocks:
        if (room := room - len(block)) < 0:
            raise too_long()
        yield block
