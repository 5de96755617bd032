"""Several voices' takes of one phrase, and the raw scores of a recording against them."""

from collections.abc import Sequence

import numpy as np

from edgesv.arrays import Array, Arrays
from edgesv.frontend.spectra import FRAME_RATE
from edgesv.model.loading import Model
from edgesv.model.noise_guard import statistics_of
from edgesv.scoring.alignment import locate, match
from edgesv.voices.calibrator import Windows
from edgesv.voices.phrases import ALIGNMENT, Take, cepstra, network_views, system_views, templates, trajectory
from edgesv.voices.voiceprint import Voiceprint

# Speech this much longer than a voice's usual take holds other words too.
SLOWEST = 1.5


class PhraseBank:
    def __init__(self, model: Model, phrases: Sequence[Voiceprint]) -> None:
        self._model, self._phrases = model, phrases
        key = model.confirmer.key if model.confirmer else "confirm"
        self.measures = [{name.replace(key, "confirm"): v for name, v in p.measures.items()} for p in phrases]
        self._paths = [
            [trajectory(frames, _spread(phrase)) for kind in ("takes", "copies") for frames in templates(phrase, kind)]
            for phrase in phrases
        ]

    def score(self, heard: Take) -> list[tuple[Take, Windows]]:
        """For each voice: the part of the speech that is its phrase, and one window of that part.

        Each view gives two scores: its likeness to the takes, and minus its likeness to their copies.
        The confirming network's come last.
        """
        model, found = self._model, []
        known: dict[tuple[int, int], tuple[Arrays, Array, Array]] = {}
        for phrase, paths in zip(self._phrases, self._paths, strict=True):
            rows = self._find(phrase, heard)
            take, count = heard.part(rows), len(templates(phrase, "takes"))
            seconds = np.array([len(take.frames) / FRAME_RATE])
            if (rows.start, rows.stop) not in known:
                conditions = model.meter.accumulate(take.frames)[None]
                statistics = statistics_of(model.systems, take.frames)
                weighted = model.noise_guard.weighted(statistics)
                views = system_views([statistics], model) | network_views([take], model)
                known[rows.start, rows.stop] = views, conditions, model.noise_guard.rises(weighted, seconds)
            views, conditions, rises = known[rows.start, rows.stop]
            matches = match(trajectory(cepstra(take, model), _spread(phrase)), paths)
            pairs = [(matches[:count].mean(), matches[count:].mean())]
            pairs += [phrase.arrays[f"{view}.means"] @ vectors[0] for view, vectors in views.items()]
            scores = (np.array(pairs) * (1, -1)).reshape(1, 1, -1)
            found.append((take, Windows(seconds, scores, conditions, rises)))
        return found

    def _find(self, phrase: Voiceprint, heard: Take) -> slice:
        takes = sorted(templates(phrase, "takes"), key=len)
        usual, length = takes[len(takes) // 2], len(heard.frames)
        if length <= SLOWEST * len(usual):
            return slice(0, length)
        # The mean of other words would distort the phrase, so the takes' mean stands in for the channel.
        centre = np.concatenate(takes).mean(axis=0)
        rows = locate(*(trajectory(f, _spread(phrase), centre) for f in (usual, cepstra(heard, self._model))))
        # A path that dwells on one sound must not shrink the phrase to it.
        least = max(rows.stop - rows.start, len(usual) * 3 // 4, 2)
        start = min(max(0, (rows.start + rows.stop - least) // 2), length - least)
        return slice(start, start + least)


def _spread(phrase: Voiceprint) -> Array:
    return phrase.arrays[f"{ALIGNMENT}.spread"]
