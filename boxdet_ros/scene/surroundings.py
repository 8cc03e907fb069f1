"""All that is in a frame and is no carton: the ground, a station, a slip sheet, and a pallet or a tote."""

from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.surface import Surface
from boxdet_ros.scene.carriers import Carrier, find_pallet, find_tote
from boxdet_ros.scene.cloud import Cloud
from boxdet_ros.scene.ground import Ground
from boxdet_ros.scene.overhead import Overhead
from boxdet_ros.scene.sheets import find_sheet
from boxdet_ros.scene.station import Comparison

_CHANGED = 0.1  # of a sheet's place, in depth or colour: a blank deck that has not changed is the station's own


class Surroundings(NamedTuple):
    """`standing` are the cloud's cells above the floor or, at a `station`, those above its support that are not its."""

    cloud: Cloud
    ground: Ground
    over: Overhead
    station: Comparison | None
    standing: Array
    sheet: Surface | None
    carrier: Carrier | None

    @classmethod
    def of(
        cls, frame: Frame, cloud: Cloud, ground: Ground, station: Comparison | None, boxes: list[Box]
    ) -> "Surroundings":
        """The boxes' z axes point up."""
        over = Overhead.of(frame, cloud, ground)
        standing = over.free & ((over.heights > over.margin) | (ground.floor is None))
        sheet = find_sheet(frame, cloud, over, standing, boxes) if ground.up is not None else None
        if station is not None:
            standing = over.free & ~station.same & (cloud.points @ ground.up > (ground.support or 0) + over.margin / 2)
            if (
                sheet
                and np.mean((~station.same | station.recoloured)[sheet.covers(cloud.points) & over.free]) < _CHANGED
            ):
                sheet = None
        found = (
            None
            if sheet
            else find_pallet(frame, cloud, over, ground, boxes) or find_tote(frame, cloud, over, ground, boxes)
        )
        return cls(cloud, ground, over, station, standing, sheet, found)

    @property
    def surfaces(self) -> list[Surface]:
        """For the record."""
        return [*filter(None, [self.sheet, self.carrier and self.carrier.surface])]
