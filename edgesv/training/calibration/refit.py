"""A copy of a bundle with its calibration refitted, alone or for a confirming network."""

import dataclasses
import shutil
import tempfile
from pathlib import Path

from edgesv.corpus.readers import Corpus, name_speakers
from edgesv.corpus.scenes import Augmenter
from edgesv.corpus.speakers import from_each_group
from edgesv.corpus.workers import Workers
from edgesv.errors import DataError
from edgesv.model import bundle
from edgesv.model.calibration import Calibration, ConfirmCalibration
from edgesv.model.confirming import is_same_network
from edgesv.model.download import locate
from edgesv.scoring.embedder import SpeakerNetwork
from edgesv.training.calibration.choosing import Choice
from edgesv.training.calibration.fitting import calibrate
from edgesv.training.calibration.homes import GOOD_SECONDS, LEAST_SECONDS
from edgesv.training.pipeline import decode_corpus
from edgesv.training.recipe import CalibrationSettings
from edgesv.training.workspace import Workspace

LEAST_SPEAKERS = 8
# Less than one segment of CAM++'s pooling, which is where a runtime can go wrong.
PROBE_SECONDS = 1.0


def refit(
    source: bundle.Bundle,
    corpus: Corpus,
    out: Path,
    confirm: str | None,
    augmenter: Augmenter,
    settings: CalibrationSettings,
    workers: Workers,
    fused: bool = False,
    sample: int | None = None,
    anew: bool = False,
) -> tuple[Calibration, Choice | None]:
    rate, calibrations = source.architecture.frontend.sample_rate, source.calibrations
    path = locate(confirm) if confirm else None
    if path:
        network = SpeakerNetwork(path)
        others = tuple(known for known in calibrations.confirmed if not is_same_network(network, known))
        # Voiceprints file their embeddings under the probe, so a network that is already known keeps its own.
        if not (entry := next((known for known in calibrations.confirmed if known not in others), None)):
            probe = tuple(network.probe(PROBE_SECONDS, network.framework).round(6).tolist())
            entry = ConfirmCalibration(Path(str(confirm)).stem, network.framework, PROBE_SECONDS, probe)
        if anew:
            entry = dataclasses.replace(entry, centre=(), channel_directions=(), channel_shares=())
        calibrations = dataclasses.replace(calibrations, confirmed=(*others, entry))
    with bundle.writing(out) as draft, tempfile.TemporaryDirectory() as scratch:
        speakers = decode_corpus(corpus, rate, Workspace(Path(scratch), workers))[0]
        brief = {speaker.name for speaker in speakers if speaker.samples < LEAST_SECONDS * rate}
        name_speakers(f"left out, with less than {LEAST_SECONDS} s of audio", brief)
        speakers = [speaker for speaker in speakers if speaker.name not in brief]
        if sample:
            speakers = sorted(from_each_group(speakers, 0), key=lambda who: who.samples < GOOD_SECONDS * rate)[:sample]
        if len(speakers) < LEAST_SPEAKERS:
            raise DataError(
                f"found {len(speakers)} speakers with {LEAST_SECONDS} s of audio or more; false accepts cannot be "
                f"estimated from fewer than {LEAST_SPEAKERS}, and 40 are advised"
            )
        for file in (name for name in bundle.FILES if (source.path / name).exists()):
            shutil.copyfile(source.path / file, draft / file)
        bundle.seal(draft, source.manifest.architecture, calibrations)
        return calibrate(draft, path, speakers, augmenter, settings, workers, fused, anew)
