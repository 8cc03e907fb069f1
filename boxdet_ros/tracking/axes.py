"""The convention for a box's axes: z is the most upward one, and x the longer of the other two."""

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box

_NEARLY_EQUAL = 0.05  # of the longer side; a known box keeps its x axis within this, or within the sides' uncertainty
_USUAL_UP = np.array([0.0, -0.8, -0.6])  # most cameras look forward and down
_RIGHT = np.array([1.0, 0.1, 0.0])


def settle_axes(box: Box, up: Array | None, earlier: Array | None) -> None:
    """Rename the box's axes. `earlier` (3, 3) is the rotation that its track had, which is followed where it can be."""
    top = box.face_towards(_USUAL_UP if up is None else up)
    if earlier is not None:
        kept = box.face_towards(earlier[:, 2])
        # On a box that leans by about 45 degrees, either of two axes may be called the upward one.
        top = kept if up is None or box.normal(kept) @ up > box.normal(top) @ up - 0.1 else top
    size = box.size.tolist()
    shorter, longer = sorted((axis for axis in range(3) if axis != top // 2), key=size.__getitem__)
    first = 2 * longer + int(
        (_RIGHT if earlier is None else earlier[:, 0] + 0.5 * earlier[:, 1]) @ box.rotation[:, longer] > 0
    )
    if earlier is not None:
        sigmas = box.face_sigma.tolist()
        if size[longer] - size[shorter] < max(_NEARLY_EQUAL * size[longer], 2 * max(sigmas[shorter] + sigmas[longer])):
            first = box.face_towards(earlier[:, 0], top // 2)
    box.reorient(first, top)
