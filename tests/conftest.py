import shutil

import numpy as np
import pytest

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


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return support.write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def trained(corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    support.run("train", support.TINY_RECIPE, corpus, "--out", out, "--jobs", 1)
    return out


@pytest.fixture(scope="session")
def tiny(trained, tmp_path_factory):
    out = tmp_path_factory.mktemp("tiny")
    support.run("export", trained, "--out", out)
    return out
