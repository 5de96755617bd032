"""verify, list and forget."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

import edgesv
from edgesv.api.enrollment import without_recordings
from edgesv.cli import options
from edgesv.model.loading import Backend
from edgesv.voices.hearing import talking_seconds
from edgesv.voices.phrases import templates
from edgesv.voices.quality import Quality, assess
from edgesv.voices.voiceprint import AUDIO_RATE

EXIT_CODES = {edgesv.Decision.ACCEPT: 0, edgesv.Decision.REJECT: 1, edgesv.Decision.UNDECIDED: 3}


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.argument("file", type=options.PATH)
@click.option("--phrase", metavar="TEXT", help="FILE holds these words, of which NAME has enrolled takes.")
@options.channel_option
@options.rate_options
@options.model_option
@options.backend_option
@options.voices_network_options
@options.store_option
@options.json_option
def verify(
    names: tuple[str, ...],
    file: Path,
    phrase: str | None,
    channel: int | None,
    false_accept_rate: float,
    model_path: Path | None,
    backend: Backend | None,
    confirm: options.Confirm,
    store_path: Path | None,
    as_json: bool,
) -> None:
    """Say whether FILE is NAME speaking, or with --identify and no NAME, who. A FILE of - is standard input.

    Exits with 0 for accept, 1 for reject, 2 for an error and 3 for undecided.

    \b
    Examples:
      edgesv verify ana message.wav && echo "it is Ana"
      edgesv verify --identify message.wav
    """
    # A script's empty variable must not turn into "anyone".
    if len(names) != 1 and not click.get_current_context().params["identify"]:
        raise click.UsageError("give one NAME and a FILE, or --identify")
    model = edgesv.load_model(model_path, backend=backend, confirm=confirm)
    store = edgesv.Store(store_path)
    voices = [store.load(name, model) for name in dict.fromkeys(names)] or store.voices(model)
    if not voices:
        raise edgesv.VoiceError(f"no voices in {store.path}; add one with: edgesv enroll NAME")
    audio = options.audio_file(file)
    result = edgesv.verify(
        voices, audio, model=model, false_accept_rate=false_accept_rate, channel=channel, phrase=phrase
    )
    for voice in voices:
        if voice.name == result.passed:  # the audio may have been long in coming
            store.as_found(voice)
    if as_json:
        options.print_json(result)
    else:
        evidence = f"{options.describe_scores(result.scores)}  on {result.speech_seconds:.1f} s of speech"
        evidence = f"{evidence}  {options.describe_reason(result)}" if result.scores else "no speech found"
        who = f" {result.speaker}" if result.speaker and len(names) != 1 else ""
        click.echo(f"{result.decision}{who}  {evidence}".rstrip())
        if result.note:
            click.echo(result.note, err=True)
    raise SystemExit(EXIT_CODES[result.decision])


@click.command("list")
@click.argument("name", required=False)
@options.model_option
@options.store_option
@options.json_option
def list_voices(name: str | None, model_path: Path | None, store_path: Path | None, as_json: bool) -> None:
    """Show the enrolled voices, or the quality and the recordings of one.

    With --model, also rebuild any that were made for another one.

    \b
    Examples:
      edgesv list --json
      edgesv list ana
    """
    store = edgesv.Store(store_path)
    if name is not None:
        model = edgesv.load_model(model_path, backend="numpy", confirm=False)
        _show_voice(store.load(name, model if model_path else None), model, as_json)
        return
    rebuilding = edgesv.load_model(model_path, backend="numpy", confirm=False) if model_path else None
    rows = [_summary(voice) for voice in store.each_voice(rebuilding)]
    rows.sort(key=lambda row: str(row["name"]))
    if as_json:
        options.print_json(rows)
        return
    for row in rows:
        click.echo(_describe(row))
    if not rows:
        click.echo(f"No voices in {store.path}. Add one with: edgesv enroll NAME", err=True)


def _summary(voice: edgesv.Voiceprint) -> dict[str, Any]:
    return {
        "name": voice.name,
        "speech_seconds": voice.speech_seconds,
        "model": voice.model_id,
        "keeps_audio": bool(voice.clips),
    }


def _describe(summary: dict[str, Any]) -> str:
    kept = "audio" if summary["keeps_audio"] else "no audio"
    return f"{summary['name']}\t{summary['speech_seconds']:.0f} s of speech\t{kept} kept"


def _show_voice(voice: edgesv.Voiceprint, model: edgesv.Model, as_json: bool) -> None:
    try:
        quality = assess(voice, model)
    except edgesv.EdgeSVError as error:  # this model cannot use it, but it can still be listed
        quality = Quality("poor", [f"{error}."])
    recordings = [
        {"number": number, "seconds": len(clip) / AUDIO_RATE, "speech_seconds": round(talking_seconds(clip, model), 2)}
        for number, clip in enumerate(voice.clips, start=1)
    ]
    phrases = [{"text": text, "takes": len(templates(phrase, "takes"))} for text, phrase in voice.phrases.items()]
    learned = [
        {
            "time": datetime.fromtimestamp(time).astimezone().isoformat(timespec="seconds"),
            "speech_seconds": round(lesson.speech_seconds, 2),
        }
        for lesson, time in voice.learned
    ]
    if as_json:
        parts = {"recordings": recordings, "phrases": phrases, "learned": learned}
        options.print_json(_summary(voice) | vars(quality) | parts)
        return
    click.echo(_describe(_summary(voice)))
    click.echo(" ".join([f"Quality: {quality.grade}.", *quality.advice]))
    for row in recordings:
        click.echo(f"recording {row['number']}\t{row['seconds']:.1f} s\t{row['speech_seconds']:.1f} s of speech")
    if len(recordings) > 1:
        click.echo("The last is the newest. To remove one: edgesv forget NAME --recording NUMBER", err=True)
    for phrase in phrases:
        click.echo(f"phrase\t{phrase['text']}\t{phrase['takes']} takes")
    for lesson in learned:
        click.echo(f"learned\t{lesson['time']}\t{lesson['speech_seconds']:.1f} s of speech")
    if learned:
        click.echo("To drop what was learned: edgesv forget NAME --learned", err=True)


@click.command()
@click.argument("name")
@click.option(
    "--recording",
    "numbers",
    type=click.IntRange(1),
    multiple=True,
    metavar="NUMBER",
    help="Delete only this recording, as `edgesv list NAME` numbers them. May be repeated.",
)
@click.option("--phrase", metavar="TEXT", help="Delete only this phrase.")
@click.option("--learned", is_flag=True, help="Delete only what --learn has added.")
@options.model_option
@options.store_option
@options.json_option
def forget(
    name: str,
    numbers: tuple[int, ...],
    phrase: str | None,
    learned: bool,
    model_path: Path | None,
    store_path: Path | None,
    as_json: bool,
) -> None:
    """Delete a voice and the audio kept with it, or a part of it.

    \b
    Examples:
      edgesv forget ana
      edgesv forget ana --recording 2
      edgesv forget ana --learned
    """
    store = edgesv.Store(store_path)
    if bool(numbers) + (phrase is not None) + learned > 1:
        raise click.UsageError("choose one of --recording, --phrase and --learned")
    if learned:
        count = len(store.load(name).learned)
        report = _summary(store.update(name, edgesv.Voiceprint.without_learning)) | {"forgotten_learned": True}
        text = f"Forgot what {name} had learned." if count else f"{name} had learned nothing that was saved yet."
        text += " Lessons that a running program still holds are dropped too."
    elif phrase is not None:
        voice = store.update(name, lambda voice: voice.without_phrase(phrase))
        report, text = _summary(voice) | {"forgotten_phrase": phrase}, f'Forgot how {name} says "{phrase}".'
        text += " The voice's recordings stay, even if they are takes of it." * bool(voice.clips)
    elif numbers:
        model, count = edgesv.load_model(model_path, backend="numpy", confirm=False), len(store.load(name).learned)
        voice = store.update(name, lambda voice: without_recordings(voice, [number - 1 for number in numbers], model))
        report = _summary(voice) | {"forgotten_recordings": sorted(set(numbers))}
        which = ", ".join(map(str, sorted(set(numbers))))
        text = f"Forgot recording {which} of {name}, who now has {voice.speech_seconds:.0f} s of speech."
        text += " What it had learned went too, since that recording may have vouched for it." * bool(count)
        text += " Its phrases keep their own takes; --phrase deletes one." * bool(voice.phrases)
    else:
        store.forget(name)
        report, text = {"forgotten": name}, f"Forgot {name}."
        if near := store.near_names(name):
            report["near_names"] = near
            text += " Still enrolled, under nearly that name: " + ", ".join(f"'{other}'" for other in near) + "."
    if as_json:
        options.print_json(report)
    else:
        click.echo(text)
