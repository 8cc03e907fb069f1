"""Sizes from several views. What this frame shows overrules what is remembered."""

from typing import NamedTuple

from boxdet_ros.core.box import Box, Source
from boxdet_ros.scene.evidence import seen_through
from boxdet_ros.scene.space import View

_NEW_SHARE = 0.3  # of a measurement in the running size; errors repeat between frames, so more averaging gains little
_AGREE = 4  # standard deviations
_MUCH_BETTER = 2  # ratio of two sigmas
_SPAN = 2.5  # standard deviations at which a rival length lies
_EDGE_MEMORY_NS = 30_000_000_000


class Edge(NamedTuple):
    """What a track knows of one edge, and when a frame last showed it."""

    size: float
    sigma: float
    source: Source
    stamp_ns: int


def fuse_edge(box: Box, axis: int, known: Edge, view: View, stamp_ns: int) -> int:
    """Give an edge the better of what is seen now and what was known. Returns the time of that evidence."""
    size, sigma, source = float(box.size[axis]), max(box.face_sigma[axis].tolist()), box.size_source[axis]
    change = abs(size - known.size)
    if abs(stamp_ns - known.stamp_ns) > _EDGE_MEMORY_NS or _MUCH_BETTER * sigma < known.sigma:
        return stamp_ns
    if source != "assumed" and change > _AGREE * (sigma + known.sigma):
        # Two sure answers that differ: this frame's stands, but is not sure until another frame repeats it.
        if axis == box.main_face // 2:
            box.resize(axis, size, change / _SPAN, source)
        return stamp_ns
    if source == known.source == "measured":
        share = _NEW_SHARE * known.sigma**2 / (_NEW_SHARE * known.sigma**2 + (1 - _NEW_SHARE) * sigma**2)
        box.resize(axis, known.size + share * (size - known.size), min(sigma, known.sigma), source)
        return known.stamp_ns if _MUCH_BETTER * known.sigma < sigma else stamp_ns
    if source == "measured" or (change > box.tolerance and seen_through(view, box, axis, known.size)):
        return stamp_ns
    if _MUCH_BETTER * known.sigma < sigma:
        box.resize(axis, known.size, known.sigma, known.source)
    elif change < _SPAN * sigma:
        # Neither is the better, so the length is held steady, with a sigma that also spans this frame's.
        box.resize(axis, known.size, sigma + change / _SPAN, source)
    else:
        return stamp_ns
    return known.stamp_ns
