"""Streaming speaker verification for small devices. docs/api.md describes these names."""

from edgesv.api.embedding import embed
from edgesv.api.enrollment import enroll
from edgesv.api.frames import FrameGate
from edgesv.api.gate import Gate
from edgesv.api.learner import Learner
from edgesv.api.recorder import Progress, Recorder
from edgesv.api.verification import verify
from edgesv.api.verifier import Verifier
from edgesv.errors import AudioError, DoubtfulVoiceError, EdgeSVError, EnrollmentError, ModelError, VoiceError
from edgesv.events import Decision, Event, EventKind, Reason, Result
from edgesv.model.loading import Model, load_model
from edgesv.voices.store import Store
from edgesv.voices.voiceprint import Voiceprint

__all__ = [
    "AudioError",
    "Decision",
    "DoubtfulVoiceError",
    "EdgeSVError",
    "EnrollmentError",
    "Event",
    "EventKind",
    "FrameGate",
    "Gate",
    "Learner",
    "Model",
    "ModelError",
    "Progress",
    "Reason",
    "Recorder",
    "Result",
    "Store",
    "Verifier",
    "VoiceError",
    "Voiceprint",
    "embed",
    "enroll",
    "load_model",
    "verify",
]
