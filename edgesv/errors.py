"""Errors that a user can cause. Each message names the cause and, where it can, the cure."""

import importlib
from types import ModuleType
from typing import Any


class EdgeSVError(Exception):
    """The base of every error that edgesv raises on purpose."""


class AudioError(EdgeSVError):
    """Audio that cannot be read or used."""


class EnrollmentError(EdgeSVError):
    """Recordings that would make a poor voiceprint."""


class DoubtfulVoiceError(EnrollmentError):
    """A recording that may be someone else's, or two people's. `voice` is what `force=True` would have given."""

    voice: Any = None


class ModelError(EdgeSVError):
    """A bundle or network that is missing, damaged or too new."""


class VoiceError(EdgeSVError):
    """A voiceprint that is missing, damaged, badly named or made for another model."""


class DataError(EdgeSVError):
    """A recipe, corpus or trial list that cannot be used."""


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise EdgeSVError(
            f"{purpose} needs the '{extra}' extra ({error}). In the edgesv folder, run: pip install '.[{extra}]'"
        ) from error
