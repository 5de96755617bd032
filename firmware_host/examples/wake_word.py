"""Check the two seconds around a wake word: wake_word.py FILE SECONDS

SECONDS stands for the moment at which your wake-word engine fires.
"""

import sys
from collections import deque

import numpy as np
import soundfile

import edgesv

voices = edgesv.Store().voices()
fired_at = float(sys.argv[2])
recent: deque[np.ndarray] = deque(maxlen=20)  # of 100 ms each

with soundfile.SoundFile(sys.argv[1]) as file:
    for chunk in file.blocks(file.samplerate // 10):
        recent.append(chunk)
        if file.tell() / file.samplerate >= fired_at + 0.5:
            result = edgesv.verify(voices, np.concatenate(recent), sample_rate=file.samplerate)
            print(f"woken by {result.speaker}" if result.decision == "accept" else "ignored")
            break
