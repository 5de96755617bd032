"""embed."""

from pathlib import Path

import click

import edgesv
from edgesv.cli import options


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.PATH)
@options.channel_option
@options.model_option
@options.confirm_option
def embed(files: tuple[Path, ...], channel: int | None, model_path: Path | None, confirm: str | None) -> None:
    """Print a unit vector for each FILE, as a line of JSON.

    The product of two is higher where the talker is the same. A file that cannot be used is named on standard error,
    and the exit code is then 2.

    \b
    Example:
      edgesv embed calls/*.wav > vectors.jsonl
    """
    model, failures = edgesv.load_model(model_path, confirm=confirm), 0
    for file in files:
        try:
            vector = edgesv.embed(options.audio_file(file), model=model, channel=channel)
        except edgesv.AudioError as error:
            click.echo(f"error: {error}" if str(file) in str(error) else f"error: {file}: {error}", err=True)
            failures += 1
        else:
            options.print_json({"file": str(file), "vector": [round(value, 6) for value in vector.tolist()]})
    raise SystemExit(2 if failures else 0)
