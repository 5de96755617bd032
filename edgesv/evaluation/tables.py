"""An evaluation's figures as rows of text, for the terminal and for the report."""

from typing import Any

COLUMNS = {
    "eer": ("EER %", ".2f"),
    "min_dcf": ("minDCF (normalized)", ".3f"),
    "cllr": ("Cllr", ".3f"),
    "min_cllr": ("minCllr", ".3f"),
    "false_accepts": ("False accepts %", ".2f"),
    "misses": ("Misses %", ".1f"),
}


def table_rows(figures: dict[str, Any]) -> list[list[str]]:
    """The first row is the header."""
    columns = {key: column for key, column in COLUMNS.items() if key in figures}
    parts = {"all": figures}
    for kind in ("sex", "age", "kernel"):
        parts |= {f"{kind}: {label}": part for label, part in figures[f"by_{kind}"].items()}
    rows = [
        [label, *(format(part[key], style) if key in part else "" for key, (_, style) in columns.items())]
        for label, part in parts.items()
    ]
    return [["", *(title for title, _ in columns.values())], *rows]


def comparison_rows(runs: list[dict[str, Any]]) -> list[list[str]]:
    """A row for each run, under a header."""
    cells = []
    for run in runs:
        row = {"Model": run["bundle"] + (f" with {run['confirm']}" if run["confirm"] else "")}
        row |= {"Calibration": run["calibration"]} | ({} if run["snr_db"] is None else {"dB": f"{run['snr_db']:g}"})
        row["EER"] = "{:.2f}% ({:.2f} to {:.2f})".format(run["eer"], *run["eer_interval"])
        if "misses" in run:
            row["Rate"] = f"{run['false_accept_rate']:g}"
            row |= {"False accepts": _errors(run, "false_accepts"), "Misses": _errors(run, "misses")}
        cells.append(row)
    return [list(cells[0]), *(list(row.values()) for row in cells)]


def _errors(figures: dict[str, Any], kind: str) -> str:
    trials, style = figures["targets" if kind == "misses" else "nontargets"], COLUMNS[kind][1]
    share, low, high = (format(value, style) for value in (figures[kind], *figures[f"{kind}_interval"]))
    return f"{figures[f'{kind}_count']} of {trials}, {share}% ({low} to {high})"


def sentences(figures: dict[str, Any]) -> list[str]:
    low, high = figures["eer_interval"]
    noise = "" if figures["snr_db"] is None else f", with noise at {figures['snr_db']:g} dB"
    confirmed = f", confirmed by {figures['confirm']}" if figures["confirm"] else ""
    lines = [
        f"Model {figures['model']}{confirmed}, with the calibration {figures['calibration']}.",
        f"{figures['targets']} target and {figures['nontargets']} nontarget trials{noise}.",
        f"EER {figures['eer']:.2f}% (95% interval over speakers: {low:.2f} to {high:.2f}). "
        f"Raw minDCF x 100: {figures['min_dcf_raw_x100']:.2f}.",
    ]
    if figures["unreadable"]:
        lines.append(f"{figures['unreadable']} unreadable utterances cost {figures['trials_left_out']} trials.")
    if figures["trials_without_speech"]:
        lines.append(f"{figures['trials_without_speech']} trials had no speech to score, and count as a score of 0.")
    if "misses" in figures:
        lines.append(
            f"Streaming at false_accept_rate={figures['false_accept_rate']:g}, with 95% intervals: "
            f"false accepts {_errors(figures, 'false_accepts')}; misses {_errors(figures, 'misses')}."
        )
    if figures.get("accept_seconds_median") is not None:
        lines.append(f"The median acceptance came after {figures['accept_seconds_median']:.1f} s.")
    for row in figures.get("strangers_talking", ()):
        lines.append(
            f"With {row['voices']} enrolled, {row['got_in']:.1f}% of strangers got in by talking for "
            f"{row['mean_seconds']:.0f} s: {row['false_accepts_per_hour']:.1f} false accepts an hour."
        )
    if figures.get("takeovers"):
        median, most = (figures[f"lost_seconds_{key}"] for key in ("median", "90"))
        median, most = ("more than the stream lasted" if s is None else f"{s:.1f} s" for s in (median, most))
        lines.append(
            f'In {figures["takeovers"]} takeovers, "lost" took {median} at the median and {most} for nine in ten.'
        )
    return lines
