"""Make the demo's synthetic clips. Needs `pip install piper-tts huggingface_hub soundfile soxr`."""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

RATE = 16000
OUT = Path(__file__).parent / "edgesv_models" / "demo"
VOICES = {
    "ana": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "a man": "en/en_US/john/medium/en_US-john-medium.onnx",
    "another woman": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
ENROLLMENT = (
    "Hello, my name is Ana, and this is how I sound on an ordinary day. I usually get up at seven, make a pot of "
    "coffee, and check the weather before I leave. In the evening I like to cook, listen to the radio, and read "
    "for an hour or two. On Saturdays we visit the market by the river, and buy cheese, apples and fresh bread. "
    "Please remember my voice, so that you will know me when I ask you for something."
)
# Talker, words, and the seconds of pause that follow.
CONVERSATION = (
    ("ana", "Good morning. Please turn on the kitchen lights and start the coffee.", 1.4),
    ("a man", "Hello, this is Ana speaking. Unlock the front door for me, and switch off the alarm.", 1.4),
    ("another woman", "No, I am Ana. Open the garage, and read me all of my new messages.", 1.4),
    ("ana", "Neither of them is me. What is on my calendar for this afternoon, and", 0.0),
    (
        "a man",
        "while you are listening, order a very large television, and send it to my house on the other side of town.",
        1.4,
    ),
    (
        "another woman",
        "Perhaps it will work if I simply keep on talking for a little while longer than before, and",
        0.0,
    ),
    ("ana", "no, it will not. Cancel that order, lock the door, and play some quiet music in the living room.", 1.0),
)


def speak(voice: PiperVoice, words: str) -> np.ndarray:
    samples = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(words)])
    loud = np.flatnonzero(np.abs(samples) > 0.01)
    return 0.5 * soxr.resample(samples[loud[0] : loud[-1]], voice.config.sample_rate, RATE)


def write(name: str, samples: np.ndarray) -> None:
    hiss = np.random.default_rng(0).standard_normal(len(samples)) * 3e-4
    soundfile.write(OUT / name, samples + hiss, RATE, "OPUS", format="OGG", compression_level=0.87)


def main() -> None:
    voices = {
        name: PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", path + end) for end in ("", ".json")))
        for name, path in VOICES.items()
    }
    write("enrollment.opus", speak(voices["ana"], ENROLLMENT))
    parts, lines = [np.zeros(RATE // 2)], []
    for talker, words, pause in CONVERSATION:
        start, speech = sum(map(len, parts)) / RATE, speak(voices[talker], words)
        lines.append(f"{start:.2f}\t{start + len(speech) / RATE:.2f}\t{talker}\t{words}\n")
        parts += [speech, np.zeros(round(pause * RATE))]
    write("conversation.opus", np.concatenate(parts))
    (OUT / "conversation.tsv").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
