"""What is drawn beside the boxes, to show why they are picked or not."""

from typing import NamedTuple

from boxdet_ros.core.arrays import Array


class Guides(NamedTuple):
    """In the camera frame: (N, 5, 3) solids of the `workspace`, the `exclusions`, and the `tool` at the first grasp;
    the middles (M, 3) of `unknown` cubes of the side `cube`; and the (H, W) pixels that are `blind`, with no depth.
    """

    workspace: Array
    exclusions: Array
    tool: Array
    unknown: Array
    cube: float
    blind: Array
