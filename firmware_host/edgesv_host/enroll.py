"""enroll, from files or with prompts from the microphone."""

import itertools
from pathlib import Path

import click

import edgesv
from edgesv.api.phrase_enrollment import check_phrase
from edgesv.arrays import Array
from edgesv.audio.clips import Clip
from edgesv.cli import options
from edgesv.voices.quality import TARGET_SECONDS
from edgesv_host.commands import device_option
from edgesv_host.microphone import TICK_SECONDS, Gap, Microphone
from edgesv_host.saving import Destination, announce, announce_phrase, destination_options
from edgesv_host.takes import record_takes

PROMPTS = (
    "Please turn the kitchen lights down, and put on some quiet jazz while I chop the vegetables.",
    "What will the weather be like on Thursday, and should I pack a jacket or just an umbrella?",
    "Set a timer for eighteen minutes, then remind me to phone the garage before five o'clock.",
    "The younger children usually measure the rain in a blue jug outside the back door.",
    "Add oranges, cheese, fresh bread and a large box of tea to my shopping list.",
    "I enjoy a good long walk by the shore, though the wind can be very sharp in March.",
)
PROMPT_SECONDS = 3.0  # of speech, before a pause moves on to the next sentence
GIVE_UP_SECONDS = 12.0  # without speech


@click.command()
@click.argument("name")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=options.PATH)
@click.option("--phrase", metavar="TEXT", help="Enroll takes of these words: 3 to 10 files, or five spoken ones.")
@destination_options
@device_option
@options.channel_option
@options.model_option
@options.voices_network_options
@options.store_option
@options.json_option
def enroll(
    name: str,
    files: tuple[Path, ...],
    phrase: str | None,
    add: bool,
    replace: bool,
    keep_audio: bool | None,
    force: bool,
    device: str | None,
    channel: int | None,
    model_path: Path | None,
    confirm: options.Confirm,
    store_path: Path | None,
    as_json: bool,
) -> None:
    """Enroll a voice from files, or from the microphone.

    About 20 s of speech is best, through the microphone that will do the listening. The audio is kept with the
    voiceprint, readable by you alone, so that a new model can rebuild it.

    \b
    Examples:
      edgesv enroll ana
      edgesv enroll ana --add kitchen.wav
      edgesv enroll ana --add --phrase "hey jarvis"
    """
    destination = Destination(edgesv.Store(store_path), name, add, replace, keep_audio, force, phrase)
    model = destination.model_for(edgesv.load_model(model_path, backend="numpy", confirm=confirm))
    if phrase is not None:
        text = check_phrase(phrase, model, destination.earlier)
        takes: list[Clip] = [*map(options.audio_file, files)] or [*record_takes(text, model, device, channel)]
        voice = destination.enroll(takes, model, channel if files else None)
        announce_phrase(voice, text, not add, as_json)
    elif files:
        announce(destination.enroll([options.audio_file(file) for file in files], model, channel), model, as_json)
    else:
        announce(destination.enroll([_record(model, device, channel)], model), model, as_json)


def _record(model: edgesv.Model, device: str | None, channel: int | None) -> Array:
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    recorder, prompts = edgesv.Recorder(Microphone.sample_rate, model=model), itertools.cycle(PROMPTS)
    columns = "speech", BarColumn(), "{task.completed:.0f} of {task.total:.0f} s"
    with (
        Microphone(device, channel) as microphone,
        Progress(*columns, console=Console(stderr=True), transient=True) as bar,
    ):
        bar.console.print("Read aloud in your everyday voice, from where you will usually speak:")
        task, prompted, silence = bar.add_task("", total=TARGET_SECONDS), -PROMPT_SECONDS, 0.0
        for chunk in (item for item in microphone if not isinstance(item, Gap)):
            progress = recorder.feed(chunk)
            bar.update(task, completed=progress.speech_seconds)
            silence = 0 if recorder.speaking else silence + (len(chunk) / microphone.sample_rate or TICK_SECONDS)
            if progress.fraction == 1 or silence > GIVE_UP_SECONDS:
                break
            if not recorder.speaking and progress.speech_seconds >= prompted + PROMPT_SECONDS:
                prompted = progress.speech_seconds
                bar.console.print(f"\n  {next(prompts)}", style="bold", highlight=False)
    return recorder.audio
