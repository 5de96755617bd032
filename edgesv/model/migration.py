"""The calibrations of formats 1 and 2, in today's terms. Their levels are carried over, and none of their rules."""

import math
from typing import Any

import numpy as np

from edgesv.frontend.conditions import TELEPHONE_TREBLE
from edgesv.model import policy
from edgesv.model.architecture import Architecture
from edgesv.model.calibration import LOG_SECONDS, ODDNESS, RIVALS, STRANGENESS, TEST_SECONDS, Look

Table = dict[str, Any]
FORMAT_1_THRESHOLDS = {"rates": "false_accept_rates", "thresholds": "levels"}
# What a calibration meant where it did not say, as none of format 1 does.
UNSAID = {
    "clearly_not": -4.0,
    "early_margin": 2.0,
    "persistence_free_seconds": 2.5,
    "recording_slope": 1.5,
    "rival_slope": 0.0,
    "rival_level": -4.0,
    "other": 2.0,
    "own_weight": 0.15,
    "share_weight": 2.5,
    "change_penalty": 0.7,
    "abrupt_penalty": 2.0,
    "suspicion": 4.0,
    "two_voices": -3.5,
    "far_oddness": 6.0,
    "odd_slope": 2.0,
    "odd_limit": 4.0,
}
# A rest of under 4 s had to score lower. A term cannot level off, so that is spread up to the longest rest there is.
FULL_REST_SECONDS = policy.SECTION_SECONDS / 2
REST_SPREAD = math.log(4) / math.log(FULL_REST_SECONDS)
RIVALS_SHARE = 0.75  # of a family of four
FAR = 100.0  # a knot so far off makes a term straight


def format_1_measures(architecture: Architecture) -> list[str]:
    """The names of a voice's measures, in the order in which it stored them."""
    tested = [name for name, system in architecture.systems.items() if system.scorer["kind"] != "gmm_ubm"]
    own = [f"{name}.{measure}" for name in tested for measure in ("consistency", "speed_copies", "background")]
    return ["log_seconds", "echo", *(own if architecture.enrollment.self_test else [])]


def is_retired(measure: str) -> bool:
    """Enrollment no longer takes it. A stored voice keeps its own, and a new one counts as middling."""
    return measure.endswith((".speed_copies", ".background")) and not measure.startswith("confirm.")


def migrated_calibrations(table: Any, version: int, architecture: Architecture) -> Table:
    def both(entry: Table, key: str) -> Table:
        return entry | {name: _from_format_2(entry[name], architecture) for name in (key, "phrases") if name in entry}

    try:
        table = _from_format_1(table, architecture) if version == 1 else table
        return both(table, "alone") | {"confirmed": [both(entry, "calibration") for entry in table["confirmed"]]}
    except (KeyError, TypeError, AttributeError, IndexError, ArithmeticError) as error:
        raise ValueError(f"it is not a calibration of format {version} ({error!r})") from error


def _from_format_1(table: Table, architecture: Architecture) -> Table:
    def converted(old: Table, measures: list[str]) -> Table:
        thresholds = {FORMAT_1_THRESHOLDS.get(key, key): value for key, value in old.items()}
        return {"fusion": old | {"measures": measures[: len(old["measure_weights"])]}, "thresholds": thresholds}

    names = format_1_measures(architecture)
    confirmed = [
        entry | {"probe_seconds": 2, "calibration": converted(entry["calibration"], [*names, "confirm.consistency"])}
        for entry in table["confirmed"]
    ]
    return {"alone": converted(table["alone"], names), "confirmed": confirmed}


def _from_format_2(old: Table, architecture: Architecture) -> Table:
    fusion, thresholds, conditions = old["fusion"], old["thresholds"], old.get("conditions", {})
    if not fusion["weights"]:
        return {}
    said = UNSAID | conditions | {key: value for part in old.get("policy", {}).values() for key, value in part.items()}
    offsets, risk, usual = _measures_as_risk(fusion)
    risk.append(_term(TEST_SECONDS, said["recording_slope"], math.log(said["persistence_free_seconds"])))
    rates, levels = [policy.PLAIN_RATE, *thresholds["false_accept_rates"]], [said["clearly_not"], *thresholds["levels"]]
    # The early margin fell to nothing as an utterance went on.
    rises = {Look.RECORDING: 0, Look.FINAL: 0, Look.EARLY: said["early_margin"] / 2}
    table = {"rates": rates, "tail_slope": thresholds["tail_slope"]}
    tables = {look: table | {"levels": [x + rise - usual for x in levels]} for look, rise in rises.items()}
    rivalry = _term(RIVALS, said["rival_slope"] * RIVALS_SHARE, said["rival_level"])
    new = {
        "fusion": {key: fusion[key] for key in ("weights", "seconds", "gains")} | {"offsets": offsets},
        "risk": risk,
        "households": [{"terms": [rivalry], "usual_rivals": said["rival_level"], "levels": tables}],
        "safety_margin": thresholds["safety_margin"],
        **_checks(said, fusion, offsets, usual, architecture),
    }
    return new | _oddness(said, risk) if conditions.get("hidden") else new


