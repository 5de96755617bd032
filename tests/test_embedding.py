"""`embed`, and naming people with --identify."""

import json

import numpy as np
import pytest

import edgesv
from support import RATE, enrollment, hiss, owner, run, run_json, stranger, write_wav


def test_one_talkers_vectors_are_nearer_than_two_talkers_whatever_the_length_and_level():
    long, own, other, word = map(
        edgesv.embed, (np.tile(enrollment(), 2), owner() / 10, stranger(), owner()[: 3 * RATE // 4])
    )
    assert (long.dtype, np.linalg.norm(word)) == (np.float32, pytest.approx(1))
    assert min(long @ own, long @ word) > long @ other + 0.1
    assert edgesv.embed(owner()) @ own > 0.999


@pytest.mark.parametrize("audio", [hiss(2), owner()[: RATE // 4], np.zeros(0)], ids=["noise", "brief", "empty"])
def test_too_little_speech_has_no_vector(audio):
    with pytest.raises(edgesv.AudioError, match="too little speech"):
        edgesv.embed(audio)


def test_the_command_names_a_bad_file_and_goes_on(tmp_path):
    good, bad = write_wav(tmp_path / "a.wav", owner(), subtype="FLOAT"), write_wav(tmp_path / "b.wav", hiss(1))
    result = run("embed", bad, good, code=2)
    line = json.loads(result.stdout)
    assert "b.wav" in result.stderr and line["file"] == str(good)
    np.testing.assert_allclose(line["vector"], edgesv.embed(owner()), atol=1e-5)


def test_identify_needs_no_name_and_asks_for_less(store, ben, tmp_path):
    store.save(ben)
    path = write_wav(tmp_path / "ben.wav", stranger())
    assert run("verify", "--identify", path).stdout.startswith("accept ben")
    assert "--identify" in run("verify", path, code=2).output
    choices = [], ["--identify"], ["--identify", "--false-accept-rate", 0.01]
    strict, loose, stated = (run_json("verify", "ben", path, *options)["threshold"] for options in choices)
    assert loose + 1 < strict == stated
    strict, loose = (run("listen", "--input", path, "--json", *options).stdout for options in choices[:2])
    assert strict != loose == run("listen", "--input", path, "--json", "--false-accept-rate", 0.25).stdout
