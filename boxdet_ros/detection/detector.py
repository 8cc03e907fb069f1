"""The 2D detector."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Detections
from boxdet_ros.detection.heads import Head, decode
from boxdet_ros.detection.inputs import Depth, network_inputs
from boxdet_ros.detection.regions import as_regions
from boxdet_ros.detection.relief import CELL_PX
from boxdet_ros.detection.session import CPU
from boxdet_ros.detection.view import View

_ROI_SAY = 2.0  # an RoI that was given counts as this many sure boxes
_HINT_SCORE = 0.05  # a box this unsure still says something about a region


@dataclass(frozen=True)
class Detector:
    """Letterbox, network, decode. `network` takes one (H, W, 3) RGB image and, if it draws `outlines`, its relief, and
    returns all its outputs. `provider` is the one really in use.
    """

    network: Callable[..., Sequence[Array]]
    head: Head
    limit_hw: tuple[int, int]
    fixed: bool = False
    model: str = ""
    provider: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict)
    outlines: bool = False

    @property
    def any_size(self) -> bool:
        """Whether a smaller view takes less time. A GPU gains nothing by one, and builds a graph for each size."""
        return self.outlines and self.provider == CPU

    def __call__(self, color: Array, min_score: float, exceed: bool = True, depth: Depth | None = None) -> Detections:
        """The box head's answer for an (H, W, 3) uint8 RGB image. See `letterbox` for `exceed`."""
        inputs, scale, offset = network_inputs(color, depth, self.limit_hw, self.fixed, exceed)
        found = decode(self.network(*inputs[: 1 + self.outlines]), self.head, min_score)
        return _in_image(found, scale, offset, (0, 0, *color.shape[1::-1]))

    def look(
        self,
        color: Array,
        depth: Depth | None,
        min_score: float,
        view: View | None = None,
        rois: Detections | None = None,
    ) -> Detections:
        """Cartons, with regions if the model gives outlines or masks. `rois` take the box head's place."""
        xyxy, zoom = view or View.whole(color)
        depth, zoom = (depth, zoom) if self.outlines else (None, 1.0)
        limit_hw = (round(self.limit_hw[0] * zoom), round(self.limit_hw[1] * zoom))
        inputs, scale, offset = network_inputs(color, depth, limit_hw, self.fixed, True, xyxy)
        outputs = self.network(*inputs[: 1 + self.outlines])
        if rois is None:
            found = decode(outputs, self.head, _HINT_SCORE if self.outlines else min_score)
        else:
            found = Detections.from_rois(np.nan_to_num(rois.xyxy) * np.tile(scale, 2) + np.tile(offset, 2))
            found = replace(found, scores=_ROI_SAY * found.scores)
        if self.outlines:
            # Leave out the padding, so that the grid ends where the view does.
            x1, y1, x2, y2 = ((np.reshape(xyxy, (2, 2)) * scale + offset) / CELL_PX).round().astype(int).flat
            every = decode(outputs, self.head, _HINT_SCORE, raw=True) if rois is None else None
            found = as_regions(outputs[1][0, :, y1:y2, x1:x2], found, (CELL_PX * float(x1), CELL_PX * float(y1)), every)
        return _in_image(found[found.scores >= min_score], scale, offset, xyxy)


def _in_image(found: Detections, scale: Array, offset: Array, bounds: tuple[int, ...]) -> Detections:
    """From the network's pixels to the image's, within its `bounds` x1, y1, x2, y2."""
    xyxy = ((found.xyxy.reshape(-1, 2, 2) - offset) / scale).clip(bounds[:2], bounds[2:]).reshape(-1, 4)
    rotated = None if found.rotated is None else (found.rotated - (*offset, 0, 0, 0)) / (*scale, *scale, 1)
    regions = found.regions
    if regions is not None:
        (x, y), (across, down) = ((regions.origin_px - offset) / scale).tolist(), (regions.cell_px / scale).tolist()
        regions = regions._replace(origin_px=(x, y), cell_px=(across, down))
    return replace(found, xyxy=xyxy, rotated=rotated, regions=regions)[(xyxy[:, 2:] > xyxy[:, :2]).all(axis=1)]
