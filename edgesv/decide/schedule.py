"""When a stream is judged. Without a confirming network that costs nothing, and it is judged after every block."""

from edgesv.model import policy


class Schedule:
    """Every decision rests on the network's answer. The cheap stage only says when one is urgent."""

    def __init__(self, asks_network: bool, waited: float = 0.0) -> None:
        self.asks_network = asks_network
        self._waited, self._wait = waited, 0.0

    def is_due(self, new_seconds: float, urgent: bool) -> bool:
        self._waited += new_seconds
        wait = max(policy.LOOK_SECONDS, 0 if urgent else self._wait)
        if self._waited < wait - policy.BLOCK_SECONDS / 2:
            return False
        if self.asks_network:
            self._waited, self._wait = 0.0, min(policy.ROUTINE_SECONDS, self._wait + wait)
        return True

    def relax(self) -> None:
        """Someone was accepted."""
        self._wait = policy.ROUTINE_SECONDS
