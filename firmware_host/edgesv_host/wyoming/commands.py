"""wyoming and wyoming-enroll."""

import asyncio
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

import edgesv
from edgesv.arrays import Array
from edgesv.cli import options
from edgesv.errors import require
from edgesv.model.loading import Backend
from edgesv.model.policy import IDENTIFY_RATE
from edgesv.voices.lessons import can_learn
from edgesv.voices.quality import TARGET_SECONDS
from edgesv_host.enroll import PROMPTS
from edgesv_host.outlets import outlets
from edgesv_host.saving import Destination, announce, destination_options
from edgesv_host.service import until_stopped
from edgesv_host.watching import VoiceWatcher
from edgesv_host.wyoming.choices import GATE_RATE, Choices
from edgesv_host.wyoming.history import KEPT_REQUESTS, History
from edgesv_host.wyoming.rulings import Ruling

PAGE = "127.0.0.1:10380"


def topic_options[R](command: Callable[..., R]) -> Callable[..., R]:
    def checked(pattern: str, _: click.Context, __: click.Parameter, text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise click.BadParameter("it takes letters, digits, _ and -")
        return text

    for flag, default, pattern, meaning in (
        ("--mqtt-prefix", "homeassistant", r"[\w-]+(/[\w-]+)*", "Home Assistant's discovery prefix."),
        ("--mqtt-node", "proxy", r"[\w-]+", "This proxy's name in its topics."),
    ):
        check = partial(checked, pattern)
        command = click.option(flag, default=default, show_default=True, callback=check, help=meaning)(command)
    return command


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
@topic_options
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
    mqtt_prefix: str,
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
    from edgesv_host.wyoming.mqtt import Publisher, Topics
    from edgesv_host.wyoming.page.api import Api
    from edgesv_host.wyoming.page.server import page
    from edgesv_host.wyoming.proxy import Proxy
    from edgesv_host.wyoming.sensor import SpeakerSensor
    from edgesv_host.wyoming.serving import serve

    addresses, service, publisher = [Address.parse(uri) for uri in uris], Address.parse(upstream), None
    if service in addresses:
        raise click.UsageError("--uri and --upstream must differ")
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

    with outlets() as logs, until_stopped(), ExitStack() as stack:
        model, store = edgesv.load_model(model_path, backend=backend, confirm=confirm), edgesv.Store(store_path)
        folder = store.path.absolute()
        if mqtt:
            stack.callback((publisher := Publisher(mqtt, Topics(mqtt_node, mqtt_prefix))).close)
        may_learn = learn or (not no_page and can_learn(model))
        proxy = Proxy(
            service,
            model,
            VoiceWatcher(store, model),
            Choices(folder, identify, false_accept_rate, learn, has_page=not no_page),
            report,
            tag=tag,
            sensor=SpeakerSensor(publisher) if publisher else None,
            history=History(0 if no_page else KEPT_REQUESTS),
            learner=stack.enter_context(edgesv.Learner(store, model=model)) if may_learn else None,
        )
        parts = [proxy.desk.open(folder)]
        if not no_page:
            parts.append(page(Api(proxy, store, logs), page_address, folder, ingress, optional=page_at is None))
        if zeroconf:
            parts.append(require("edgesv_host.wyoming.announcing", "wyoming", "--zeroconf").announced(addresses))
        asyncio.run(serve(proxy, addresses, parts))


@click.command("wyoming-clear")
@click.option("--mqtt", required=True, metavar="URL", help="The broker, as for `edgesv wyoming`.")
@topic_options
def wyoming_clear(mqtt: str, mqtt_node: str, mqtt_prefix: str) -> None:
    """Delete a stopped proxy's retained MQTT topics, and with them its entities in Home Assistant.

    \b
    Example:
      edgesv wyoming-clear --mqtt mqtt://edgesv@broker.local
    """
    require("paho.mqtt", "wyoming", "Clearing MQTT topics")
    from edgesv_host.wyoming.mqtt import Topics, clear_retained

    clear_retained(mqtt, Topics(mqtt_node, mqtt_prefix))
    click.echo(f"Cleared the topics of '{mqtt_node}'.")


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
    keep_audio: bool | None,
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
