"""Whether an enrollment makes, extends or replaces a voice, shared by the commands that enroll."""

import dataclasses
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import click

import edgesv
from edgesv.api.enrollment import without_any_audio
from edgesv.api.enrollment_checks import check_extendable, resembled
from edgesv.api.extending import save_addition
from edgesv.audio.clips import Clip
from edgesv.cli import options
from edgesv.voices.building import fit_to_model
from edgesv.voices.networks import for_voices
from edgesv.voices.phrases import templates
from edgesv.voices.quality import DROPPED_SECONDS, assess

NOT_CONFIRMED = "not confirmed, so nothing was saved"


def destination_options(command: Callable[..., Any]) -> Callable[..., Any]:
    keep_help = (
        "Without its audio, a voice must be enrolled again for each new model.  "
        "[default: keep, unless the voice that is replaced kept none]"
    )
    command = click.option("--keep-audio/--no-keep-audio", default=None, help=keep_help)(command)
    command = click.option("--force", is_flag=True, help="Do not ask if it may be someone else, or two people.")(
        command
    )
    command = click.option("--replace", is_flag=True, help="Replace the voice of that name.")(command)
    return click.option("--add", is_flag=True, help="Extend the voice, from another day or room.")(command)


@dataclasses.dataclass
class Destination:
    """It is checked when it is made, so that nobody speaks for half a minute in vain."""

    store: edgesv.Store
    name: str
    add: bool
    replace: bool
    keep_audio: bool | None  # None keeps it, unless the voice that is replaced kept none
    force: bool
    phrase: str | None = None

    def __post_init__(self) -> None:
        if self.add and self.replace:
            raise click.UsageError("choose --add or --replace, not both")
        # The voice to extend or replace is that of the start: its name may be someone else's by the end.
        self.earlier = self.store.load(self.name) if self.add else None
        self._replaced = self.store.load_if_sound(self.name) if self.replace else None
        self._was_taken = self.name in self.store
        self.store.check_name(self.name)
        if self.keep_audio is None:
            self.keep_audio = not self._replaced or bool(self._replaced.clips)
        if self.earlier:
            if self.phrase is None:
                check_extendable(self.earlier)
            if self.earlier.clips and not self.keep_audio:
                click.echo(f"With --no-keep-audio, the earlier recordings of {self.name} are deleted too.", err=True)
        elif self._was_taken and not self.replace:
            raise edgesv.VoiceError(f"'{self.name}' is already enrolled; use --add to extend the voice, or --replace")
        elif self._replaced and self.phrase is not None and not self.force:
            click.echo(f"Careful: --replace discards all of {self.name}. To redo only a phrase, use --add.", err=True)
            if _can_ask() and not click.confirm("Replace the whole voice?", err=True):
                raise edgesv.EnrollmentError(NOT_CONFIRMED)

    def model_for(self, model: edgesv.Model) -> edgesv.Model:
        """A new voice takes the store's network, and one that is extended keeps its own."""
        return for_voices(model, [self.earlier]) if self.earlier else self.store.model_for(model)

    def enroll(self, clips: Sequence[Clip], model: edgesv.Model, channel: int | None = None) -> edgesv.Voiceprint:
        """Arrays are at the rate of a Recorder's audio."""
        earlier = self.earlier
        choices: dict[str, Any] = {"channel": channel, "force": self.force, "phrase": self.phrase}
        try:
            voice = edgesv.enroll(self.name, clips, edgesv.Recorder.sample_rate, model=model, add_to=earlier, **choices)
        except edgesv.DoubtfulVoiceError as doubt:
            voice = _confirmed(doubt, "Add" if earlier else "Enroll")
        if earlier:
            return save_addition(self.store, earlier, voice, model, bool(self.keep_audio))
        if self.phrase is None and not self.force:
            self._ask_if_enrolled(voice, model)
        return self._save(voice if self.keep_audio else without_any_audio(voice, model))

    def _save(self, voice: edgesv.Voiceprint) -> edgesv.Voiceprint:
        if self._replaced:
            return self.store.update_as_found(self._replaced, lambda now: dataclasses.replace(voice, name=now.name))
        if self._was_taken:
            self.store.save_over_damaged(voice)
        else:
            self.store.save(voice, replace=False)
        return voice

    def _ask_if_enrolled(self, voice: edgesv.Voiceprint, model: edgesv.Model) -> None:
        gone = self._replaced and self._replaced.identity
        if twin := resembled(voice, (v for v in usable_voices(self.store, model) if v.identity != gone), model):
            warning = (
                f"Careful: this sounds like '{twin.name}'. One person with two voices is seldom accepted as either"
            )
            if not _can_ask():
                click.echo(f"{warning}; if it is them, forget this one and use --add.", err=True)
            elif not click.confirm(f"{warning}. Is it someone else?", err=True):
                raise edgesv.EnrollmentError(f"nothing was saved; to extend '{twin.name}', use --add with that name")


def usable_voices(store: edgesv.Store, model: edgesv.Model) -> Iterator[edgesv.Voiceprint]:
    """It rebuilds none, which would be slow."""
    for voice in store.each_voice(on_error=lambda _: None):
        with suppress(edgesv.EdgeSVError):
            if voice.model_id == model.id:
                yield fit_to_model(voice, model).without_audio()


def _can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _confirmed(doubt: edgesv.DoubtfulVoiceError, verb: str) -> edgesv.Voiceprint:
    if not _can_ask():
        raise edgesv.DoubtfulVoiceError(f"{doubt}. If it is all the same person, add --force")
    if not click.confirm(f"Careful: {doubt}. {verb} it all the same?", err=True):
        raise edgesv.EnrollmentError(NOT_CONFIRMED)
    return doubt.voice


def announce(voice: edgesv.Voiceprint, model: edgesv.Model, as_json: bool) -> None:
    quality = assess(voice, model)
    if as_json:
        summary = {"name": voice.name, "speech_seconds": voice.speech_seconds, "model": voice.model_id}
        options.print_json(summary | vars(quality) | {"dropped_seconds": voice.measures.get(DROPPED_SECONDS, 0.0)})
    else:
        click.echo(f"Enrolled {voice.name} from {voice.speech_seconds:.0f} s of speech. Quality: {quality.grade}.")
        if len(voice.clips) > 1:
            click.echo(f"It has {len(voice.clips)} recordings; `edgesv forget` with --recording removes one.", err=True)


def announce_phrase(voice: edgesv.Voiceprint, phrase: str, is_new: bool, as_json: bool) -> None:
    takes = len(templates(voice.phrases[phrase], "takes"))
    if as_json:
        options.print_json({"name": voice.name, "phrase": phrase, "takes": takes, "model": voice.model_id})
        return
    click.echo(f'Enrolled {voice.name} saying "{phrase}", from {takes} takes.')
    if is_new and voice.clips:
        click.echo("To be recognized by other words too, enroll about 20 s of talk with --add.", err=True)
