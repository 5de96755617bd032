"""Streaming speaker verification for small devices. docs/api.md describes these names."""

from edgesv.enrollment import Progress, Recorder, enroll
from edgesv.errors import AudioError, EdgeSVError, EnrollmentError, ModelError, VoiceError
from edgesv.events import Decision, Event, EventKind, Result
from edgesv.gate import Gate
from edgesv.model import Model, load_model
from edgesv.store import Store
from edgesv.verification import verify
from edgesv.verifier import Verifier
from edgesv.voiceprint import Voiceprint

__all__ = [
    "AudioError",
    "Decision",
    "EdgeSVError",
    "EnrollmentError",
    "Event",
    "EventKind",
    "Gate",
    "Model",
    "ModelError",
    "Progress",
    "Recorder",
    "Result",
    "Store",
    "Verifier",
    "VoiceError",
    "Voiceprint",
    "enroll",
    "load_model",
    "verify",
]
