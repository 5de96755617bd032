"""wyoming and wyoming-enroll."""

import asyncio
import re
from contextlib import ExitStack
from pathlib import Path

import click

import edgesv
from edgesv.arrays import Array
from edgesv.cli import options
from edgesv.errors import require
from edgesv.model.loading import Backend
from edgesv.model.policy import IDENTIFY_RATE
from edgesv.voices.quality import TARGET_SECONDS
from edgesv_host.enroll import PROMPTS
from edgesv_host.saving import Destination, announce, destination_options
from edgesv_host.service import until_stopped
from edgesv_host.watching import VoiceWatcher
from edgesv_host.wyoming.history import KEPT_REQUESTS, History
from edgesv_host.wyoming.rulings import Ruling
from edgesv_host.wyoming.strictness import GATE_RATE, Strictness

PAGE = "127.0.0.1:10380"


@click.command()
@click.option(
    "--uri",
    "uris",
    multiple=True,
    default=["tcp://127.0.0.1:10301"],
    show_default=True,
    metavar="URI",
    help="Where to listen. Repeat it to give each satellite a port.",
)
@click.option("--upstream", required=True, metavar="URI", help="The speech-to-text service.")
@click.option("--identify", is_flag=True, help="Pass everyone, and only say who spoke.")
@click.option(
    "--false-accept-rate",
    type=options.FALSE_ACCEPT_RATE,
    help=f"Overrides the page's strictness.  [default: {GATE_RATE}, or {IDENTIFY_RATE} with --identify]",
)
@click.option("--tag", is_flag=True, help="Begin the text with [NAME], for LLM agents. It breaks built-in intents.")
@options.learn_option
@click.option("--page", "page_at", metavar="HOST:PORT", help=f"Where to serve the web page.  [default: {PAGE}]")
@click.option("--no-page", is_flag=True, help="Serve no page, and keep no request's audio.")
@click.option("--ingress", is_flag=True, help="Serve the page to Home Assistant's ingress alone, without a token.")
@click.option("--zeroconf", is_flag=True, help="Announce the proxy, so that Home Assistant discovers it.")
@click.option("--mqtt", metavar="URL", help="Publish who spoke, to mqtt://user@host. Password: $EDGESV_MQTT_PASSWORD.")
@click.option(
    "--mqtt-node", default="proxy", show_default=True, metavar="NAME", help="This proxy's name in its topics."
)
@options.model_option
@options.backend_option
@options.voices_network_options
@options.store_option
@options.json_option
def wyoming(
    uris: tuple[str, ...],
    upstream: str,
    identify: bool,
    false_accept_rate: float | None,
    tag: bool,
    learn: bool,
    page_at: str | None,
    no_page: bool,
    ingress: bool,
    zeroconf: bool,
    mqtt: str | None,
    mqtt_node: str,
    model_path: Path | None,
    backend: Backend | None,
    confirm: options.Confirm,
    store_path: Path | None,
    as_json: bool,
) -> None:
    """Pass only enrolled voices to a Wyoming speech-to-text service.

    An accepted voice gets its transcript, with the speaker in the context. Anyone else gets an empty one.
    A web page enrolls people, and shows why a request was refused.

    \b
    Example:
      edgesv wyoming --uri tcp://127.0.0.1:10301 --upstream tcp://127.0.0.1:10300 --confirm campplus
    """
    for module in ("wyoming", "paho.mqtt", "aiohttp"):
        require(module, "wyoming", "The Wyoming proxy")
    from edgesv_host.wyoming.link import Address
    from edgesv_host.wyoming.mqtt import Publisher
    from edgesv_host.wyoming.page.api import Api
    from edgesv_host.wyoming.page.server import page
    from edgesv_host.wyoming.proxy import Proxy
    from edgesv_host.wyoming.sensor import SpeakerSensor
    from edgesv_host.wyoming.serving import serve

    addresses, service, publisher = [Address.parse(uri) for uri in uris], Address.parse(upstream), None
    if service in addresses:
        raise click.UsageError("--uri and --upstream must differ")
    if not re.fullmatch(r"[\w-]+", mqtt_node, re.ASCII):
        raise click.UsageError("--mqtt-node takes letters, digits, _ and -")
    if no_page and (page_at or ingress):
        raise click.UsageError("--no-page goes with neither --page nor --ingress")
    try:
        page_address = Address.parse(f"tcp://{page_at or PAGE}")
    except edgesv.EdgeSVError as error:
        raise click.UsageError(f"--page takes an address like {PAGE}, not '{page_at}'") from error

    def report(ruling: Ruling) -> None:
        if publisher:
            publisher.publish(ruling)
        if as_json:
            options.print_json(ruling)
        else:
            click.echo(ruling)

    with until_stopped(), ExitStack() as stack:
        model, store = edgesv.load_model(model_path, backend=backend, confirm=confirm), edgesv.Store(store_path)
        folder = store.path.absolute()
        if mqtt:
            stack.callback((publisher := Publisher(mqtt, mqtt_node)).close)
        proxy = Proxy(
            service,
            model,
            VoiceWatcher(store, model),
            Strictness(folder, identify, false_accept_rate),
            report,
            identify=identify,
            tag=tag,
            sensor=SpeakerSensor(publisher) if publisher else None,
            history=History(0 if no_page else KEPT_REQUESTS),
            learner=stack.enter_context(edgesv.Learner(store, model=model)) if learn else None,
        )
        parts = [proxy.desk.open(folder)]
        if not no_page:
            api = Api(proxy, store, list(map(str, addresses)))
            parts.append(page(api, page_address, folder, ingress, optional=page_at is None))
        if zeroconf:
            parts.append(require("edgesv_host.wyoming.announcing", "wyoming", "--zeroconf").announced(addresses))
        asyncio.run(serve(proxy, addresses, parts))


