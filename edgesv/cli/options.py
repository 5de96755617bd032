"""Options that several commands share, and how results are printed."""

import dataclasses
import functools
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import click
from click.core import ParameterSource

from edgesv.audio.channels import MAX_CHANNELS
from edgesv.audio.files import File
from edgesv.events import Event, Reason, Result
from edgesv.model.calibration import MAX_FALSE_ACCEPT_RATE, MIN_FALSE_ACCEPT_RATE
from edgesv.model.policy import IDENTIFY_RATE

PATH = click.Path(path_type=Path)
type Confirm = str | Literal[False] | None

model_option = click.option(
    "--model", "model_path", type=PATH, metavar="BUNDLE", help="A model bundle.  [default: the one that ships]"
)
backend_option = click.option(
    "--backend", type=click.Choice(["onnx", "numpy"]), help="[default: onnx where onnxruntime is installed]"
)
confirm_option = click.option(
    "--confirm", metavar="NETWORK", help="Ask a pretrained network too: campplus, or the path of an ONNX file."
)
no_confirm_option = click.option(
    "--no-confirm", is_flag=True, help="Do without the network that the voices were enrolled with."
)
store_option = click.option(
    "--store", "store_path", type=PATH, metavar="DIR", help="The voices' folder.  [default: $EDGESV_STORE, or your own]"
)
channel_option = click.option(
    "--channel",
    type=click.IntRange(1, MAX_CHANNELS),
    help="Use this channel, counted from 1.  [default: the first that is not dead]",
)
learn_option = click.option(
    "--learn", is_flag=True, help="Extend each voice with utterances that are surely its own. This stores speech."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print results as JSON, one object a line.")
jobs_option = click.option("--jobs", type=click.IntRange(1, 1024), help="Worker processes.  [default: one a core]")
FALSE_ACCEPT_RATE = click.FloatRange(MIN_FALSE_ACCEPT_RATE, MAX_FALSE_ACCEPT_RATE)
false_accept_rate_option = click.option(
    "--false-accept-rate",
    type=FALSE_ACCEPT_RATE,
    default=0.01,
    show_default=True,
    help="The chance that a stranger's utterance is accepted as any voice.",
)


def rate_options[R](command: Callable[..., R]) -> Callable[..., R]:
    """--false-accept-rate, and --identify, which changes its default."""

    @false_accept_rate_option
    @click.option(
        "--identify", is_flag=True, help=f"Name people generously, at a rate of {IDENTIFY_RATE}. Unlock nothing by it."
    )
    @functools.wraps(command)
    def merged(*arguments: Any, identify: bool, **options: Any) -> R:
        if (
            identify
            and click.get_current_context().get_parameter_source("false_accept_rate") == ParameterSource.DEFAULT
        ):
            options["false_accept_rate"] = IDENTIFY_RATE
        return command(*arguments, **options)

    return merged


def voices_network_options[R](command: Callable[..., R]) -> Callable[..., R]:
    """--confirm and --no-confirm, as the one argument `confirm` of `load_model`."""

    @confirm_option
    @no_confirm_option
    @functools.wraps(command)
    def merged(*arguments: Any, confirm: str | None, no_confirm: bool, **options: Any) -> R:
        if no_confirm and confirm is not None:
            raise click.UsageError("choose one of --confirm and --no-confirm")
        options["confirm"] = False if no_confirm else confirm
        return command(*arguments, **options)

    return merged


def audio_file(path: Path) -> File:
    """A lone dash is standard input."""
    return sys.stdin.buffer if str(path) == "-" else path


def print_json(value: Any) -> None:
    click.echo(json.dumps(dataclasses.asdict(value) if dataclasses.is_dataclass(value) else value))  # type: ignore[arg-type]


def describe_scores(scores: dict[str, float]) -> str:
    return "  ".join(f"{name} {score:+.1f}" for name, score in scores.items())


def describe_reason(outcome: Event | Result) -> str:
    if not outcome.reason:
        return ""
    if outcome.reason == Reason.SEVERAL_VOICES:
        when = ", ".join(f"{start:.1f} to {stop:.1f} s" for start, stop in outcome.spans)
        return f"({outcome.reason}: someone else talked too{when and f'; {outcome.nearest} from {when}'})"
    needed = "" if outcome.threshold is None else f"; {outcome.nearest} needed {outcome.threshold:+.1f}"
    return f"({outcome.reason}{needed})"


def describe_event(event: Event, label: str | None = None) -> str:
    what = f"{label or event.kind} {event.speaker or ''}"
    return f"{event.time:8.2f} s  {what:<20} {describe_scores(event.scores)}  {describe_reason(event)}".rstrip()
