"""The voices as the page shows them: how good each is, and how well they are told apart. Slow; call off the loop."""

import re
from itertools import combinations
from typing import Any

import numpy as np

from edgesv import EdgeSVError, Model, Store, Voiceprint
from edgesv.decide.judge import Judge
from edgesv.model import policy
from edgesv.model.calibration import Look
from edgesv.voices.bank import VoiceBank
from edgesv.voices.building import fit_to_model
from edgesv.voices.quality import assess
from edgesv.voices.voiceprint import AUDIO_RATE
from edgesv_host.wyoming.page.editing import recording_key

SHOWN_PAIRS = 15


def overview(store: Store, model: Model, false_accept_rate: float) -> dict[str, Any]:
    problems: list[EdgeSVError] = []
    cards, usable = [], []
    for voice in store.each_voice(on_error=problems.append):
        try:
            fitted = fit_to_model(voice, model)
            quality = assess(fitted, model)
        except EdgeSVError as error:
            grade, advice = "unusable", [f"It cannot be used: {for_the_page(error, store)}."]
        else:
            grade, advice = str(quality.grade), quality.advice
            usable.append(fitted.without_audio())
        cards.append(
            {
                "name": voice.name,
                "speech_seconds": voice.speech_seconds,
                "grade": grade,
                "advice": advice,
                "recordings": [{"id": recording_key(clip), "seconds": len(clip) / AUDIO_RATE} for clip in voice.clips],
                "learned": [
                    {"id": next(map(recording_key, lesson.clips), None), "seconds": lesson.speech_seconds, "time": time}
                    for lesson, time in voice.learned
                ],
            }
        )
    return {
        "voices": sorted(cards, key=lambda card: str(card["name"]).casefold()),
        "pairs": closest_pairs(usable, model, false_accept_rate),
        "problems": [for_the_page(problem, store) for problem in problems],
    }


def for_the_page(error: Exception, store: Store) -> str:
    """Without the server's paths, and the ways out that only a shell or a program has."""
    return re.sub(
        rf"{re.escape(str(store.path))}(/|: )|(, or|\. Name it by) [^.]*--.*|; raw samples .*", "", str(error)
    )


def closest_pairs(voices: list[Voiceprint], model: Model, false_accept_rate: float) -> list[dict[str, Any]]:
    """A pair's margin is how far the likelier of the two stays under the other's threshold."""
    if len(voices) < 2:
        return []
    bank = VoiceBank(model, voices)
    near, passing = (
        Judge(model.deciding_calibration, range(len(bank)), rate)
        for rate in (max(policy.HOLD_RATE, false_accept_rate), false_accept_rate)
    )
    margins = np.full((len(bank),) * 2, np.inf)
    for talker in range(len(bank)):
        if scores := bank.typical_scores(talker):
            # As if the talker were not enrolled, since their own score would raise the others' thresholds.
            scores.llr[talker] = model.deciding_calibration.household(len(bank)).usual_rivals
            margins[talker] = [-passing(scores, voice=voice).margin for voice in range(len(bank))]
    clear = passing.levels[Look.RECORDING] - near.levels[Look.RECORDING]
    pairs = sorted(
        (margin, sorted((bank.names[i], bank.names[j])))
        for i, j in combinations(range(len(bank)), 2)
        if np.isfinite(margin := float(min(margins[i, j], margins[j, i])))
    )
    return [
        {
            "names": names,
            "margin": margin,
            "grade": "good" if margin > clear else "fair" if margin > 0 else "poor",
        }
        for margin, names in pairs[:SHOWN_PAIRS]
    ]
