"""Poor channels for the scorecard. The calibration simulates the kinds of FAMILIAR, and none of the kinds of UNSEEN."""

import subprocess
from functools import partial

import numpy as np
import soxr

from edgesv.corpus.acoustics import rms

RATE = 16000
RAW = f"-f f32le -ac 1 -ar {RATE}"


def ffmpeg(arguments, data):
    return subprocess.run(
        f"ffmpeg -v error {arguments} -".split(), input=data, check=True, stdout=subprocess.PIPE
    ).stdout


def filtered(graph, samples):
    return np.frombuffer(ffmpeg(f"{RAW} -i - -af {graph} {RAW}", samples.tobytes()), np.float32)


def coded(options, samples):
    return np.frombuffer(ffmpeg(f"-i - {RAW}", ffmpeg(f"{RAW} -i - {options}", samples.tobytes())), np.float32)


def resampled(rate, samples):
    return soxr.resample(soxr.resample(samples, RATE, rate), rate, RATE)


def interpolated(samples):
    low = soxr.resample(samples, RATE, 8000)
    return np.interp(np.arange(len(samples)) / 2, np.arange(len(low)), low)


def telephone_band(samples):
    hertz = np.fft.rfftfreq(len(samples), 1 / RATE)
    return np.fft.irfft(np.fft.rfft(samples) * ((hertz > 300) & (hertz < 3400)), len(samples))


def eight_bits(samples):
    return np.round(samples / rms(samples) * 10 ** (-30 / 20) * 128) / 128


def tones(samples):
    phase = 2 * np.pi * 1000 * np.arange(len(samples)) / RATE
    return samples + sum(np.sin(k * phase) for k in (1, 2, 3)) * 2**0.5 * rms(samples) * 10 ** (-23 / 20)


FAMILIAR = {
    "8 kHz": partial(resampled, 8000),
    "MP3 at 16 kbit/s": partial(coded, "-b:a 16k -f mp3"),
    "MP3 at 24 kbit/s": partial(coded, "-b:a 24k -f mp3"),
    "11,025 Hz": partial(resampled, 11025),
    "8 kHz, raised by linear interpolation": interpolated,
    "300 to 3,400 Hz": telephone_band,
    "Denoiser (afftdn)": partial(filtered, "afftdn=nr=30:nf=-40"),
    "8 bits, speech at -30 dBFS": eight_bits,
    "Noise gate": partial(filtered, "agate=threshold=0.02:range=0:ratio=20:attack=5:release=100"),
    "Tones at 1, 2 and 3 kHz": tones,
}
UNSEEN = {
    "Speex at 8 kHz and 6 kbit/s": partial(coded, "-ar 8000 -c:a libspeex -b:a 6k -f ogg"),
    "Codec 2, a vocoder at 3.2 kbit/s": partial(coded, "-ar 8000 -c:a libcodec2 -mode 3200 -f codec2"),
    "Nothing under 1 kHz": partial(filtered, ",".join(["highpass=f=1000"] * 4)),
    "A comb filter (4 ms)": partial(filtered, "aecho=0.7:0.7:4:0.9"),
    "Tremolo at 25 Hz": partial(filtered, "tremolo=f=25:d=0.9"),
    "Shifted by 120 Hz": partial(filtered, "afreqshift=shift=120"),
}
