"""Stands in for message_filters, which has no ROS 2 wheel. It shares no code with the product.

Like upstream's Python synchronizer, it matches an arrival at once with the nearest stamp strictly within the slop,
bounds each queue by count, keeps unmatched older messages, and takes a pair out only after the callbacks.
"""

from functools import partial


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
        first, second = fs
        self.queues, self._size, self._slop_ns = [{}, {}], queue_size, int(slop * 1e9)
        first.registerCallback(partial(self._add, 0))
        second.registerCallback(partial(self._add, 1))

    def _add(self, side, message):
        now = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
        self.queues[side][now] = message
        for oldest in sorted(self.queues[side])[: -self._size]:
            del self.queues[side][oldest]
        near = [then for then in self.queues[1 - side] if abs(then - now) < self._slop_ns]
        if near and now in self.queues[side]:
            best = min(near, key=lambda then: abs(then - now))
            chosen = list(zip(self.queues, (best, now) if side else (now, best), strict=True))
            self.signalMessage(*(queue[stamp] for queue, stamp in chosen))
            for queue, stamp in chosen:
                del queue[stamp]
