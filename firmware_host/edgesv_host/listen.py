"""listen."""

import sys
from contextlib import ExitStack
from pathlib import Path

import click

import edgesv
from edgesv.cli import options
from edgesv.model.loading import Backend
from edgesv_host.commands import device_option
from edgesv_host.microphone import Gap, deliver
from edgesv_host.service import Heartbeat, until_stopped
from edgesv_host.sources import open_source
from edgesv_host.watching import VoiceWatcher

DECISIONS = (edgesv.EventKind.ACCEPT, edgesv.EventKind.REJECT, edgesv.EventKind.LOST)


@click.command()
@click.option("--input", "source", metavar="FILE", help="A file, or - for standard input.  [default: the microphone]")
@click.option("--rate", type=int, default=16000, show_default=True, help="Of raw 16-bit PCM on standard input.")
@click.option("--channels", type=int, default=1, show_default=True, help="Of raw 16-bit PCM on standard input.")
@device_option
@options.channel_option
@options.rate_options
@options.learn_option
@options.model_option
@options.backend_option
@options.voices_network_options
@options.store_option
@options.json_option
def listen(
    source: str | None,
    rate: int,
    channels: int,
    device: str | None,
    channel: int | None,
    false_accept_rate: float,
    learn: bool,
    model_path: Path | None,
    backend: Backend | None,
    confirm: options.Confirm,
    store_path: Path | None,
    as_json: bool,
) -> None:
    """Say who is speaking, as they speak.

    Prints decisions, or with --json every event. Voices that are enrolled or forgotten meanwhile take effect at once.

    \b
    Examples:
      edgesv listen --device USB
      arecord -f S16_LE -r 16000 | edgesv listen --input - --json
    """
    verifier, meters, decided = None, None, False

    def report(event: edgesv.Event) -> None:
        nonlocal decided
        if meters:
            meters.note(event)
        if as_json:
            options.print_json(event)
        elif event.kind in DECISIONS:
            print(options.describe_event(event), flush=True)  # the meters redirect print, and would miss click.echo
        elif event.reason == edgesv.Reason.SEVERAL_VOICES:
            print(options.describe_event(event, "ended"), flush=True)
        elif event.kind == edgesv.EventKind.SPEECH_END and not decided and event.nearest:
            print(options.describe_event(event, "undecided"), flush=True)
        decided = event.kind in DECISIONS or (decided and event.kind == edgesv.EventKind.SCORE)

    def follow_store() -> None:
        if verifier and watcher.refresh():
            verifier.set_voices(watcher.voices)

    with until_stopped(), ExitStack() as stack:
        model = edgesv.load_model(model_path, backend=backend, confirm=confirm)
        watcher, heartbeat = VoiceWatcher(edgesv.Store(store_path), model), Heartbeat()
        learner = stack.enter_context(edgesv.Learner(edgesv.Store(store_path), model=model)) if learn else None
        sample_rate, chunks = stack.enter_context(open_source(source, device, channel, rate, channels))
        verifier = edgesv.Verifier(
            watcher.voices,
            sample_rate,
            model=model,
            on_event=report,
            false_accept_rate=false_accept_rate,
            learner=learner,
        )
        if source is None:
            click.echo("Listening. Ctrl-C stops.", err=True)
        if sys.stderr.isatty() and sys.stdout.isatty() and not as_json:
            from edgesv_host.meters import Meters  # a service does not pay for rich

            meters = Meters(verifier)
            stack.enter_context(meters.shown())
        # However the loop ends early, whoever reads the events must not be left with an acceptance.
        stack.callback(verifier.interrupt)
        for chunk in chunks:
            heartbeat.beat()
            follow_store()
            if meters and not isinstance(chunk, Gap):
                meters.hear(chunk)
            deliver(chunk, verifier)
            if learner and source not in (None, "-"):
                learner.wait()  # a file would outrun it
        follow_store()
        verifier.flush()
