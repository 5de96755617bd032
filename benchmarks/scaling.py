"""Training time and peak memory on a tenth of a corpus and on all of it: python benchmarks/scaling.py DATA"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from common import markdown_table

# The stages that grow with the corpus. The detector, the network and the calibration cost what the recipe says.
RECIPE = """
detector_clips = 200
calibration = { speakers = 8, homes = 1 }
systems.supervector = { kernel = { kind = "supervector", gaussians = 64 }, nap_rank = 20, background = 500 }
systems.psk = { kernel = { kind = "psk", gaussians = 32, speakers = 16 }, nap_rank = 20, background = 500 }
"""


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data):
    speakers, rows = sorted(path for path in (data / "speech/train").iterdir() if path.is_dir()), []
    for chosen in (speakers[::10], speakers):
        with tempfile.TemporaryDirectory() as name:
            (corpus := Path(name, "corpus")).mkdir()
            for speaker in chosen:
                (corpus / speaker.name).symlink_to(speaker.absolute())
            (recipe := Path(name, "recipe.toml")).write_text(RECIPE)
            command = [
                sys.executable,
                "-m",
                "edgesv",
                "train",
                recipe,
                corpus,
                "--out",
                Path(name, "out"),
                "--jobs",
                "1",
                "--json",
            ]
            training = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            summary, usage = json.loads(training.stdout.read()), os.wait4(training.pid, 0)[2]
            rows.append((f"{summary['hours']:.2f}", f"{usage.ru_utime + usage.ru_stime:.0f}", usage.ru_maxrss // 1024))
    markdown_table(("Hours of audio", "CPU s", "Peak MB"), rows)


if __name__ == "__main__":
    main()
