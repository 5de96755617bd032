"""export."""

import tempfile
import warnings
from pathlib import Path

import click

import edgesv
from edgesv.cli import options
from edgesv.errors import EdgeSVError, require


@click.command()
@click.argument("source", metavar="[DIR]", type=options.PATH, required=False)
@click.argument("more_voices", metavar="", nargs=-1)
@click.option("--out", type=options.PATH, help="The bundle's folder, or with --voices an .onnx file.")
@click.option(
    "--device", type=options.PATH, help="Write listen.onnx and enroll.onnx, and any --voices, to this folder."
)
@click.option("--voices", multiple=True, metavar="NAME", help="Write a standalone scorer for these voices. Repeatable.")
@click.option("--float32", is_flag=True, help="Do not quantize.")
@options.false_accept_rate_option
@options.model_option
@options.no_confirm_option
@options.store_option
@options.json_option
def export(
    source: Path | None,
    more_voices: tuple[str, ...],
    out: Path | None,
    device: Path | None,
    voices: tuple[str, ...],
    float32: bool,
    false_accept_rate: float,
    model_path: Path | None,
    no_confirm: bool,
    store_path: Path | None,
    as_json: bool,
) -> None:
    """Write a trained model as a bundle, voices as one ONNX file, or the engine for a device.

    DIR is what `edgesv train` wrote. With --voices or --device it is a bundle, by default the one that ships.

    \b
    Examples:
      edgesv export trained --out my-bundle
      edgesv export --voices ana --voices ben --out family.onnx
      edgesv export --device engine --voices ana
    """
    # It imports a switch that scikit-learn 1.10 warns is no longer needed.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        require("skl2onnx", "train", "Export")
    from edgesv_export.device.files import VOICE_FILES, device_files
    from edgesv_export.standalone import standalone_scorer
    from edgesv_export.writer import write_bundle

    if not (target := out or device) or (out and device):
        raise click.UsageError("give either --out or --device")
    if more_voices and not voices:
        raise click.UsageError("give one folder, or --voices")
    if voices or device:
        store = edgesv.Store(store_path)
        if voices and source and not source.exists() and str(source) in store:
            source, more_voices = None, (str(source), *more_voices)
        model = edgesv.load_model(source or model_path, backend="numpy", confirm=False)
        chosen = [store.load(name, model) for name in dict.fromkeys((*voices, *more_voices))]
        if not no_confirm and (weakened := [voice.name for voice in chosen if voice.network]):
            raise EdgeSVError(
                f"'{weakened[0]}' was enrolled with a confirming network, which an export cannot hold; "
                "pass --no-confirm to have the model alone judge that voice"
            )
        if device:
            files = {device / name: data for name, data in device_files(model, chosen, false_accept_rate).items()}
            device.mkdir(parents=True, exist_ok=True)
        else:
            files = {target: standalone_scorer(model, chosen, false_accept_rate).SerializeToString()}
        _write(files, private=[path for path in files if not device or path.name in VOICE_FILES])
        for stale in {device / name for name in VOICE_FILES} - set(files) if device else ():
            stale.unlink(missing_ok=True)
        size = sum(map(len, files.values()))
    elif source:
        write_bundle(source, target, quantize=not float32)
        size = sum(path.stat().st_size for path in target.iterdir())
    else:
        raise click.UsageError("give one trained folder, or --voices")
    if as_json:
        options.print_json({"path": str(target), "bytes": size})
    else:
        click.echo(f"Wrote {target} ({size / 1e6:.1f} MB).")


def _write(files: dict[Path, bytes], private: list[Path]) -> None:
    """No file is replaced until all are written. The private ones hold voiceprints."""
    folder = next(iter(files)).parent
    try:
        with tempfile.TemporaryDirectory(prefix=".new-", dir=folder) as drafts:
            for path, content in files.items():
                (draft := Path(drafts, path.name)).touch(0o600 if path in private else 0o666)
                draft.write_bytes(content)
            for path in files:
                Path(drafts, path.name).replace(path)
    except OSError as error:
        raise EdgeSVError(f"cannot write {', '.join(map(str, files))}: {error.strerror}") from error
