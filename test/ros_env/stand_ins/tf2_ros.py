"""Stands in for tf2_ros's Buffer, which has no wheel. It shares no code with the product.

Like upstream it ignores unsound transforms and those older than its cache, takes time 0 for the latest common time,
never extrapolates, refuses a leading slash in a query, and keeps static transforms when cleared.
"""

import threading

import numpy as np
from geometry_msgs.msg import TransformStamped
from scipy.spatial.transform import Rotation, Slerp


class TransformException(Exception):
    pass


class Buffer:
    def __init__(self, cache_time=None):
        self._cache_ns, self._lock = cache_time.nanoseconds if cache_time else 10**10, threading.Lock()
        self._links = {}  # child: (parent, {stamp, or None if static: seven numbers})

    def _set(self, message, stamp):
        t, q = message.transform.translation, message.transform.rotation
        numbers = np.array([t.x, t.y, t.z, q.x, q.y, q.z, q.w])
        parent, child = (name.removeprefix("/") for name in (message.header.frame_id, message.child_frame_id))
        if (
            "" in (parent, child)
            or parent == child
            or np.isnan(numbers).any()
            or abs(sum(numbers[3:] ** 2) - 1) >= 0.01
        ):
            return
        with self._lock:
            history = self._links.get(child, ("", {}))[1]
            history = {stamp: numbers} if stamp is None or None in history else {**history, stamp: numbers}
            if stamp is not None:
                oldest = max(history) - self._cache_ns
                history = {when: value for when, value in history.items() if when >= oldest}
            self._links[child] = parent, history

    def set_transform(self, transform, authority):
        self._set(transform, transform.header.stamp.sec * 10**9 + transform.header.stamp.nanosec)

    def set_transform_static(self, transform, authority):
        self._set(transform, None)

    def clear(self):
        with self._lock:
            self._links = {child: (up, past if None in past else {}) for child, (up, past) in self._links.items()}

    def lookup_transform(self, target_frame, source_frame, time):
        with self._lock:
            links = dict(self._links)
        paths = [[target_frame], [source_frame]]
        for path in paths:
            if path[0] not in {*links, *(parent for parent, _ in links.values())} and target_frame != source_frame:
                raise TransformException(f"no frame is named {path[0]!r}")
            while path[-1] in links and len(path) < 1000:
                path.append(links[path[-1]][0])
        if paths[0][-1] != paths[1][-1]:
            raise TransformException("the frames are in separate trees")
        down, up = ([links[frame][1] for frame in own if frame not in other] for own, other in (paths, paths[::-1]))
        stamp = time.nanoseconds or min((max(past) for past in down + up if past and None not in past), default=0)
        matrix = np.linalg.inv(_chain(down, stamp)) @ _chain(up, stamp)
        answer = TransformStamped(child_frame_id=source_frame)
        t, q = answer.transform.translation, answer.transform.rotation
        t.x, t.y, t.z = matrix[:3, 3].tolist()
        q.x, q.y, q.z, q.w = Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist()
        return answer


def _chain(histories, stamp):
    product = np.eye(4)
    for history in histories:
        before = None if None in history else max((when for when in history if when <= stamp), default=-1)
        after = None if None in history else min((when for when in history if when >= stamp), default=-1)
        if -1 in (before, after):
            raise TransformException("that would need extrapolation")
        ends, step = np.array([history[before], history[after]]), np.eye(4)
        share = 0.0 if before == after else (stamp - before) / (after - before)
        step[:3, :3] = Slerp([0, 1], Rotation.from_quat(ends[:, 3:]))(share).as_matrix()
        step[:3, 3] = (1 - share) * ends[0, :3] + share * ends[1, :3]
        product = step @ product
    return product
