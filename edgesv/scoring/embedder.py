"""A speaker-embedding network in ONNX, as 3D-Speaker and WeSpeaker export them, or one that reads a waveform."""

from pathlib import Path

import numpy as np
import soxr

from edgesv.arrays import Array, unit_rows
from edgesv.errors import ModelError, require
from edgesv.scoring.backends import import_onnxruntime, open_session

SAMPLE_RATE = 16000
MEL_BINS = 80
MIN_SAMPLES = SAMPLE_RATE // 2
# Each framework's window, and what it multiplies samples in [-1, 1] by.
FRAMEWORKS = {"3d-speaker": ("povey", 1.0), "wespeaker": ("hamming", 32768.0)}
WAVEFORM = "waveform"  # the framework of a network that makes its own features
LEAST_ONNXRUNTIME = (1, 29)


class SpeakerNetwork:
    def __init__(self, path: Path) -> None:
        version = import_onnxruntime().__version__
        if tuple(map(int, version.split(".")[:2])) < LEAST_ONNXRUNTIME:
            raise ModelError(
                f"onnxruntime {version} computes CAM++ wrongly; a confirming network needs 1.29 or later. "
                "In the edgesv folder, run: pip install '.[confirm]'"
            )
        self._fbank = require("kaldi_native_fbank", "confirm", "A confirming network")
        self.path, self._session = path, open_session(path)
        inputs = self._session.get_inputs()
        shape = inputs[0].shape if len(inputs) == 1 else []
        # A free dimension has a name, or none, in place of its size.
        waveform = len(shape) in (2, 3) and not isinstance(shape[-1], int) and shape[1:-1] != [MEL_BINS]
        if not waveform and shape[2:] != [MEL_BINS]:
            raise ModelError(
                f"{path}: a speaker network must have one input, of shape (1, frames, {MEL_BINS}), (1, samples) or "
                "(1, 1, samples)"
            )
        self._input, self._item_axes = inputs[0].name, len(shape) - 1
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.framework = metadata.get("framework", "wespeaker" if self._input == "feats" else "3d-speaker").lower()
        if waveform:
            self.framework = WAVEFORM
        elif self.framework not in FRAMEWORKS:
            raise ModelError(f"{path}: a {self.framework} network; edgesv reads those of {' and '.join(FRAMEWORKS)}")
        if metadata.get("sample_rate", str(SAMPLE_RATE)) != str(SAMPLE_RATE):
            raise ModelError(f"{path}: the network is for {metadata['sample_rate']} Hz, not {SAMPLE_RATE}")
        self._stated_scale = {"0": 32768.0, "1": 1.0}.get(metadata.get("normalize_samples", ""))

    def embed(self, samples: Array, sample_rate: int, framework: str) -> Array:
        """Mono float samples -> a unit vector, from that framework's features."""
        if sample_rate != SAMPLE_RATE:
            samples = soxr.resample(samples, sample_rate, SAMPLE_RATE)
        # A fixed energy floor, such as Kaldi's, would otherwise make the embedding depend on the recording level.
        gain = 0.5 / max(float(np.ptp(samples)) / 2, 1e-6)
        samples = np.resize(samples, max(len(samples), MIN_SAMPLES))
        if self.framework == WAVEFORM:
            return unit_rows(self.run(np.array(samples * gain, np.float32, ndmin=self._item_axes)))
        window, scale = FRAMEWORKS[framework]
        options = self._fbank.FbankOptions()
        options.frame_opts.dither, options.frame_opts.window_type = 0, window
        options.mel_opts.num_bins = MEL_BINS
        fbank = self._fbank.OnlineFbank(options)
        fbank.accept_waveform(SAMPLE_RATE, (samples * (gain * (self._stated_scale or scale))).tolist())
        fbank.input_finished()
        features = np.array([fbank.get_frame(i) for i in range(fbank.num_frames_ready)], np.float32)
        return unit_rows(self.run(features - features.mean(axis=0)))

    def run(self, features: Array) -> Array:
        """One item of its input -> the network's own output."""
        try:
            return self._session.run(None, {self._input: features[None]})[0].ravel()
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ModelError(f"{self.path}: the network failed: {error}") from error

    def probe(self, seconds: float, framework: str) -> Array:
        return self.embed(probe_signal(seconds), SAMPLE_RATE, framework)


def probe_signal(seconds: float) -> Array:
    """A gliding, vowel-like buzz. A formula, so that it is the same on every machine."""
    time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    phase = 2 * np.pi * (140 * time + 4 * np.sin(2 * np.pi * time))
    harmonics = np.arange(1, 47)[:, None]
    formants = 1.1 + np.cos(harmonics * (0.7 + 0.25 * np.sin(2 * np.pi * 1.5 * time)))
    syllables = 1.2 + np.sin(2 * np.pi * 4 * time)
    return ((np.sin(harmonics * phase) * formants / harmonics).sum(axis=0) * syllables / 20).astype(np.float32)
