"""Every decision, with both of its errors: python benchmarks/scorecard.py DATA --confirm campplus

It needs ffmpeg. Voices and embeddings are kept in --cache, so that a change of rule is judged in minutes.
"""

import json
import logging
import tempfile
from collections import defaultdict
from pathlib import Path

import click
import numpy as np

import edgesv
import rows_agent
import rows_enrollment
import rows_family
import rows_strangers
import rows_talkers
from common import markdown_table
from edgesv.corpus.readers import read_corpora
from edgesv.corpus.scenes import make_augmenter
from edgesv.corpus.workers import start_workers
from edgesv.training.calibration.homes import plan_homes
from edgesv.training.pipeline import calibration_speakers, decode_corpus
from edgesv.training.recipe import read_recipe
from edgesv.training.workspace import Workspace
from engines import CACHE, RATE, Ours, Peer, peer_strangers

# Each part's tasks, and whether the peer, which only compares two recordings, can take part.
PARTS = {
    rows_family.household: (16, True),
    rows_family.settled_household: (8, True),
    rows_family.learning: (29, False),
    rows_talkers.lone_talkers: (3, False),
    rows_enrollment.one_person: (3, False),
    rows_enrollment.another_day: (2, False),
    rows_enrollment.two_people: (2, False),
    rows_enrollment.television: (2, False),
    rows_enrollment.other_sounds: (2, False),
    rows_strangers.tricks: (6, True),
    rows_strangers.brief: (2, True),
    rows_strangers.couples: (2, True),
    rows_strangers.talking_on: (2, False),
    rows_strangers.noises: (2, True),
    rows_strangers.channels: (2 * len(rows_strangers.CHANNELS), True),
    rows_agent.agent: (2, False),
    rows_talkers.talkers: (len(rows_talkers.ROWS), False),
}
MODES = "Default", "`--confirm`", "Plain peer"


def run_task(part, engine, data, number):
    logging.getLogger("edgesv").setLevel(logging.ERROR)
    return [(row, float(value)) for row, value in part(engine, data, number)]


def fitted_peer(peer, data, workers):
    """On the speakers and in the homes of our own calibration."""
    path = peer.cache / f"peer-{peer.model.id}-{peer.model.confirmer.key}.json"
    if not path.exists():
        corpus, recipe = read_corpora([data / "speech/train", data / "speech/studio"]), read_recipe("default")
        augmenter = make_augmenter(RATE, data / "noise/train", data / "rooms/train")
        with tempfile.TemporaryDirectory() as scratch:
            speakers = calibration_speakers(decode_corpus(corpus, RATE, Workspace(Path(scratch), workers))[0], recipe)
            tasks = [(peer, home, augmenter) for home in plan_homes(speakers, recipe.calibration.homes)]
            path.write_text(json.dumps([row for rows in workers.map("peer", peer_strangers, tasks) for row in rows]))
    return peer.fitted(json.loads(path.read_text()))


def figure(row, values):
    if not values:
        return "-"
    if row == rows_talkers.LOST:
        return f"{np.quantile(values, 0.9, method='inverted_cdf'):.1f}"
    return f"{100 * np.mean(values):.1f}"


def channel_summary(results):
    """Over the channels' own rows."""
    strangers, owners = (
        [[np.mean(found[mode]) for row, found in results.items() if row.startswith("Channel") and row.endswith(end)]
         for mode in MODES if any(mode in found for found in results.values())]
        for end in ("strangers in", "owners in")
    )  # fmt: skip
    return [
        ("Poor channels: strangers in, on the worst", *(f"{100 * max(each[1:]):.1f}" for each in strangers), ""),
        ("Poor channels: owners in, on average", *(f"{100 * np.mean(each[1:]):.1f}" for each in owners), ""),
    ]


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--model", "bundle", type=Path)
@click.option("--confirm", help="The network of the second and third columns.")
@click.option("--mode", "modes", type=click.IntRange(1, 3), multiple=True, help="Only these columns.")
@click.option("--part", "wanted", type=click.Choice([part.__name__ for part in PARTS]), multiple=True)
@click.option("--cache", type=Path, default=CACHE)
@click.option("--jobs", type=int)
def main(data, bundle, confirm, modes, wanted, cache, jobs):
    specs = [edgesv.load_model(bundle, confirm=network).spec() for network in dict.fromkeys((None, confirm))]
    engines = dict(
        zip(MODES, [*(Ours(spec, cache) for spec in specs), *(Peer(spec, cache) for spec in specs[1:])], strict=False)
    )
    engines = {mode: engine for mode, engine in engines.items() if MODES.index(mode) + 1 in modes or not modes}
    results = defaultdict(lambda: defaultdict(list))
    with start_workers(jobs) as workers:
        for mode, engine in engines.items():
            is_peer = isinstance(engine, Peer)
            engine = fitted_peer(engine, data, workers) if is_peer else engine
            tasks = [
                (part, engine, data, number)
                for part, (count, with_peer) in PARTS.items()
                if (part.__name__ in wanted or not wanted) and (with_peer or not is_peer)
                for number in range(count)
            ]
            for row, value in (item for found in workers.map(mode, run_task, tasks) for item in found):
                results[row][mode].append(value)
    rows = [
        (row, *(figure(row, found.get(mode)) for mode in engines), max(map(len, found.values())))
        for row, found in results.items()
    ]
    has_channels = any(row.startswith("Channel") for row in results)
    markdown_table(("%", *engines, "Trials"), rows + (channel_summary(results) if has_channels else []))


if __name__ == "__main__":
    main()
