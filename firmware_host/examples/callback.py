"""Greet enrolled voices on the microphone."""

import edgesv
from edgesv_host.microphone import Microphone


def handle(event: edgesv.Event) -> None:
    if event.kind == "accept":
        print(f"Hello, {event.speaker}")
    elif event.kind == "lost":
        print(f"That is no longer {event.speaker}")


with Microphone() as microphone:
    microphone.stream_to(edgesv.Verifier(edgesv.Store().voices(), on_event=handle))
