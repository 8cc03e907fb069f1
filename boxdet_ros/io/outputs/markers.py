"""A result as RViz markers."""

from typing import Any

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import TOP
from boxdet_ros.core.guides import Guides
from boxdet_ros.core.result import Result
from boxdet_ros.core.solids import carried
from boxdet_ros.core.transform import apply
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.outputs.overlay import BARRED, PICKABLE, REJECTED, SURFACE, UNKNOWN, WHITE, WORKSPACE

_ARROW, _CUBE, _CUBE_LIST, _TEXT, _DELETE_ALL = 0, 1, 6, 9, 3
_ARROW_LENGTH, _TEXT_HEIGHT = 0.12, 0.04
_MOST_CUBES = 3000


def markers(messages: Messages, result: Result, guides: Guides) -> Any:
    """visualization_msgs/MarkerArray that replaces the last. Each kind of thing has a namespace of its own."""
    make, header = messages.make, messages.header(result.header.stamp_ns, result.frame_id)
    found = [make("visualization_msgs/msg/Marker", header=header, action=_DELETE_ALL)]
    lifetime = make("builtin_interfaces/msg/Duration", sec=2, nanosec=0)

    def add(
        group: str, kind: int, position: Array, rotation: Array, scale: Any, rgba: tuple[float, ...], **more: Any
    ) -> None:
        color = make("std_msgs/msg/ColorRGBA", r=rgba[0] / 255, g=rgba[1] / 255, b=rgba[2] / 255, a=rgba[3])
        more |= {"pose": messages.pose(position, rotation), "scale": messages.xyz("Vector3", scale), "color": color}
        found.append(
            make(
                "visualization_msgs/msg/Marker",
                header=header,
                ns=group,
                id=len(found),
                type=kind,
                lifetime=lifetime,
                **more,
            )
        )

    def label(position: Array, text: str) -> None:
        add("labels", _TEXT, position, np.eye(3), (0, 0, _TEXT_HEIGHT), (*WHITE, 1.0), text=text)

    for box in result.boxes:
        add("boxes", _CUBE, box.position, box.rotation, box.size, (*PICKABLE, 0.6) if box.pickable else (*BARRED, 0.45))
        label(box.face_centre(TOP) + _TEXT_HEIGHT * box.normal(TOP), "\n".join([box.id, *box.reasons]))
    for each in result.in_the_way:
        if not each.id:
            label(each.position, str(each.reason))
    for surface in result.surfaces:
        add(surface.kind, _CUBE, surface.position, surface.rotation, surface.size, (*SURFACE, 0.25))
    for grasp in [*(g for box in result.boxes for g in box.grasps), *(g for s in result.surfaces for g in s.grasps)]:
        tail = grasp.position - _ARROW_LENGTH * grasp.rotation[:, 2]
        add("grasps", _ARROW, tail, grasp.rotation[:, [2, 0, 1]], (_ARROW_LENGTH, 0.012, 0.012), (*WHITE, 1.0))
    for group, solids, rgba in (
        ("workspace", guides.workspace, (*WORKSPACE, 0.08)),
        ("exclusions", guides.exclusions, (*REJECTED, 0.2)),
        ("tool", guides.tool, (*WHITE, 0.4)),
    ):
        for solid in carried(solids, result.target_from_camera):
            add(group, _CUBE, solid[3], solid[:3].T, 2 * solid[4], rgba)
    if len(guides.unknown):
        places = apply(result.target_from_camera, guides.unknown[:: 1 + len(guides.unknown) // _MOST_CUBES])
        points = [messages.xyz("Point", place) for place in places.tolist()]
        add("unknown", _CUBE_LIST, np.zeros(3), np.eye(3), (guides.cube,) * 3, (*UNKNOWN, 0.15), points=points)
    return make("visualization_msgs/msg/MarkerArray", markers=found)
