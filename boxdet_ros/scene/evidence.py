"""Whether this frame bears out what memory or the catalogue says of a box."""

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.solids import as_solids
from boxdet_ros.scene.space import EDGE_PX, View, as_vector, survey

_SEEN_THROUGH = 0.1  # of the far end of the box
_END = 0.03
_GONE = 0.5  # of a face


def seen_through(view: View, box: Box, axis: int, size: float) -> bool:
    """Whether the camera sees free space where the box would end, if it were `size` long along `axis`."""
    margin = 2 * box.tolerance + EDGE_PX * float(box.position[2]) / view.k[0]
    low, high = box.face_sigma[axis].tolist()
    sign = 1 - 2 * (box.main_face % 2) if axis == box.main_face // 2 else 1 if high > low else -1
    half = [max(edge / 2 - margin, 0.0) for edge in box.size.tolist()]
    near, far = [-edge for edge in half], half
    end = size - float(box.size[axis]) / 2 - margin
    near[axis], far[axis] = sign * (end - min(_END, size / 4)), sign * end
    return survey(view, as_solids([box])[0], as_vector(near), as_vector(far), -1, margin).free > _SEEN_THROUGH


def is_gone(view: View, solid: Array, face: int, tolerance: float) -> bool:
    """Whether the camera sees through the place where a face of a (5, 3) solid was."""
    low, high = (-solid[4]).tolist(), solid[4].tolist()
    low[face // 2] = high[face // 2] = (high if face % 2 else low)[face // 2]
    return survey(view, solid, as_vector(low), as_vector(high), face, 2 * tolerance).free > _GONE
