"""The stages of training, from a corpus to a folder that loads as a float32 model."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from edgesv.arrays import Arrays, prefixed
from edgesv.corpus.readers import Corpus, audio_files, name_speakers, read_corpora
from edgesv.corpus.scenes import Augmenter, make_augmenter
from edgesv.corpus.speakers import Speaker, decode_speaker, hold_out
from edgesv.corpus.workers import Workers
from edgesv.errors import DataError
from edgesv.frontend.spectra import FRAME_RATE, FrontEndSettings
from edgesv.model import bundle
from edgesv.model.calibration import Calibrations
from edgesv.model.loading import load_model
from edgesv.scoring import parts
from edgesv.scoring.system import SystemSettings
from edgesv.training.background import train_scorer
from edgesv.training.calibration.fitting import amend, calibrate
from edgesv.training.calibration.homes import GOOD_SECONDS, LEAST_SECONDS
from edgesv.training.detector import train_detector
from edgesv.training.features import extract_features, shards_in
from edgesv.training.kernels import TrainingSet
from edgesv.training.noise_guard import fit_noise_guard
from edgesv.training.not_speech import fit_not_speech
from edgesv.training.recipe import Recipe
from edgesv.training.workspace import Workspace

HELD_OUT = "held-out.txt"


@dataclasses.dataclass(frozen=True)
class Summary:
    speakers: int
    held_out: int
    hours: float
    unreadable: int


def train(
    recipe: Recipe,
    corpora: Sequence[Path],
    out: Path,
    workers: Workers,
    noise: Path | None = None,
    rooms: Path | None = None,
    device: str = "cpu",
) -> Summary:
    corpus, rate = read_corpora(corpora), recipe.frontend.sample_rate
    bundle.check_destination(out)
    augmenter = make_augmenter(rate, noise, rooms)
    workspace = Workspace(out / "work", workers)
    speakers, unreadable, audio_key = decode_corpus(corpus, rate, workspace)
    held_out = calibration_speakers(speakers, recipe)
    training = [speaker for speaker in speakers if speaker not in held_out]
    augmenter = augmenter.with_talkers(training, recipe.seed)
    sounds = [_stamp(path) for folder in (noise, rooms) if folder for path in audio_files(folder)]
    inputs = (audio_key, recipe.seed, _spectral(recipe.frontend), [speaker.name for speaker in held_out], sounds)
    parameters = _train_parameters(recipe, training, held_out, augmenter, workspace, inputs, device)
    with bundle.writing(out) as draft:
        save_file(parameters, draft / bundle.PARAMETERS)
        bundle.seal(draft, dataclasses.asdict(recipe.architecture()), Calibrations())
        workers.say("calibration ...")
        model, clips = load_model(draft), recipe.detector_clips
        amend(draft, noise_guard=fit_noise_guard(model, training, augmenter, clips // 2, recipe.seed, workers))
        amend(
            draft, not_speech=fit_not_speech(load_model(draft), training, augmenter, clips // 3, recipe.seed, workers)
        )
        # As `edgesv calibrate` would, which has no training speakers to make a crowd of.
        calibrate(draft, None, held_out, dataclasses.replace(augmenter, talkers=()), recipe.calibration, workers)
    (out / HELD_OUT).write_text("".join(f"{speaker.name}\n" for speaker in held_out), encoding="utf-8")
    return Summary(len(training), len(held_out), sum(s.samples for s in speakers) / rate / 3600, unreadable)


def decode_corpus(corpus: Corpus, rate: int, workspace: Workspace) -> tuple[list[Speaker], int, str]:
    """The speakers who have any speech, the number of unreadable files, and the stage's key."""

    def decode(folder: Path) -> None:
        tasks = [
            (utterances, corpus.group(name), folder / str(index), rate)
            for index, (name, utterances) in enumerate(corpus.by_speaker().items())
        ]
        found = workspace.workers.map("decoding", decode_speaker, tasks)
        (folder / "index.json").write_text(json.dumps([(dataclasses.astuple(s), problems) for s, problems in found]))

    files = [(u.speaker, u.session, u.start, u.stop, _stamp(u.path)) for u in corpus.utterances.values()]
    groups = [corpus.group(name) for name in corpus.by_speaker()]
    folder = workspace.folder("audio", [decode_speaker.__module__], (rate, files, groups), decode)
    speakers, problems = [], []
    for (name, group, stem, sessions, speech), own_problems in json.loads((folder / "index.json").read_text()):
        problems += own_problems
        if speech >= rate // 2:
            speakers.append(Speaker(name, group, str(folder / Path(stem).name), tuple(sessions), speech))
    name_speakers("left out, with next to no speech", corpus.by_speaker().keys() - {s.name for s in speakers})
    for problem in problems:
        workspace.workers.say(f"skipped {problem}")
    if problems:
        workspace.workers.say(f"{len(problems)} of {len(corpus.utterances)} utterances were unreadable and skipped")
    return speakers, len(problems), folder.name


