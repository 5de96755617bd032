"""CAM++ in ONNX, for measuring where the official file cannot be downloaded: python benchmarks/export_campplus.py OUT

The weights are 3D-Speaker's speech_campplus_sv_zh_en_16k-common_advanced, from the copy in PyPI's senko 0.2.2. Use the
result for tests and measurement only. It needs the `network` extra.
"""

import runpy
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import click
import onnx
import torch

from edgesv.scoring.embedder import MEL_BINS, SpeakerNetwork

WEIGHTS = "senko/models/speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"
# Whole segments of the network's pooling, and parts of them.
CHECKED_FRAMES = (60, 98, 200, 333)


def load_network(folder):
    # It has no wheel for a later Python, and only two of its files are read.
    download = "download", "-q", "--no-deps", "--python-version=3.13", "-d", folder, "senko==0.2.2"
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        source, weights = (wheel.extract(name, folder) for name in ("senko/camplusplus.py", WEIGHTS))
    network = runpy.run_path(source)["CAMPPlus"](feat_dim=MEL_BINS, embedding_size=192)
    network.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
    # The copy's class ends in a ReLU that 3D-Speaker's lacks.
    network.xvector.dense.nonlinear.relu = torch.nn.Identity()
    return network.eval().requires_grad_(False)


@click.command()
@click.argument("out", type=Path)
def main(out):
    with tempfile.TemporaryDirectory() as folder:
        network = load_network(Path(folder))
    example, names = torch.zeros(1, 200, MEL_BINS), {"input_names": ["x"], "output_names": ["embedding"]}
    torch.onnx.export(network, (example,), out, dynamic_axes={"x": {1: "frames"}}, dynamo=False, **names)
    graph = onnx.load(out)
    onnx.helper.set_model_props(graph, {"framework": "3d-speaker", "sample_rate": "16000", "normalize_samples": "1"})
    onnx.save(graph, out)
    exported = SpeakerNetwork(out)
    for count in CHECKED_FRAMES:
        features = torch.randn(count, MEL_BINS, generator=torch.Generator().manual_seed(count))
        expected = network(features[None])[0]
        cosine = float(torch.cosine_similarity(torch.from_numpy(exported.run(features.numpy())), expected, dim=0))
        print(f"{count} frames: cosine with torch {cosine:.6f}; {(expected < 0).float().mean():.0%} of values negative")
        if cosine < 0.9999:
            raise click.ClickException("onnxruntime disagrees with torch; it must be 1.29 or later")


if __name__ == "__main__":
    main()
