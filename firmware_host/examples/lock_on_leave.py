"""Lock when the owner leaves, or someone else speaks: lock_on_leave.py NAME FILE"""

import sys

import soundfile

import edgesv

PATIENCE_SECONDS = 30
unlocked_until = 0.0


def handle(event: edgesv.Event) -> None:
    global unlocked_until
    if event.kind in ("lost", "reject"):
        unlocked_until = 0.0
    elif verifier.speaker:
        unlocked_until = event.time + PATIENCE_SECONDS


with soundfile.SoundFile(sys.argv[2]) as file:
    verifier = edgesv.Verifier([edgesv.Store().load(sys.argv[1])], file.samplerate, on_event=handle)
    locked = True
    for chunk in file.blocks(file.samplerate // 10):
        verifier.feed(chunk)
        if locked != (file.tell() / file.samplerate > unlocked_until):
            locked = not locked
            print("locked" if locked else "unlocked")