def _spectral(frontend: FrontEndSettings) -> FrontEndSettings:
    """The detector and the networks never see the cepstra's mean subtraction, so changing it does not repeat them."""
    return dataclasses.replace(frontend, mean_subtraction_seconds=0.0)


def _stamp(path: Path) -> tuple[object, ...]:
    return (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else (str(path),)


def calibration_speakers(speakers: list[Speaker], recipe: Recipe) -> list[Speaker]:
    for seconds in (GOOD_SECONDS, LEAST_SECONDS):
        held_out = hold_out(speakers, recipe.calibration.speakers, seconds * recipe.frontend.sample_rate, recipe.seed)
        if len(held_out) >= min(recipe.calibration.speakers, 8):
            return held_out
    if len(held_out) < 2:
        raise DataError(f"training needs at least 4 speakers with {LEAST_SECONDS} s of audio each")
    return held_out


def _train_parameters(
    recipe: Recipe,
    speakers: list[Speaker],
    held_out: list[Speaker],
    augmenter: Augmenter,
    workspace: Workspace,
    inputs: object,
    device: str,
) -> Arrays:
    frontend, seed, workers = recipe.frontend, recipe.seed, workspace.workers
    detector, detector_key = workspace.arrays(
        "detector",
        [train_detector.__module__],
        (inputs, recipe.detector_clips),
        lambda _: train_detector(speakers, frontend, augmenter, recipe.detector_clips, seed, workers),
    )
    features = workspace.folder(
        "features",
        [extract_features.__module__],
        (detector_key, frontend, recipe.augmentation),
        lambda to: extract_features(to, speakers, frontend, detector, recipe.augmentation, augmenter, seed, workers),
    )
    piece_frames = round(recipe.enrollment.piece_seconds * FRAME_RATE)
    data = TrainingSet(
        frontend,
        detector,
        speakers,
        held_out,
        shards_in(features),
        augmenter,
        piece_frames,
        seed,
        workers,
        device,
        features,
    )
    parameters = prefixed("frontend", detector)
    for name, system in recipe.systems.items():
        parameters |= prefixed(name, _train_system(name, system, data, workspace, detector_key, features.name))
    return {name: np.ascontiguousarray(array) for name, array in parameters.items()}


def _train_system(
    name: str, system: SystemSettings, data: TrainingSet, workspace: Workspace, detector_key: str, features_key: str
) -> Arrays:
    kind, settings = system.kernel["kind"], system.kernel_settings()
    trainer = parts.find("edgesv.training.kernels", kind)
    source = (features_key, data.piece_frames) if getattr(trainer, "USES_FEATURES", True) else detector_key
    basis, key = workspace.arrays(
        f"{kind}-basis",
        [trainer.__name__],
        (source, settings),
        lambda folder: trainer.train(settings, dataclasses.replace(data, folder=folder)),
    )
    kernel = system.make_kernel(data.frontend, basis)
    scorer, _ = workspace.arrays(
        f"{name}-scorer",
        [train_scorer.__module__, type(system.scorer_settings()).__module__],
        (key, features_key, data.piece_frames, system),
        lambda folder: train_scorer(system, kernel, dataclasses.replace(data, folder=folder)),
    )
    return prefixed("kernel", basis) | prefixed("scorer", scorer)
