"""All that is in a frame and is no carton: the ground, a station, a slip sheet, and a pallet or a tote."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box, Rejection
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.surface import Surface
from boxdet_ros.scene.carriers import Carrier, find_pallet, find_tote
from boxdet_ros.scene.cloud import Cloud, coarse_cloud
from boxdet_ros.scene.ground import Ground, find_ground
from boxdet_ros.scene.overhead import Overhead
from boxdet_ros.scene.sheets import clear_of, find_sheet, without_sheets
from boxdet_ros.scene.station import Comparison, Reference

_CHANGED = 0.1  # of a sheet's place, in depth or colour: a blank deck that has not changed is the station's own


class Surroundings(NamedTuple):
    """What lies around the boxes of one frame."""

    cloud: Cloud
    ground: Ground
    over: Overhead
    station: Comparison | None
    carrier: Carrier | None
    sheet: Surface | None = None

    @classmethod
    def of(cls, frame: Frame, boxes: list[Box], rough_up: Array | None, station: Reference | None) -> "Surroundings":
        """All but a sheet, given the boxes as they come from the fit."""
        cloud = coarse_cloud(frame, boxes)
        compared = station.compare(frame, cloud) if station else None
        gravity_up = None if frame.fixed_from_camera is None else frame.fixed_from_camera[2, :3]
        ground = find_ground(cloud, boxes, station.station.up if station else gravity_up, rough_up)
        over = Overhead.of(frame, cloud, ground)
        found = find_pallet(frame, cloud, over, ground, boxes) or find_tote(frame, cloud, over, ground, boxes)
        if found and found.support is not None and ground.up is not None:
            # The floor's normal is not quite up, so the support is placed by the carrier's own middle.
            middle = found.surface.position
            middle = middle + over.axes[:, 2] * (over.base + found.support - middle @ over.axes[:, 2])
            ground = replace(ground, support=float(ground.up @ middle), carrier=found.surface)
        elif station:
            ground = replace(ground, support=station.station.level, carrier=station.station.support)
        return cls(cloud, ground, over, compared, found)

    @property
    def standing(self) -> Array:
        """The cloud's cells above the floor or, at a station, those above its support that are not its own."""
        over, ground = self.over, self.ground
        if self.station is None or ground.support is None:
            return over.free & ((over.heights > over.margin) | (ground.floor is None))
        return over.free & ~self.station.same & (self.cloud.points @ ground.up > ground.support + over.margin / 2)

    def with_sheet(
        self, frame: Frame, boxes: list[Box], workspace: Array
    ) -> tuple["Surroundings", list[Box], list[Rejection]]:
        """With any sheet in the `workspace` (0 or 1, 5, 3); the boxes that are no sheet and under none; the rest.

        The boxes' z axes point up.
        """
        boxes, rejected, cloud = without_sheets(boxes, frame, self.cloud)
        over = Overhead.of(frame, cloud, self.ground) if rejected else self.over
        raised = over.free & ((over.heights > over.margin) | (self.ground.floor is None))
        for solid in workspace:
            raised &= (np.abs((cloud.points - solid[3]) @ solid[:3].T) < solid[4] + 2 * over.margin).all(axis=2)
        sheet = find_sheet(frame, cloud, over, raised, boxes) if self.ground.up is not None else None
        if sheet and self.station:
            changed = (~self.station.same | self.station.recoloured)[sheet.covers(cloud.points) & over.free]
            sheet = sheet if changed.mean() > _CHANGED else None
        boxes, covered = clear_of(sheet, boxes, over.margin)
        return self._replace(cloud=cloud, over=over, sheet=sheet), boxes, rejected + covered

    @property
    def surfaces(self) -> list[Surface]:
        """For the record."""
        return [*filter(None, [self.sheet, self.carrier and self.carrier.surface])]
