import struct
import subprocess

import numpy as np
import pytest
import soxr

import edgesv
from edgesv.audio.files import read_audio
from support import RATE, need_program, owner, stranger, write_wav


def plain(suffix, rate=RATE, change=lambda samples: samples, **options):
    return lambda stem, samples: write_wav(
        stem.with_suffix(suffix), change(soxr.resample(samples, RATE, rate)), rate, **options
    )


def through_ffmpeg(suffix, *arguments):
    def write(stem, samples):
        source, path = write_wav(stem.with_suffix(".source.wav"), samples), stem.with_suffix(suffix)
        command = [need_program("ffmpeg"), "-v", "error", "-i", source, *arguments]
        if "-" in arguments:
            path.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
        else:
            subprocess.run([*command, path], check=True)
        return path

    return write


FORMS = {
    "24-bit": plain(".wav", 44100, subtype="PCM_24"),
    "float": plain(".wav", 96000, subtype="FLOAT"),
    "mp3": plain(".mp3", 44100),
    "opus": plain(".ogg", 48000, subtype="OPUS"),
    "dc offset": plain(".wav", change=lambda samples: samples + 0.3),
    "one channel of two": plain(".flac", change=lambda samples: np.column_stack([0 * samples, samples])),
    "m4a": through_ffmpeg(".m4a", "-ar", "44100", "-ac", "2"),
    "webm": through_ffmpeg(".webm"),
    "piped wav": through_ffmpeg(".wav", "-f", "wav", "-"),
    "piped flac": through_ffmpeg(".flac", "-f", "flac", "-"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_speech_gets_the_same_decision_in_any_form(model, ana, tmp_path, form):
    for name, samples, decision in (("owner", owner(), "accept"), ("stranger", stranger(), "reject")):
        assert edgesv.verify([ana], FORMS[form](tmp_path / name, samples), model=model).decision == decision


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("missing.wav", lambda path: None, "no such file"),
        ("empty.wav", lambda path: path.touch(), "empty"),
        ("folder.wav", lambda path: path.mkdir(), "folder"),
        ("text.wav", lambda path: path.write_text("hello\n" * 50), "not readable as audio"),
        ("text.m4a", lambda path: path.write_text("hello\n" * 50), "not readable as audio"),
        ("text.raw", lambda path: path.write_text("hello\n" * 50), "not readable as audio"),
        ("cut.wav", lambda path: path.write_bytes(write_wav(path, owner()).read_bytes()[:50000]), "cut short"),
        ("slow.wav", lambda path: write_wav(path, owner(), 4000), "4000 Hz"),
        ("absurd.wav", lambda path: write_wav(path, owner(), 600000), "sample rate"),
        ("nan.wav", lambda path: write_wav(path, owner() * np.nan, subtype="FLOAT"), "NaN"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(model, ana, tmp_path, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(edgesv.AudioError, match=f"{name}: .*{cause}"):
        edgesv.verify([ana], tmp_path / name, model=model)


@pytest.mark.parametrize("suffix", [".m4a", ".webm"])
def test_a_tag_that_is_not_utf_8_does_not_matter(tmp_path, suffix):
    path = through_ffmpeg(suffix, "-metadata", "title=cafe.")(tmp_path / "tagged", owner())
    clean, content = read_audio(path, RATE), path.read_bytes()
    assert b"cafe." in content
    path.write_bytes(content.replace(b"cafe.", b"caf\xe9\xff"))
    np.testing.assert_array_equal(read_audio(path, RATE), clean)


@pytest.mark.parametrize("change", [("-ar", "48000"), ("-ac", "2")])
def test_a_file_whose_format_changes_midway_is_read_whole(tmp_path, change):
    first = through_ffmpeg(".aac")(tmp_path / "first", owner())
    second = through_ffmpeg(".aac", *change)(tmp_path / "second", owner())
    (both := tmp_path / "both.aac").write_bytes(first.read_bytes() + second.read_bytes())
    apart = sum(len(read_audio(path, RATE)) for path in (first, second))
    assert len(read_audio(both, RATE)) == pytest.approx(apart, abs=0.1 * RATE)


@pytest.mark.parametrize(("channels", "frame_bytes"), [(1, 3), (2, 5), (2, 6)])
def test_a_wav_of_no_length_that_overstates_its_frames_is_read_right(tmp_path, channels, frame_bytes):
    samples = np.arange(-16000, 16000, dtype="<i2")
    form = struct.pack("<IHHIIHH", 16, 1, channels, RATE, RATE * frame_bytes, frame_bytes, 16)
    header = b"RIFF" + bytes(4) + b"WAVEfmt " + form + b"data" + bytes(4)
    (path := tmp_path / "odd.wav").write_bytes(header + np.repeat(samples, channels).tobytes())
    np.testing.assert_array_equal(read_audio(path, RATE), samples / 32768)


def test_other_projects_test_files_read_unless_broken_or_exotic(data):
    refused = set()
    for path in (data / "formats").glob("*/*"):
        try:
            assert np.isfinite(read_audio(path, RATE)).all()
        except edgesv.AudioError:
            refused.add(path.name.removeprefix("test-44100Hz-le-1ch-4bytes-").removeprefix("test-8000Hz-le-3ch-5S-"))
    broken = {"LICENSE.txt", "early-eof.wav", "early-eof-no-data.wav", "incomplete-chunk.wav"}
    off_scale = {"waveformatex-ieeefloat-44100Hz-mono.wav", "waveformatextensible-ieeefloat-44100Hz-mono.wav"}
    assert refused == broken | off_scale | {f"{bits}bit.wav" for bits in (36, 45, 53, 64)}
