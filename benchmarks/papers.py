"""Rerun both papers' experiments and print the tables of docs/papers.md.

python benchmarks/papers.py DATA --work build/papers
"""

import dataclasses
import shutil
import time
from collections import namedtuple
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure
from safetensors.numpy import load_file, save_file

import edgesv
from common import markdown_table
from edgesv.arrays import prefixed, under
from edgesv.corpus.readers import read_corpus
from edgesv.corpus.scenes import Augmenter, read_recordings
from edgesv.corpus.workers import start_workers
from edgesv.evaluation.conditions import Condition
from edgesv.evaluation.metrics import Curve, eer_interval
from edgesv.evaluation.report import draw_det
from edgesv.evaluation.scoring import Experiment, score_trials, system_scores
from edgesv.evaluation.summary import evaluate
from edgesv.evaluation.trials import read_trials
from edgesv.frontend.segments import BLOCK_FRAMES, hear_speech
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model import bundle
from edgesv.model.calibration import Calibrations
from edgesv.training.background import train_scorer
from edgesv.training.features import extract_features, shards_in
from edgesv.training.kernels import TrainingSet, supervector
from edgesv.training.pipeline import decode_corpus, train
from edgesv.training.recipe import CalibrationSettings, read_recipe
from edgesv.training.workspace import Workspace
from edgesv_export.writer import write_bundle

DET_PICTURE = Path(__file__).parent.parent / "docs" / "lee-det.png"
CHEAPEST = CalibrationSettings(speakers=8, homes=1)  # only raw scores are compared
SHORTLISTS = (1, 2, 5, 10, 20, 40)
LEE_TABLE_1 = {"PSK": "7.15 / 9.48 / 8.50", "PSK + NAP": "4.76 / 6.31 / 5.95"}
LEE_TABLE_2 = {"glds": (6.38, 3.18), "supervector": (5.62, 2.68), "psk": (5.95, 2.76), "fused": (4.83, 2.53)}
SNRS = (0, 5, 10, 15)
# Our nearest recording to each of Asbai's noises, and his EERs for GMM-UBM and for GMM-SVM.
ASBAI_TABLE_1 = {
    "airport": ((48.45, 36.66, 18.33, 12.56), (7, 5.49, 3.44, 3.02)),
    "train-passing": ((49.33, 37.33, 25.67, 14.97), (8.12, 5.79, 3.63, 3.32)),
    "commuter-train": ((46.2, 25, 16.33, 11.08), (7.31, 5.58, 4.06, 3.68)),
}


Pooled = namedtuple("Pooled", "trials targets by_system")


class Bench:
    def __init__(self, data, work, workers, gaussians):
        self.data, self.work, self.workers, self.gaussians = data, work, workers, gaussians

    def build(self, name, recipe):
        """All the recipes share one trained folder, so the stages that they have in common run once."""
        train(recipe, [self.data / "speech/train"], self.work / "trained", self.workers)
        write_bundle(self.work / "trained", self.work / name)
        return self.work / name

    def run(self, path, corpus_name, trials_name):
        corpus = read_corpus(self.data / "speech" / corpus_name)
        trials = read_trials(self.data / "speech" / corpus_name / trials_name, corpus)
        experiment = Experiment(edgesv.load_model(path).spec(), Condition(), 0.01, streaming=False)
        return corpus, evaluate(experiment, corpus, trials, self.workers)


def with_interval(corpus, result, scores):
    speakers = (np.array([corpus.utterances[trial[side]].speaker for trial in result.trials]) for side in (0, 1))
    low, high = eer_interval(scores, result.targets, *speakers)
    return f"{Curve.of(scores, result.targets).eer():.2f} ({low:.1f} to {high:.1f})"


