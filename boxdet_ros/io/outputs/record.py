"""The JSON record of a frame: one line of `--json`, and the content of `boxes/report`."""

import json
import math
from dataclasses import asdict
from typing import Any

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box, Grasp
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.result import Result
from boxdet_ros.core.surface import Surface
from boxdet_ros.core.transform import quaternion

RECORD_VERSION = 1


def _pixels(roi: list[float]) -> list[float | None]:
    return [round(value, 1) if math.isfinite(value) else None for value in roi]


def _seen(label: str, score: float, roi: list[float]) -> dict[str, Any]:
    return {"label": label, "score": round(score, 3), "roi": _pixels(roi)}


def _detections(found: Detections) -> list[dict[str, Any]]:
    rows = zip(found.labels, found.scores.tolist(), found.xyxy.tolist(), found.outlines, strict=True)
    return [
        {**_seen(label, score, roi), "outlines": [polygon.round(1).tolist() for polygon in polygons]}
        for label, score, roi, polygons in rows
    ]


def _pose(position: Array, rotation: Array) -> dict[str, Any]:
    return {"position": position.round(5).tolist(), "orientation": [round(value, 8) for value in quaternion(rotation)]}


def _grasp(grasp: Grasp) -> dict[str, Any]:
    pose = _pose(grasp.position, grasp.rotation)
    return {**pose, "quality": round(grasp.quality, 3), "cups": grasp.cups, "along": grasp.along}


def _surface(surface: Surface) -> dict[str, Any]:
    pose, size = _pose(surface.position, surface.rotation), surface.size.round(5).tolist()
    return {"kind": surface.kind, **pose, "size": size, "grasps": list(map(_grasp, surface.grasps))}


def _box(box: Box) -> dict[str, Any]:
    return {
        "id": box.id,
        **_seen(box.label, box.score, box.roi),
        **_pose(box.position, box.rotation),
        "size": box.size.round(5).tolist(),
        "size_source": box.size_source,
        "covariance": box.covariance.round(12).ravel().tolist(),
        "sku": box.skus[0] if len(box.skus) == 1 else None,
        "sku_candidates": box.skus,
        "rests_on": box.rests_on,
        "pickable": box.pickable,
        "reasons": box.reasons,
        "findings": [_seen(found.label, found.score, found.roi) for found in box.findings],
        "grasps": list(map(_grasp, box.grasps)),
    }


def record_json(result: Result) -> str:
    """One line, with no newline at its end."""
    return json.dumps(
        {
            "version": RECORD_VERSION,
            "frame": result.header.name,
            "stamp_ns": result.header.stamp_ns,
            "frame_id": result.frame_id,
            "status": result.status,
            "message": result.message,
            "scene": result.scene,
            "unexplained_m2": round(result.unexplained_m2, 4),
            "detections": _detections(result.detections),
            "boxes": [_box(box) for box in result.boxes],
            "rejected": [{"roi": _pixels(rejection.roi), "reason": rejection.reason} for rejection in result.rejected],
            "surfaces": list(map(_surface, result.surfaces)),
            "last_pick": result.last_pick and asdict(result.last_pick),
            "in_the_way": [
                {
                    "reason": each.reason,
                    "id": each.id,
                    "roi": _pixels(each.roi),
                    "position": each.position.round(4).tolist(),
                }
                for each in result.in_the_way
            ],
            "timing_ms": {stage: round(ms, 2) for stage, ms in result.timing_ms.items()},
        }
    )
