"""Voices are judged with the confirming network that they were enrolled with, unless the model says otherwise."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from edgesv.errors import EdgeSVError, ModelError
from edgesv.model.confirming import Confirmer, key_of, open_confirmer
from edgesv.model.download import NAMED, locate
from edgesv.model.loading import Model, with_confirmer
from edgesv.voices.voiceprint import NETWORK_PREFIX, Label, Voiceprint

OPT_OUT = "or do without it, by --no-confirm or confirm=False"
# A model must stay one object, since voices are fitted to it only once.
_followed: WeakKeyDictionary[Model, dict[str, Model]] = WeakKeyDictionary()


def for_voices(model: Model, voices: Iterable[Voiceprint | Label]) -> Model:
    """If one of them has a network, it judges them all, since their scores must compare."""
    if not model.follows_voices:
        return model
    named = {voice.network: voice.name for voice in voices if voice.network}
    models = {name: _with_network(model, network, name) for network, name in sorted(named.items())}
    if len({one.confirmer.key for one in models.values() if one.confirmer}) > 1:
        names = " and ".join(map(repr, models))
        raise ModelError(f"{names} were enrolled with different networks; choose one by --confirm, {OPT_OUT}")
    return next(iter(models.values()), model)


def _with_network(model: Model, network: str, name: str) -> Model:
    known = _followed.setdefault(model, {})
    if network not in known:
        try:
            known[network] = with_confirmer(model, _opened(model, network))
        except EdgeSVError as error:
            raise ModelError(
                f"'{name}' was enrolled with a confirming network, which cannot be used: {error}. "
                f"Name it by --confirm or confirm=, {OPT_OUT}"
            ) from error
    return known[network]


def _opened(model: Model, network: str) -> Confirmer:
    entries = model.bundle.calibrations.confirmed
    if network.startswith(NETWORK_PREFIX):
        # An earlier format kept only the network's key. The default bundles of then knew just CAM++.
        network = next((entry.name for entry in entries if key_of(entry) == network), "campplus")
        if network not in NAMED:
            raise ModelError(f"an earlier edgesv did not record where '{network}' is")
    return open_confirmer(locate(network, may_download=False), entries, network)