def lee(bench):
    recipe = dataclasses.replace(read_recipe("lee"), calibration=CHEAPEST)
    path = bench.build("lee", recipe)
    corpus, result = bench.run(path, "dev", "trials-10s")
    scores = {**result.by_system, "fused": sum(result.by_system.values())}
    plain = dataclasses.replace(recipe, systems={"psk": dataclasses.replace(recipe.systems["psk"], nap_rank=0)})
    without_nap = bench.run(bench.build("lee-no-nap", plain), "dev", "trials-10s")[1].by_system["psk"]
    male = np.array([corpus.sex[corpus.utterances[trial.enrollment].speaker] == "m" for trial in result.trials])
    rows = [
        (
            name,
            " / ".join(f"{Curve.of(s[part], result.targets[part]).eer():.2f}" for part in (male, ~male, ...)),
            theirs,
        )
        for (name, theirs), s in zip(LEE_TABLE_1.items(), (without_nap, scores["psk"]), strict=True)
    ]
    markdown_table(("EER %, male / female / all", "Ours", "Published"), rows)
    rows = [
        (
            name,
            with_interval(corpus, result, scores[name]),
            f"{100 * Curve.of(scores[name], result.targets).raw_min_dcf():.2f}",
            *theirs,
        )
        for name, theirs in LEE_TABLE_2.items()
    ]
    markdown_table(("With NAP", "EER % (95% interval)", "Raw minDCF x 100", "Published EER", "Published minDCF"), rows)
    figure = Figure(figsize=(5.5, 5.5), layout="constrained")
    draw_det(figure.add_subplot(), scores, result.targets)
    figure.savefig(DET_PICTURE, dpi=90)
    shortlists(bench, recipe, path, corpus)


def shortlists(bench, recipe, path, corpus):
    """S changes at enrollment and test. The bases, the ranks, NAP and the background stay those of S = 10."""
    rows, variant, system = [], bench.work / "shortlist", recipe.systems["psk"]
    arrays = load_file(path / bundle.PARAMETERS)
    for count in SHORTLISTS:
        shutil.rmtree(variant, ignore_errors=True)
        (variant / "plain").mkdir(parents=True)
        save_file(
            {k: v for k, v in arrays.items() if k.startswith(("psk", "frontend"))},
            variant / "plain" / bundle.PARAMETERS,
        )
        changed = dataclasses.replace(system, kernel={**system.kernel, "shortlist": count})
        architecture = dataclasses.replace(recipe.architecture(), systems={"psk": changed})
        bundle.seal(variant / "plain", dataclasses.asdict(architecture), Calibrations())
        write_bundle(variant / "plain", variant / "bundle")
        eer = bench.run(variant / "bundle", "dev", "trials-10s")[1].figures["by_kernel"]["psk"]["eer"]
        rows.append((count, 256 + 72 * count, f"{eer:.2f}", f"{frame_microseconds(variant / 'bundle', corpus):.1f}"))
    markdown_table(("S", "Gaussians a frame", "EER %", "CPU µs a frame"), rows)


