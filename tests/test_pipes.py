"""A pipe must give what the same bytes give as a file."""

import io
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import edgesv
from edgesv.audio.containers import identify_bytes
from edgesv.audio.files import open_audio
from support import EDGESV, RATE, enrollment, hiss, need_program, owner, pcm, run, started, write_wav


class Pipe:
    """It cannot seek, and gives a few bytes at a time."""

    def __init__(self, data):
        self.file, self.random = io.BytesIO(data), np.random.default_rng(0)

    def read(self, size):
        return self.file.read(min(size, self.random.choice([1, 7, 3000])))


def decoded(file, **options):
    with open_audio(file, **options) as (rate, blocks):
        return rate, np.concatenate([np.zeros(0), *blocks])


def from_ffmpeg(*arguments):
    command = [need_program("ffmpeg"), "-v", "error", "-f", "s16le", "-ar", str(RATE), "-i", "-", *arguments, "-"]
    return subprocess.run(command, input=pcm(owner()).tobytes(), check=True, capture_output=True).stdout


CODINGS = ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM", "GSM610"]


@pytest.mark.parametrize(
    ("channels", "options"),
    [
        *((1, {"subtype": coding}) for coding in CODINGS),
        (6, {"subtype": "PCM_24", "format": "WAVEX"}),
        (2, {"subtype": "PCM_16", "endian": "BIG"}),
        (2, {"subtype": "FLOAT", "format": "RF64"}),
    ],
    ids=str,
)
def test_every_wav_streams(tmp_path, channels, options):
    path = write_wav(tmp_path / "a.wav", np.column_stack([owner()[:RATE]] * channels), 22050, **options)
    rate, samples = decoded(Pipe(path.read_bytes()), live=True)
    assert rate == 22050
    expected = soundfile.read(path, always_2d=True)[0][:, 0]
    np.testing.assert_allclose(samples[:RATE], expected[:RATE], atol=0.01 if "GSM610" in options.values() else 1e-7)


def test_other_projects_files_read_alike_from_a_pipe(data):
    compared = 0
    for path in (data / "formats").glob("*/*"):
        try:
            rate, expected = decoded(path)
        except edgesv.AudioError:
            continue
        piped_rate, samples = decoded(Pipe(path.read_bytes()))
        assert piped_rate == rate and np.array_equal(samples, expected), path
        compared += 1
    assert compared > 50


@pytest.mark.parametrize("length", [0, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_of_unknown_length_is_read_to_its_end(tmp_path, length):
    data = bytearray(write_wav(tmp_path / "a.wav", owner()).read_bytes())
    data[4:8] = data[40:44] = length.to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(data)
    for file in (tmp_path / "a.wav", data, Pipe(data)):
        np.testing.assert_allclose(decoded(file)[1], owner(), atol=1e-4)


@pytest.mark.parametrize("muxer", ["webm", "ogg", "flac", "mp3", "adts"])
def test_a_container_is_known_by_its_content(model, ana, tmp_path, muxer):
    data = from_ffmpeg("-ar", "48000", "-f", muxer)
    for name in ("blob", "a.wav", "a.webm", "a.raw"):
        (tmp_path / name).write_bytes(data)
        assert len(decoded(tmp_path / name)[1]) == pytest.approx(3 * len(owner()), abs=4800)
    rate, samples = decoded(Pipe(data), live=True, raw=(RATE, 1))
    assert edgesv.verify([ana], samples, rate, model=model).speaker == "ana"


@pytest.mark.parametrize("live", [True, False])
def test_mp3_inside_wav_streams_too(model, ana, live):
    rate, samples = decoded(Pipe(from_ffmpeg("-c:a", "libmp3lame", "-b:a", "96k", "-f", "wav")), live=live)
    assert edgesv.verify([ana], samples, rate, model=model).speaker == "ana"


def test_a_container_that_cannot_stream_is_named():
    data = from_ffmpeg("-movflags", "empty_moov", "-f", "mp4")
    with pytest.raises(edgesv.AudioError, match="M4A cannot be read from a pipe"):
        decoded(Pipe(data), live=True, raw=(RATE, 1))
    assert len(decoded(Pipe(data))[1]) >= len(owner())


def test_an_mp3_without_a_tag_is_known_but_raw_samples_are_not_taken_for_one():
    assert identify_bytes(from_ffmpeg("-id3v2_version", "0", "-f", "mp3")).name == "MP3"
    for samples in (pcm(enrollment()), pcm(hiss(3)), np.full(RATE, -1, "<i2")):
        data = memoryview(samples.tobytes())
        assert not any(identify_bytes(data[at:]) for at in 2 * np.flatnonzero(samples & 0xFF == 0xFF))


@pytest.mark.parametrize("muxer", ["flac", "matroska"])
@pytest.mark.parametrize("fault", [OSError, KeyboardInterrupt])
def test_a_failing_file_object_is_not_a_short_recording(muxer, fault):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if self.tell() > 40000:
                raise fault("the share went away")
            return super().read(size)

    with pytest.raises(fault, match="went away"):
        decoded(Failing(from_ffmpeg("-c:a", "flac", "-f", muxer)))


@pytest.mark.parametrize("form", [("-c:a", "pcm_f32le", "-ac", "6", "-f", "wav"), ("-f", "webm")], ids=["wav", "webm"])
def test_listen_decides_while_the_pipe_is_open(store, form):
    with started(*EDGESV, "listen", "--input", "-") as listen:
        listen.stdin.write(from_ffmpeg(*form))
        listen.out.until("accept ana")
        listen.terminate()
        assert listen.wait(30) == 0 and not listen.err.all()


STOPPED_IN_A_DECODER = """
import io, signal, time, soundfile
from edgesv_host.service import until_stopped

class Stopping(io.BytesIO):
    def tell(self, stops=[signal.SIGTERM]):
        if stops:
            signal.raise_signal(stops.pop())
        return super().tell()

wav = io.BytesIO()
soundfile.write(wav, [0.0] * 100, 16000, format="WAV")
with until_stopped():
    try:
        soundfile.read(Stopping(wav.getvalue()))
    except soundfile.LibsndfileError:
        pass
    time.sleep(600)
"""


def test_a_stop_that_arrives_inside_a_decoder_is_not_lost():
    with started(sys.executable, "-c", STOPPED_IN_A_DECODER) as program:
        assert program.wait(60) == 0 and not program.err.all()


def test_enroll_and_verify_read_standard_input(tmp_path):
    run("enroll", "ana", "-", input=write_wav(tmp_path / "a.flac", enrollment()).read_bytes())
    run("verify", "ana", "-", input=write_wav(tmp_path / "a.wav", owner()).read_bytes())
    assert "standard input: not readable" in run("verify", "ana", "-", input=b"hello" * 50, code=2).stderr


def test_raw_floats_are_refused_with_the_cause():
    with pytest.raises(edgesv.AudioError, match="32-bit float"):
        decoded(io.BytesIO(owner().astype("<f4").tobytes()), raw=(RATE, 1))
