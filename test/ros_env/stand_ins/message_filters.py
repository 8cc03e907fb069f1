"""Stands in for message_filters, which has no ROS 2 wheel, with the bag reader's pairing."""

from functools import partial

from boxdet_ros.io.sources.pairing import Pairing
from boxdet_ros.io.sources.streams import stamp_ns


class SimpleFilter:
    def __init__(self):
        self._callbacks = []

    def registerCallback(self, callback):
        self._callbacks.append(callback)

    def signalMessage(self, *messages):
        for callback in self._callbacks:
            callback(*messages)


class ApproximateTimeSynchronizer(SimpleFilter):
    def __init__(self, fs, queue_size, slop):
        super().__init__()
        self._pairing = Pairing(slop, queue_size)
        for channel, source in enumerate(fs):
            source.registerCallback(partial(self._add, channel))

    def _add(self, channel, message):
        if pair := self._pairing.add(channel, stamp_ns(message), message):
            self.signalMessage(*pair)