def frame_microseconds(path, corpus):
    model = edgesv.load_model(path)
    samples = next(u for name, u in corpus.utterances.items() if "enroll" in name).read(model.sample_rate)
    frames = hear_speech(model.frontend, model.frontend_parameters, samples).frames
    scoring, started = model.scoring([{}], 0), time.process_time()
    for block in np.array_split(frames, len(frames) // BLOCK_FRAMES) * 10:
        scoring.accumulate(block, model.start())
    return (time.process_time() - started) / (10 * len(frames)) * 1e6


def asbai(bench):
    """Each half of same-mic is tested with the other half as the people whom a system knows to be strangers."""
    recipe, folder = read_recipe("asbai"), bench.data / "speech/same-mic"
    systems = {
        name: dataclasses.replace(system, kernel={**system.kernel, "gaussians": bench.gaussians})
        for name, system in recipe.systems.items()
    }
    recipe = dataclasses.replace(recipe, systems=systems, calibration=CHEAPEST)
    train(recipe, [bench.data / "speech/train"], general := bench.work / "trained", bench.workers)
    corpus = read_corpus(folder)
    speakers = sorted(corpus.by_speaker(), key=lambda name: (corpus.sex[name], name))
    halves = [corpus_of(corpus, speakers[start::2]) for start in (0, 1)]
    listed = read_trials(folder / "trials-3s", corpus)
    trials = [[t for t in listed if t.enrollment in half.utterances and t.test in half.utterances] for half in halves]
    setups = {"Another corpus for everything": [general] * 2}
    for title, with_ubm in (("Background and cohort from the other half", False), ("The UBM too", True)):
        setups[title] = [
            refitted(bench, recipe, general, other, with_ubm, bench.work / f"asbai-{with_ubm:d}-{number}")
            for number, other in enumerate(reversed(halves))
        ]
    rows = []
    for title, paths in setups.items():
        result = pooled(bench, corpus, paths, trials, Condition())
        rows.append((title, *(with_interval(corpus, result, result.by_system[name]) for name in systems)))
    print(f"{result.targets.sum()} target and {(~result.targets).sum()} nontarget trials\n")
    markdown_table(("Clean, EER % (95% interval)", *systems), [*rows, ("Published", 8.24, 2.08)])
    rows, paths = [], setups["Background and cohort from the other half"]
    for noise, published in ASBAI_TABLE_1.items():
        noises = read_recordings(bench.data / "noise/test" / f"{noise}.opus", recipe.frontend.sample_rate)
        runs = [pooled(bench, corpus, paths, trials, Condition((), noises, snr)) for snr in SNRS]
        for name, theirs in zip(systems, published, strict=True):
            curves = (Curve.of(run.by_system[name], run.targets) for run in runs)
            cells = (f"{c.eer():.1f} ({eer:g}), {c.min_dcf():.2f}" for c, eer in zip(curves, theirs, strict=True))
            rows.append((noise, name, *cells))
    markdown_table(("Noise", "System", *(f"{snr} dB" for snr in SNRS)), rows)


def corpus_of(corpus, speakers):
    return dataclasses.replace(corpus, utterances={n: u for n, u in corpus.utterances.items() if u.speaker in speakers})


def refitted(bench, recipe, general, corpus, with_ubm, out):
    """The model in `general`, with the SVM's background, the T-norm cohort and perhaps the UBM taken from `corpus`."""
    shutil.rmtree(out, ignore_errors=True)
    frontend, arrays, workers = recipe.frontend, load_file(general / bundle.PARAMETERS), bench.workers
    speakers = decode_corpus(corpus, frontend.sample_rate, Workspace(out / "work", workers))[0]
    detector, augmenter = under("frontend", arrays), Augmenter(frontend.sample_rate)
    extract_features(out, speakers, frontend, detector, recipe.augmentation, augmenter, recipe.seed, workers)
    piece_frames = round(recipe.enrollment.piece_seconds * FRAME_RATE)
    data = TrainingSet(
        frontend, detector, speakers, [], shards_in(out), augmenter, piece_frames, recipe.seed, workers, "cpu", out
    )
    settings = recipe.systems["gmm_ubm"].kernel_settings()
    ubm = supervector.train(settings, data) if with_ubm else under("gmm_ubm.kernel", arrays)
    for name, system in recipe.systems.items():
        scorer = train_scorer(system, system.make_kernel(frontend, ubm), data)
        arrays |= prefixed(f"{name}.kernel", ubm) | prefixed(f"{name}.scorer", scorer)
    save_file({name: np.array(array, np.float32, order="C") for name, array in arrays.items()}, out / bundle.PARAMETERS)
    bundle.seal(out, dataclasses.asdict(recipe.architecture()), Calibrations())
    return out


def pooled(bench, corpus, paths, trials, condition):
    """Each half's trials through its own model, as one list."""
    outcomes, joined = [], []
    for path, own in zip(paths, trials, strict=True):
        model = edgesv.load_model(path)
        scored = score_trials(Experiment(model.spec(), condition, 0.01, streaming=False), corpus, own, bench.workers)
        outcomes += scored.outcomes
        joined += scored.trials
    return Pooled(joined, np.array([trial.target for trial in joined]), system_scores(model, outcomes))


PARTS = {"lee": lee, "asbai": asbai}


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--work", type=Path, default="build/papers")
@click.option("--paper", "papers", type=click.Choice(list(PARTS)), multiple=True, default=list(PARTS))
@click.option("--gaussians", default=512, show_default=True, help="Of Asbai's UBM, which had 2048.")
@click.option("--jobs", type=int)
def main(data, work, papers, gaussians, jobs):
    with start_workers(jobs) as workers:
        for paper in papers:
            PARTS[paper](Bench(data, work, workers, gaussians))


if __name__ == "__main__":
    main()
