import shutil
from dataclasses import replace

import numpy as np
import pytest
from filelock import FileLock

import edgesv
import support
from edgesv.corpus.readers import read_corpus


@pytest.fixture(autouse=True)
def private_store(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGESV_STORE", str(tmp_path / "voices"))


@pytest.fixture(scope="session")
def model():
    return edgesv.load_model()


@pytest.fixture(scope="session")
def ana(model):
    return edgesv.enroll("ana", [support.enrollment()], model=model)


@pytest.fixture(scope="session")
def ben(model):
    return edgesv.enroll("ben", support.turns("a man"), model=model)


@pytest.fixture
def store(ana):
    store = edgesv.Store()
    store.save(ana)
    return store


@pytest.fixture(scope="session")
def data():
    path = support.ROOT.parent / "shared" / "data"
    support.need(path.is_dir(), "the recordings in ../shared/data")
    return path


@pytest.fixture(scope="session")
def real(data):
    """A speaker of same-mic -> (the enrollment, the rest of the recording)."""
    corpus = read_corpus(data / "speech" / "same-mic")

    def recordings(speaker):
        whole = corpus.by_speaker()[speaker]
        tests = [u.read(support.RATE) for u in whole if "enroll" not in u.name]
        return next(u for u in whole if "enroll" in u.name).read(support.RATE), np.concatenate(tests)

    return recordings


@pytest.fixture
def confirmed_bundle(tmp_path):
    """The tiny one of format 1, which knows the stand-in network."""
    stored = support.ROOT / "tests" / "fixtures" / "format-1"
    bundle = shutil.copytree(stored / "bundle", tmp_path / "bundle")
    for name in ("manifest.json", "calibration.json"):
        shutil.copyfile(stored / "confirmed" / name, bundle / name)
    return bundle


@pytest.fixture
def quick_small_recipe(monkeypatch):
    """The recipe's systems as they are, with less of what only takes time."""
    from edgesv.training.recipe import read_recipe

    small = read_recipe("small")
    quick = replace(small, detector_clips=100, calibration=replace(small.calibration, homes=1))
    monkeypatch.setattr("edgesv.training.recipe.read_recipe", {"small": quick}.get)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, worker_id):
    """A folder that one of pytest's processes fills for all of them."""
    own = tmp_path_factory.getbasetemp()
    root = own if worker_id == "master" else own.parent

    def folder(name, fill):
        with FileLock(root / f"{name}.lock"):
            if not (done := root / f"{name}.done").exists():
                fill(root / name)
                done.touch()
        return root / name

    return folder


@pytest.fixture(scope="session")
def corpus(made_once):
    return made_once("corpus", support.write_corpus)


@pytest.fixture(scope="session")
def trained(corpus, made_once):
    command = "train", support.TINY_RECIPE, corpus, "--jobs", 1, "--out"
    return made_once("trained", lambda out: support.run(*command, out))


@pytest.fixture(scope="session")
def tiny(trained, tmp_path_factory):
    out = tmp_path_factory.mktemp("tiny")
    support.run("export", trained, "--out", out)
    return out


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    from wyoming_support import MARKUP, call, proxy, recognizer  # the agents' environment has no wyoming

    store = edgesv.Store(tmp_path_factory.mktemp("voices"))
    with recognizer(lambda audio: MARKUP) as upstream, proxy(upstream.uri, "--store", store.path, page=True) as process:
        process.store, process.token = store, (store.path / ".page-token").read_text().strip()
        call(process, "set_learning", {"value": "off"})
        yield process


@pytest.fixture
def home(served):
    from wyoming_support import call

    yield served
    for path in ("cancel", "clear_requests", "set_mode", "set_strictness", "set_learning"):
        assert call(served, path, {"level": "balanced", "value": "gate" if path == "set_mode" else "off"})[0] == 200
    for voice in served.store.voices():
        served.store.forget(voice.name)
