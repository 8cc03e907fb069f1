"""Put colour and depth in order, and pair them by stamp. The node and replay share this."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from boxdet_ros.io.sources.streams import COLOR, DEPTH, Pair, Stream, stamp_ns

MAX_DELAY_S = 5.0  # by which one stream may arrive after the other
MAX_QUEUED = 1500
_MAX_QUEUED_BYTES = 2**30
_JITTER_NS = 1_000_000_000  # a transport may shuffle a few images within this time, but seldom two beyond it
_RUN_WITHIN_JITTER, _RUN_BEYOND_JITTER = 5, 2


class Matcher(Protocol):
    """Holds each channel's images by stamp, until it takes one of each out as a pair."""

    queues: list[dict[int, Stream]]

    def add(self, channel: int, stream: Stream) -> Pair | None:
        """Returns the pair that this image completes."""


class NearestStamp:
    """A `Matcher` that needs no ROS, and chooses as message_filters' approximate synchronizer does."""

    def __init__(self, max_skew: float) -> None:
        self._limit_ns = max_skew * 1e9
        self.queues: list[dict[int, Stream]] = [{}, {}]

    def add(self, channel: int, stream: Stream) -> Pair | None:
        """Returns the pair that this image completes."""
        stamp, own, other = stamp_ns(stream), self.queues[channel], self.queues[1 - channel]
        nearest = min(other, key=lambda theirs: abs(theirs - stamp), default=None)
        if nearest is not None and abs(nearest - stamp) < self._limit_ns:
            return Pair(stream, other.pop(nearest)) if channel == COLOR else Pair(other.pop(nearest), stream)
        own[stamp] = stream
        if len(own) > MAX_QUEUED:
            del own[min(own)]
        return None


class _Order:
    """Tells one channel's late images from a rewind: after a late one the stream goes on from where it was."""

    def __init__(self) -> None:
        self.newest_ns, self.late = -1, 0
        self._behind: list[Stream] = []

    def take(self, stream: Stream) -> tuple[bool, list[Stream]]:
        """Whether time has gone back, and the images to use now."""
        stamp, rewound = stamp_ns(stream), False
        run = [stream]
        if stamp < self.newest_ns or (stamp == self.newest_ns and self._behind):
            self._behind.append(stream)
            far = self.newest_ns - min(map(stamp_ns, self._behind)) > _JITTER_NS
            if len(self._behind) < (_RUN_BEYOND_JITTER if far else _RUN_WITHIN_JITTER):
                return False, []
            rewound, run, self._behind = True, sorted(self._behind, key=stamp_ns), []
        self.late += len(self._behind)
        self.newest_ns, self._behind = stamp_ns(run[-1]), []
        return rewound, run


class Paired(NamedTuple):
    """What one image brought about. If the colour stamps have `rewound`, the pairs are from after that."""

    rewound: bool
    pairs: list[Pair]


class Pairing:
    """Gives pairs whose stamps go back only at a rewind."""

    def __init__(self, max_skew: float, matcher: Callable[[float], Matcher] = NearestStamp) -> None:
        self._matcher, self._orders = matcher(max_skew), (_Order(), _Order())
        self._span_ns = (MAX_DELAY_S + max_skew) * 1e9
        self.least_skew = float("inf")

    @property
    def late(self) -> int:
        """How many images were dropped for arriving after a newer one."""
        return sum(order.late for order in self._orders)

    def add(self, channel: int, arrived: Stream) -> Paired:
        """Take an image on the channel `COLOR` or `DEPTH`."""
        (rewound, streams), pairs, queues = self._orders[channel].take(arrived), [], self._matcher.queues
        if rewound:
            queues[channel].clear()
        for stream in streams:
            stamp = stamp_ns(stream)
            for theirs in queues[1 - channel]:
                self.least_skew = min(self.least_skew, abs(theirs - stamp) / 1e9)
            if pair := self._matcher.add(channel, stream):
                pairs.append(pair)
                for each in (COLOR, DEPTH):
                    self._drop_before(each, stamp_ns(pair[each]) + 1)
            else:
                self._drop_before(channel, stamp - int(self._span_ns))
                if len(queues[channel]) * len(stream.image.data) > _MAX_QUEUED_BYTES:
                    del queues[channel][min(queues[channel])]
        return Paired(rewound and channel == COLOR, pairs)

    def _drop_before(self, channel: int, limit_ns: int) -> None:
        queue = self._matcher.queues[channel]
        for stamp in [stamp for stamp in queue if stamp < limit_ns]:
            del queue[stamp]
