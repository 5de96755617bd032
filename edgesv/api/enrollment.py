"""Enrollment: gather a person's speech, check that it will make a good voiceprint, and build one."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgesv.api.enrollment_checks import check_extendable, check_recording, doubt_about_any, only_speech, refuse_for
from edgesv.api.enrollment_cleaning import main_voice, without_playback
from edgesv.api.phrase_enrollment import check_phrase, enroll_phrase, read_takes
from edgesv.arrays import Array
from edgesv.audio.clips import Clip, split_clips, stream_clip
from edgesv.audio.files import file_name
from edgesv.audio.keeping import gather_clip
from edgesv.audio.samples import Chunk, Intake, check_sample_rate
from edgesv.errors import DoubtfulVoiceError, EnrollmentError, VoiceError
from edgesv.frontend.features import FeatureStream
from edgesv.frontend.segments import Segmenter
from edgesv.model import policy
from edgesv.model.loading import Model, one_blas_thread, or_default
from edgesv.voices.building import fit_to_model, graded_voice, rebuilt
from edgesv.voices.hearing import SAMPLE_SECONDS, Hearing, hear, sample_of, talking_seconds
from edgesv.voices.networks import for_voices
from edgesv.voices.quality import DROPPED_SECONDS, TARGET_SECONDS, assess
from edgesv.voices.voiceprint import AUDIO_RATE, Voiceprint, checked_name

MIN_SECONDS = 3.0
MAX_AUDIO_SECONDS = 1200
TWO_VOICES = "the recordings seem to hold two different voices, and both would be accepted"
logger = logging.getLogger("edgesv")


@dataclass(frozen=True)
class Progress:
    speech_seconds: float

    @property
    def fraction(self) -> float:
        """Reaches 1 at the amount of speech beyond which more helps little."""
        return min(1.0, self.speech_seconds / TARGET_SECONDS)

    @property
    def enough(self) -> bool:
        return self.speech_seconds >= MIN_SECONDS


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
    name, model = checked_name(name), for_voices(or_default(model), [add_to] if add_to else [])
    with one_blas_thread():
        if phrase is None:
            voice, doubt = _from_speech(name, clips, sample_rate, channel, model, add_to, force, on_progress)
        else:
            text = check_phrase(phrase, model, add_to)
            takes = read_takes(clips, sample_rate, channel, model, lambda s: on_progress and on_progress(Progress(s)))
            voice, doubt = enroll_phrase(name, text, takes, model, add_to, force)
    if model.confirmer:
        voice = replace(fit_to_model(voice, model), network=model.confirmer.source)
    elif not keep_audio:  # it could never gain that network's embedding again
        voice = replace(voice, network="")
    voice = replace(voice, name=name)
    voice = voice if keep_audio else voice.without_audio()
    if doubt:
        doubt.voice = voice
        raise doubt
    if phrase is None and (quality := assess(voice, model)).advice:
        logger.warning("About the enrollment of '%s': %s", name, " ".join(quality.advice))
    return voice


def _from_speech(
    name: str,
    clips: Iterable[Clip] | Clip,
    sample_rate: int,
    channel: int | None,
    model: Model,
    add_to: Voiceprint | None,
    force: bool,
    on_progress: Callable[[Progress], object] | None,
) -> tuple[Voiceprint, DoubtfulVoiceError | None]:
    if add_to:
        check_extendable(add_to)
    room = MAX_AUDIO_SECONDS * AUDIO_RATE - sum(map(len, add_to.clips if add_to else ()))
    labels, read = _read_clips(split_clips(clips, sample_rate), sample_rate, channel, model, room, on_progress)
    hearing, dropped, worry = _checked(hear(read, model), labels, adding=bool(add_to))
    if add_to and not (hearing := _unknown_to(add_to, hearing)).clips:
        return fit_to_model(add_to, model), None
    doubt = DoubtfulVoiceError(worry) if worry and not force else None
    if add_to and not force and not doubt:
        doubt = doubt_about_any(add_to, hearing)
    voice = rebuilt(add_to, [*add_to.clips, *hearing.clips], model) if add_to else graded_voice(name, hearing)
    return replace(voice, measures=voice.measures | ({DROPPED_SECONDS: dropped} if dropped else {})), doubt


def _unknown_to(voice: Voiceprint, hearing: Hearing) -> Hearing:
    """A repeat would make the voice's halves too alike, which reads as a poor channel and costs its owner a nat."""
    new = [at for at, clip in enumerate(hearing.clips) if not any(np.array_equal(clip, kept) for kept in voice.clips)]
    if repeats := len(hearing.clips) - len(new):
        logger.warning("'%s' already has %d of these recordings; each is kept only once.", voice.name, repeats)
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


