"""What `enroll` does when it is given a phrase."""

import dataclasses
import itertools
import logging
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from edgesv.api.enrollment_checks import check_recording, doubt_about, only_speech, refuse_for
from edgesv.api.enrollment_cleaning import without_playback
from edgesv.api.phrase_verification import gather_briefly
from edgesv.arrays import Array
from edgesv.audio.clips import Clip, is_one_clip, stream_clip
from edgesv.audio.files import file_name
from edgesv.audio.keeping import to_clip
from edgesv.decide.phrases import PhraseJudge, phrase_calibration
from edgesv.errors import DoubtfulVoiceError, EnrollmentError
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import policy
from edgesv.model.loading import Model
from edgesv.model.noise_guard import statistics_of
from edgesv.voices.building import graded_voice
from edgesv.voices.hearing import clip_samples, hear
from edgesv.voices.phrases import Take, build_phrase, clip_take, system_views
from edgesv.voices.voiceprint import AUDIO_RATE, LEAST_TAKES, MOST_TAKES, Voiceprint, checked_phrase

LEAST_TAKE_SECONDS, MOST_TAKE_SECONDS = 0.18, 4  # of speech
MARGIN_SECONDS = 1  # of a take's audio that is kept on either side of its speech
MOST_PHRASES = 8
logger = logging.getLogger("edgesv")


def check_phrase(text: str, model: Model, add_to: Voiceprint | None) -> str:
    """All that can be known before anyone speaks. Returns the phrase as it is filed."""
    text = checked_phrase(text)
    phrase_calibration(model)
    if add_to and len({*add_to.phrases, text}) > MOST_PHRASES:
        raise EnrollmentError(f"'{add_to.name}' has {MOST_PHRASES} phrases already; forget one of them first")
    return text


def read_takes(
    takes: Iterable[Clip] | Clip,
    sample_rate: int,
    channel: int | None,
    model: Model,
    on_take: Callable[[float], object],
) -> list[tuple[str, Array]]:
    """Each one's label and clip, less those too faint to use. `on_take` gets the seconds of speech so far."""
    given: Any = takes
    sources, total = [] if is_one_clip(given) else list(itertools.islice(given, MOST_TAKES + 1)), 0.0
    read: list[tuple[str, Array]] = []
    if not LEAST_TAKES <= len(sources) <= MOST_TAKES:
        raise EnrollmentError(f"a phrase needs {LEAST_TAKES} to {MOST_TAKES} takes, each a recording of its own")
    for number, source in enumerate(sources, start=1):
        label = file_name(source) or f"take {number}"
        blocks = stream_clip(source, sample_rate, AUDIO_RATE, model.least_sample_rate, channel)
        clip = to_clip(gather_briefly(blocks, AUDIO_RATE, label))
        times = clip_take(clip, model).numbers / FRAME_RATE
        if not LEAST_TAKE_SECONDS <= (seconds := len(times) / FRAME_RATE) <= MOST_TAKE_SECONDS:
            fault = f"{label} holds {seconds:.2f} s of speech, and needs {LEAST_TAKE_SECONDS} to {MOST_TAKE_SECONDS} s"
            if seconds > MOST_TAKE_SECONDS or len(read) + len(sources) - number < LEAST_TAKES:
                raise EnrollmentError(f"{fault}; say the phrase once, clearly")
            logger.warning("%s, so it is left out.", fault)
            continue
        start, stop = max(0, times[0] - MARGIN_SECONDS), times[-1] + MARGIN_SECONDS
        read.append((label, clip[round(start * AUDIO_RATE) : round(stop * AUDIO_RATE)].copy()))
        on_take(total := total + seconds)
    return read


def enroll_phrase(
    name: str, text: str, takes: list[tuple[str, Array]], model: Model, add_to: Voiceprint | None, force: bool
) -> tuple[Voiceprint, DoubtfulVoiceError | None]:
    """The takes replace any earlier ones of that phrase. A new voice has them as its recordings too."""
    labels, clips = [label for label, _ in takes], [clip for _, clip in takes]
    if len({clip.tobytes() for clip in clips}) < len(clips):
        raise EnrollmentError("two of the takes are the same recording; say the phrase anew for each")
    # One word is too little to tell clipping or a narrow band by.
    check_recording(np.concatenate(clips), "the audio", wideband=model.least_sample_rate == AUDIO_RATE)
    hearing, complaint = only_speech(hear(clips, model, labels), same_words=True)
    refuse_for(complaint)
    hearing = without_playback(hearing, LEAST_TAKE_SECONDS * len(hearing.clips))
    if len(hearing.clips) == len(clips):
        clips = list(hearing.clips)
    if unlike := _unlike_takes(text, clips, model):
        fault = f"{labels[unlike[0]]} is unlike the other takes"
        rest = [index for index in range(len(clips)) if index != unlike[0]]
        # Where cleaning dropped a clip, the voice's recordings are no longer the takes one for one.
        is_lone = len(unlike) == 1 and len(hearing.clips) == len(clips) > LEAST_TAKES
        if not is_lone or _unlike_takes(text, clips := [clips[index] for index in rest], model):
            raise EnrollmentError(f"{fault}; each must be the same person saying the same words, so record it again")
        logger.warning("%s, so it is left out.", fault)
        hearing = hearing.only(rest)
    voice, phrase = add_to or graded_voice(name, hearing), build_phrase(name, clips, model)
    phrases = voice.phrases | {text: phrase if voice.clips else phrase.without_audio()}
    doubt = doubt_about(add_to, hearing) if add_to and not force else None
    return dataclasses.replace(voice, phrases=phrases), doubt


def _unlike_takes(text: str, clips: list[Array], model: Model) -> list[int]:
    """The takes are split where they differ most, and the fewer are tried against the rest, by the cheap stage."""
    cheap = dataclasses.replace(model, confirmer=None)
    fewer = _most_different([clip_take(clip, cheap) for clip in clips], cheap)
    rest = build_phrase(text, [clip for index, clip in enumerate(clips) if index not in fewer], cheap)
    judge = PhraseJudge(cheap, [dataclasses.replace(rest, phrases={text: rest})], text, policy.PLAIN_RATE)
    return [index for index in fewer if not judge.judge(clip_samples(clips[index], cheap))]


def _most_different(takes: list[Take], model: Model) -> list[int]:
    """The smaller side of the axis along which the takes vary most."""
    statistics = [statistics_of(model.systems, take.frames) for take in takes]
    vectors = np.hstack([np.zeros((len(takes), 1)), *system_views(statistics, model).values()])
    vectors -= vectors.mean(axis=0)
    axis = np.linalg.eigh(vectors @ vectors.T)[1][:, -1]
    sides = (np.flatnonzero(side).tolist() for side in (axis > 0, axis < 0) if side.any())
    return min(sides, key=len)
