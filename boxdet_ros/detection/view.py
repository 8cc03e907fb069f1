"""Which part of a frame the network looks at, and how closely."""

from typing import NamedTuple


class View(NamedTuple):
    """`xyxy` in pixels, and the network's input size as a multiple of its usual one."""

    xyxy: tuple[int, int, int, int]
    zoom: float