@click.command("wyoming-enroll")
@click.argument("name")
@click.option(
    "--satellite", metavar="WHO", help="Its IP address, or the --uri that it uses.  [default: the first to speak]"
)
@click.option(
    "--timeout", type=click.IntRange(1, 900), default=180, show_default=True, help="Seconds until it expires."
)
@destination_options
@options.model_option
@options.voices_network_options
@options.store_option
@options.json_option
def wyoming_enroll(
    name: str,
    satellite: str | None,
    timeout: int,
    add: bool,
    replace: bool,
    keep_audio: bool,
    force: bool,
    model_path: Path | None,
    confirm: options.Confirm,
    store_path: Path | None,
    as_json: bool,
) -> None:
    """Enroll a voice through a satellite's own microphone.

    Run it where `edgesv wyoming` is running. Meanwhile, what that satellite hears is not passed on as a command.
    Nothing is saved until you confirm here.

    \b
    Example:
      edgesv wyoming-enroll ana --satellite tcp://0.0.0.0:10302
    """
    require("wyoming", "wyoming", "Enrolling through a satellite")
    destination = Destination(edgesv.Store(store_path), name, add, replace, keep_audio, force)
    model = destination.model_for(edgesv.load_model(model_path, backend="numpy", confirm=confirm))
    clips = asyncio.run(_gather(destination.store.path.absolute(), satellite, timeout, model))
    if not click.confirm(f"Was all of that {name}, and no one else?", err=True):
        raise edgesv.EnrollmentError("not confirmed, so nothing was saved")
    announce(destination.enroll(clips, model), model, as_json)


async def _gather(store: Path, satellite: str | None, timeout: int, model: edgesv.Model) -> list[Array]:
    from edgesv_host.wyoming.enrolling import borrow_satellite

    recorder, clips = edgesv.Recorder(model=model), []
    async with borrow_satellite(store, satellite, timeout) as requests:
        click.echo(f"Wake the satellite before each sentence, and say:\n  {PROMPTS[0]}", err=True)
        async for heard in requests:
            clips.append(heard.samples)
            progress = recorder.feed(heard.samples)
            click.echo(
                f"{heard.satellite} heard {heard.text!r} ({progress.speech_seconds:.0f} of {TARGET_SECONDS:.0f} s)",
                err=True,
            )
            if progress.fraction == 1:
                return clips
            click.echo(f"  {PROMPTS[len(clips) % len(PROMPTS)]}", err=True)
    raise edgesv.EnrollmentError(f"the enrollment expired after {timeout} s, or the proxy stopped; nothing was saved")
