"""evaluate."""

import itertools
from collections.abc import Callable
from pathlib import Path

import click

import edgesv
from edgesv.cli import options
from edgesv.errors import require
from edgesv.model.loading import Backend

SHIPPED = "default"


def _once[T](_: click.Context, __: click.Parameter, given: tuple[T, ...]) -> T | None:
    """Other options here repeat, so a second value must not quietly replace the first."""
    if len(given) > 1:
        raise click.BadParameter("give it only once")
    return given[0] if given else None


def _path_option[F: Callable[..., object]](*names: str, help: str, metavar: str = "PATH") -> Callable[[F], F]:
    return click.option(*names, type=options.PATH, multiple=True, callback=_once, metavar=metavar, help=help)


@click.command()
@click.argument("data", type=options.PATH)
@_path_option(
    "--trials",
    "trials_path",
    metavar="FILE",
    help="Kaldi's or VoxCeleb's form, keyed by utterance or by speaker.  [default: make some]",
)
@_path_option("--enrollments", metavar="DIR", help="The corpus that the trials enroll from.  [default: DATA]")
@_path_option("--scores", "scores_path", metavar="FILE", help="Write `enrollment test score` lines.")
@_path_option("--report", metavar="DIR", help="Write index.html there, with DET curves and histograms.")
@_path_option("--noise", help="A noise recording, or a folder of them, to add.")
@click.option(
    "--snr", "snrs", type=click.FloatRange(-30, 100), multiple=True, metavar="DB", help="Repeat it for several runs."
)
@_path_option("--rooms", help="A room response, or a folder of them, to apply.")
@click.option(
    "--both-sides", is_flag=True, help="Put enrollments and tests in the one room and noise that the seed picks."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--streaming/--no-streaming", default=True, show_default=True, help="Also measure live decisions.")
@options.jobs_option
@click.option(
    "--false-accept-rate",
    "rates",
    type=options.FALSE_ACCEPT_RATE,
    multiple=True,
    default=[0.01],
    show_default=True,
    help="Repeat it to compare several.",
)
@click.option(
    "--model",
    "bundles",
    multiple=True,
    default=[SHIPPED],
    metavar="BUNDLE",
    help=f"Repeat it to compare several. `{SHIPPED}` is the one that ships.",
)
@options.backend_option
@click.option(
    "--confirm", "networks", multiple=True, metavar="NETWORK", help="campplus, or an ONNX file. Repeat it to compare."
)
@click.option("--no-confirm", is_flag=True, help="Beside --confirm, measure each model alone too.")
@options.json_option
def evaluate(
    data: Path,
    trials_path: Path | None,
    enrollments: Path | None,
    scores_path: Path | None,
    report: Path | None,
    noise: Path | None,
    snrs: tuple[float, ...],
    rooms: Path | None,
    both_sides: bool,
    seed: int,
    streaming: bool,
    jobs: int | None,
    rates: tuple[float, ...],
    bundles: tuple[str, ...],
    backend: Backend | None,
    networks: tuple[str, ...],
    no_confirm: bool,
    as_json: bool,
) -> None:
    """Measure a model's error rates on a corpus.

    DATA is a folder of speaker/[session/]file, or a Kaldi data directory. The SNR is the ratio of RMS over the
    whole utterance.

    \b
    Example:
      edgesv evaluate data/dev --trials data/dev/trials --noise cafe.wav --snr 5 --report out
    """
    require("matplotlib", "train", "Evaluation")
    from edgesv.corpus.readers import read_corpus
    from edgesv.corpus.scenes import read_recordings
    from edgesv.corpus.workers import start_workers
    from edgesv.evaluation import summary, tables, trials
    from edgesv.evaluation.conditions import Condition
    from edgesv.evaluation.report import report_page
    from edgesv.evaluation.scoring import Experiment

    if bool(noise) != bool(snrs):
        raise click.UsageError("--noise and --snr go together")
    if enrollments and not trials_path:
        raise click.UsageError("--enrollments needs --trials")
    if len(rates) > 1 and not streaming:
        raise click.UsageError("rates apply to live decisions, which --no-streaming leaves out")
    corpus, enrolling = read_corpus(data), read_corpus(enrollments) if enrollments else None
    pairs = trials.read_trials(trials_path, corpus, enrolling) if trials_path else trials.make_trials(corpus, seed)
    stages = [None, *networks] if no_confirm or not networks else list(networks)
    models = [
        (bundle, edgesv.load_model(None if bundle == SHIPPED else bundle, backend=backend, confirm=network))
        for bundle, network in itertools.product(bundles, stages)
    ]
    sample_rates = {model.sample_rate for _, model in models}
    sounds = {rate: (read_recordings(rooms, rate), read_recordings(noise, rate)) for rate in sample_rates}
    for folder in filter(None, (report, scores_path and scores_path.parent)):
        folder.mkdir(parents=True, exist_ok=True)
    evaluations = []
    with start_workers(jobs) as workers:
        for (number, (bundle, model)), snr, rate in itertools.product(enumerate(models, 1), snrs or (0.0,), rates):
            condition = Condition(*sounds[model.sample_rate], snr, both_sides, seed)
            experiment = Experiment(model.spec(), condition, rate, streaming)
            result = summary.evaluate(experiment, corpus, pairs, workers, enrolling=enrolling)
            result.figures["bundle"] = bundle
            evaluations.append(result)
            if scores_path:
                marks = f"-{number}" * (len(models) > 1) + f"-{snr:g}dB" * (len(snrs) > 1)
                scores_path.with_stem(scores_path.stem + marks).write_text(result.score_lines(), encoding="utf-8")
            if as_json:
                options.print_json(result.figures)
            else:
                rows = _aligned(tables.table_rows(result.figures))
                click.echo("\n".join([*rows, "", *tables.sentences(result.figures), ""]))
    if len(evaluations) > 1 and not as_json:
        click.echo("\n".join(_aligned(tables.comparison_rows([each.figures for each in evaluations]))))
    if report:
        names = ["The default model" if bundle == SHIPPED else Path(bundle).resolve().name for bundle in bundles]
        page = report_page(f"{', '.join(names)} on {data.resolve().name}", evaluations)
        (report / "index.html").write_text(page, encoding="utf-8")


def _aligned(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip() for row in rows]
