"""train and calibrate. Their heavy imports wait until they run, so that `edgesv --help` works without the extra."""

from pathlib import Path

import click

from edgesv.cli import options
from edgesv.errors import require
from edgesv.model.calibration import Look

PHRASE_HOMES = 3

noise_option = click.option(
    "--noise", type=options.PATH, metavar="DIR", help="Recorded noises, to add to synthetic ones."
)
rooms_option = click.option(
    "--rooms", type=options.PATH, metavar="DIR", help="Room responses, to add to synthetic ones."
)


@click.command()
@click.argument("recipe")
@click.argument("corpora", metavar="CORPUS...", type=options.PATH, nargs=-1, required=True)
@click.option("--out", type=options.PATH, required=True, metavar="DIR", help="Run again with the same one to resume.")
@noise_option
@rooms_option
@options.jobs_option
@click.option(
    "--scheduler", metavar="ADDRESS", help="A Dask scheduler whose workers see CORPUS and DIR as this machine does."
)
@click.option("--device", default="cpu", show_default=True, help="Where torch trains a network, such as cuda.")
@options.json_option
def train(
    recipe: str,
    corpora: tuple[Path, ...],
    out: Path,
    noise: Path | None,
    rooms: Path | None,
    jobs: int | None,
    scheduler: str | None,
    device: str,
    as_json: bool,
) -> None:
    """Train a model from a recipe.

    RECIPE is a TOML file or the name of a shipped one. Each CORPUS is a folder of speaker/[session/]file, or a
    Kaldi data directory.

    \b
    Example:
      edgesv train default LibriSpeech/train-clean-100 --out trained
    """
    from edgesv.training.recipe import read_recipe

    settings = read_recipe(recipe)
    if any(system.kernel["kind"] == "network" for system in settings.systems.values()):
        require("torch", "network", "Training a network kernel")
        from edgesv.training.network.fitting import checked_device

        checked_device(device)
    from edgesv.corpus.workers import start_workers
    from edgesv.training import pipeline

    with start_workers(jobs, scheduler) as workers:
        summary = pipeline.train(settings, corpora, out, workers, noise, rooms, device)
    if as_json:
        options.print_json(summary)
    else:
        click.echo(
            f"Trained on {summary.speakers} speakers and calibrated on {summary.held_out} more, {summary.hours:.1f} h "
            f"in all; {summary.unreadable} unreadable. Next: edgesv export {out} --out BUNDLE"
        )


@click.command()
@click.argument("corpora", metavar="DATA...", type=options.PATH, nargs=-1, required=True)
@click.option("--out", type=options.PATH, required=True, metavar="BUNDLE", help="Where to write the new bundle.")
@click.option("--speakers", type=options.PATH, metavar="FILE", help="Use only the speakers listed, one a line.")
@click.option("--sample", type=click.IntRange(8), metavar="N", help="Use N speakers, evenly from each sex and age.")
@click.option("--phrases", is_flag=True, help="Fit the calibration for phrases instead, on repeated words.")
@click.option(
    "--fuse/--no-fuse",
    help="Weigh the model's own scores with the confirming network's, which otherwise decides alone.",
)
@click.option("--anew", is_flag=True, help="Fit all of it again, whether or not that does better on these speakers.")
@click.option("--homes", type=click.IntRange(1, 1000), help="1 is the audio as recorded.  [default: 12; for phrases 3]")
@click.option("--margin", type=click.FloatRange(0, 20), help="Nats added to each threshold.  [default: the model's]")
@noise_option
@rooms_option
@options.jobs_option
@options.model_option
@options.confirm_option
@options.json_option
def calibrate(
    corpora: tuple[Path, ...],
    out: Path,
    speakers: Path | None,
    sample: int | None,
    phrases: bool,
    fuse: bool,
    anew: bool,
    homes: int | None,
    margin: float | None,
    noise: Path | None,
    rooms: Path | None,
    jobs: int | None,
    model_path: Path | None,
    confirm: str | None,
    as_json: bool,
) -> None:
    """Refit a model's calibration on your own recordings.

    DATA is laid out as for `train`, and holds at least 8 speakers whom the model was not trained on. With
    --confirm, fit the calibration for that network instead. A calibration is changed only as far as
    cross-validation shows a gain. Enrolled voices stay valid.

    \b
    Example:
      edgesv calibrate recordings --out my-bundle
    """
    from edgesv.corpus.readers import read_corpora
    from edgesv.corpus.scenes import make_augmenter
    from edgesv.corpus.workers import start_workers
    from edgesv.model.loading import load_model
    from edgesv.training.calibration.refit import refit
    from edgesv.training.phrases.fitting import read_sources, refit_phrases
    from edgesv.training.recipe import CalibrationSettings

    if phrases and (sample or fuse):
        raise click.UsageError("--sample and --fuse do not apply to --phrases")
    model = load_model(model_path, backend="numpy", confirm=confirm if phrases else None)
    margin = model.calibration.safety_margin if margin is None else margin
    augmenter = make_augmenter(model.sample_rate, noise, rooms)
    choice = None
    with start_workers(jobs) as workers:
        if phrases:
            sources = read_sources(corpora, speakers)
            fitted = refit_phrases(model, sources, out, augmenter, homes or PHRASE_HOMES, margin, workers)
        else:
            corpus = read_corpora(corpora).only(speakers) if speakers else read_corpora(corpora)
            settings = CalibrationSettings(homes=homes or CalibrationSettings.homes, safety_margin=margin)
            fitted, choice = refit(model.bundle, corpus, out, confirm, augmenter, settings, workers, fuse, sample, anew)
    threshold, lowest = fitted.level(0.01), fitted.table(Look.RECORDING).rates[-1]
    if as_json:
        figures = {"calibration": fitted.id, "threshold": threshold, "lowest_measured_rate": lowest}
        if choice:
            figures |= {"action": choice.action, "before": choice.before._asdict(), "after": choice.after._asdict()}
        options.print_json({"bundle": str(out)} | figures)
    else:
        if choice:
            click.echo(
                f"Judged the calibration on held-out speakers, and {choice.action}. At a rate of 1%, misses go from "
                f"{choice.before.misses:.1f}% to {choice.after.misses:.1f}%, and false accepts from "
                f"{choice.before.false_accepts:.1f}% to {choice.after.false_accepts:.1f}%."
            )
        click.echo(
            f"Wrote {out}, with the calibration {fitted.id}. The level for 1% false accepts is {threshold:.2f}, "
            f"before each voice's risk; those for rates below {lowest:.1%} are extrapolated."
        )
