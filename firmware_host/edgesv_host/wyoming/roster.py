"""Who was enrolled at one moment, and what has become of them since."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from edgesv import Decision, Reason, Result, Voiceprint
from edgesv.voices.voiceprint import successor

# For each voice that was renamed its new name, and None for each that is gone.
type Names = Mapping[str, str | None]
ANYONE = ""  # stands for a forgotten voice that may never have been on a roster


class Roster(NamedTuple):
    voices: list[Voiceprint]
    last_forgetting: int

    def changes_since(self, earlier: "Roster") -> Names:
        names: dict[str, str | None] = {} if self.last_forgetting == earlier.last_forgetting else {ANYONE: None}
        for voice in earlier.voices if earlier.voices is not self.voices else ():
            if not (now := successor(voice, self.voices)) or now.name != voice.name:
                names[voice.name] = now.name if now else None
        return names


def renamed(result: Result, names: Names) -> Result:
    """If its voice is gone, it is a refusal."""
    if result.nearest is None or result.nearest not in names:
        return result
    if (name := names[result.nearest]) is None:
        return Result(Decision.REJECT, None, {}, result.speech_seconds, Reason.UNKNOWN_VOICE)
    return replace(result, nearest=name, speaker=result.speaker and name, scores={name: result.scores[result.nearest]})