def _term(cue: str, slope: float, knot: float, worst: float = 0.0) -> Table:
    return {"cue": cue, "slope": float(slope), "knot": float(knot), "worst": float(worst)}


def _measures_as_risk(fusion: Table) -> tuple[list[float], list[Table], float]:
    """A voice's measures lowered its scores. Now a middling voice's are in the offsets, and the rest is risk."""
    gain = np.interp(math.log(policy.USUAL_SECONDS), np.log(fusion["seconds"]), fusion["measure_gains"])
    weights, lows, highs = (np.array(fusion[f"measure_{key}"]) for key in ("weights", "lows", "highs"))
    slopes, middles = -gain * weights, (lows + highs) / 2
    best, worst = np.where(slopes > 0, [lows, highs], [highs, lows])
    unknown = np.where([is_retired(name) for name in fusion["measures"]], middles, worst)
    risk = [_term(*row) for row in zip(fusion["measures"], slopes, best, unknown, strict=True)]
    offsets = np.add(fusion["offsets"], np.multiply(fusion["measure_gains"], weights @ middles))
    return offsets.tolist(), risk, float(slopes @ (middles - best))


def _checks(said: Table, fusion: Table, offsets: list[float], usual: float, architecture: Architecture) -> Table:
    """The rest of a recording had to score below `other`, and lower still if it was short, scattered or abrupt."""
    own, share, change, abrupt = (said[k] for k in ("own_weight", "share_weight", "change_penalty", "abrupt_penalty"))
    share *= REST_SPREAD
    slopes = {"own": own, "rest": -1, "rest.log_seconds": share, "changes": -change, "pause": abrupt}
    terms = [_term(cue, slope, -math.copysign(FAR, slope)) for cue, slope in slopes.items()]
    level = FAR * sum(map(abs, slopes.values())) - said["other"] + (1 - own) * usual + abrupt
    level += share * math.log(FULL_REST_SECONDS)
    levels = {"rates": [policy.SUSPICION_RATE, policy.CUT_RATE], "levels": [level - said["suspicion"], level]}
    split = {"terms": terms, "levels": levels}
    # Two parts of an enrollment had to score `two_voices`. Their cosines stand in for the systems' scores.
    names = [*architecture.systems, "confirm"]
    slopes = dict(zip(names, np.multiply(fusion["weights"], fusion["gains"][-1]), strict=False))
    plain = [name for name, s in architecture.systems.items() if s.cohort and not s.cohort_share]
    terms = [_term(f"likeness.{name}", -slope, 1) for name, slope in slopes.items() if name not in plain]
    level = float(offsets[-1] - sum(term["slope"] for term in terms) - said["two_voices"])
    levels = {"rates": [policy.SUSPICION_RATE, policy.DOUBT_RATE], "levels": [level - said["suspicion"], level]}
    return {"split": split, "second_voice": {"terms": terms, "levels": levels}}


def _oddness(said: Table, risk: list[Table]) -> Table:
    test, voice, radius = said["test"], said["voice"], said["ordinary_radius"]
    names = [name for name, watched in zip(test["names"], test["watched"], strict=True) if watched]
    centres, spreads = (
        np.array([voice[key][voice["names"].index(n)] for n in names]) for key in ("centres", "spreads")
    )
    ordinary = {
        "names": names,
        "centre": (centres + spreads * said["ordinary_centre"]).tolist(),
        "whitening": (np.array(said["ordinary_whitening"]) / spreads[:, None] / radius).tolist(),
        "spread": math.log1p(said["odd_limit"] / max(said["odd_slope"], 1) / radius),
    }
    terms = [
        _term(ODDNESS, said["odd_limit"] * bool(said["odd_slope"]), 0, 1),
        _term(STRANGENESS, said["unfamiliar_slope"] * radius, math.log1p(said["far_oddness"] / radius)),
        _term(LOG_SECONDS, -said["brief_slope"], math.log(said["brief_seconds"])),
    ]
    telephone_band = dict(zip(test["names"], test["lows"], strict=True))["treble"] < TELEPHONE_TREBLE
    return {"ordinary": ordinary, "risk": risk + terms, "telephone_band": telephone_band}