def _checked(heard: Hearing, labels: list[str], adding: bool) -> tuple[Hearing, float, str | None]:
    """The main voice alone, the seconds of other sound that had passed for speech, and any cause to ask first."""
    needed, worry = policy.LEAST_PHRASE_SECONDS if adding else MIN_SECONDS, None
    labels = [label for label, speech in zip(labels, heard.speech, strict=True) if len(speech.frames)]
    model, hearing = heard.model, heard.spoken()
    for clip, label in zip(hearing.clips, labels, strict=True):
        check_recording(clip, label, wideband=model.least_sample_rate == AUDIO_RATE)
    if hearing.talking_seconds >= needed:
        hearing, worry = only_speech(hearing, labels)
        # A command is too short to be sure of, and whoever adds it has heard it.
        refuse_for(None if adding else worry)
        hearing, is_shared = main_voice(without_playback(hearing, needed))
        worry = worry or (TWO_VOICES if is_shared else None)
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
) -> tuple[list[str], Sequence[Array]]:
    """Their labels, and the audio to keep. Of much audio that is a sample, so that all that is kept is checked."""
    labels, clips, seconds = [], [], 0.0
    for number, source in enumerate(sources, start=1):
        labels.append(file_name(source) or f"clip {number}")
        clips.append(_read_clip(source, sample_rate, channel, model, room))
        room -= len(clips[-1])
        if any(np.array_equal(clips[-1], earlier) for earlier in clips[:-1]):
            logger.warning("%s is the same as an earlier recording, and is kept only once.", labels.pop())
            clips.pop()
            continue
        if on_progress:
            seconds += talking_seconds(clips[-1], model)
            on_progress(Progress(seconds))
    if (sample := sample_of(clips, model)) is not clips:
        logger.warning("Of more than %d s of audio, an even sample of the speech is used and kept.", SAMPLE_SECONDS)
    return labels, sample


def _read_clip(source: Clip, sample_rate: int, channel: int | None, model: Model, room: int) -> Array:
    blocks = stream_clip(source, sample_rate, AUDIO_RATE, least_rate=model.least_sample_rate, channel=channel)
    return gather_clip(_within(room, blocks), max(room, 0))


def _within(room: int, blocks: Iterator[Array]) -> Iterator[Array]:
    for block in blocks:
        if (room := room - len(block)) < 0:
            raise _too_long()
        yield block


def _too_long() -> EnrollmentError:
    return EnrollmentError(f"a voice takes at most {MAX_AUDIO_SECONDS // 60} minutes of audio; one minute is plenty")


class Recorder:
    """Gathers live audio for `enroll`, and counts the speech in it as it comes."""

    sample_rate = AUDIO_RATE  # of `audio`

    def __init__(self, sample_rate: int = 16000, *, model: Model | None = None, channel: int | None = None) -> None:
        model = or_default(model)
        check_sample_rate(sample_rate, model.least_sample_rate)
        self._intake, self._to_model = Intake(sample_rate, AUDIO_RATE, channel), Intake(AUDIO_RATE, model.sample_rate)
        self._features, self._segmenter = FeatureStream(model.frontend, model.frontend_parameters), Segmenter()
        self._blocks = [np.zeros(0, np.float32)]
        self._samples = 0

    def feed(self, chunk: Chunk) -> Progress:
        """Takes what Verifier.feed takes."""
        samples = self._intake.push(chunk)
        if self._samples + len(samples) > MAX_AUDIO_SECONDS * AUDIO_RATE:
            raise _too_long()
        self._samples += len(samples)
        self._blocks.append(samples)
        self._features.write(self._to_model.push(samples))
        while self._features.ready:
            self._segmenter.push(self._features.read())
        return Progress(self._segmenter.talking_seconds)

    @property
    def speaking(self) -> bool:
        return self._segmenter.in_utterance

    @property
    def audio(self) -> Array:
        return np.concatenate(self._blocks)
