"""Pair colour with depth by stamp."""

from collections import deque
from typing import Any

QUEUE = 15


class Pairing:
    """Gives a pair as soon as the two channels hold stamps within `max_skew` seconds.

    Older messages are then dropped.
    """

    def __init__(self, max_skew: float, length: int = QUEUE) -> None:
        self._limit_ns = max_skew * 1e9
        self._queues: tuple[deque[tuple[int, Any]], ...] = (deque(maxlen=length), deque(maxlen=length))
        self.least_skew = float("inf")

    def add(self, channel: int, stamp_ns: int, item: Any) -> tuple[Any, Any] | None:
        """Take an item on channel 0 or 1, and return (channel 0's, channel 1's) if that completes a pair."""
        own, other = self._queues[channel], self._queues[1 - channel]
        skew, place = min(((abs(stamp - stamp_ns), i) for i, (stamp, _) in enumerate(other)), default=(float("inf"), 0))
        self.least_skew = min(self.least_skew, skew / 1e9)
        if skew > self._limit_ns:
            own.append((stamp_ns, item))
            return None
        own.clear()
        for _ in range(place):
            other.popleft()
        match = other.popleft()[1]
        return (match, item) if channel else (item, match)
