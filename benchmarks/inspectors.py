"""The inspectors' false alarms on real cartons, which are taken to be sound; and the painted flaws that they find.

python benchmarks/inspectors.py SITE ... [--config YAML] [--models damage foreign-objects] [--score S]

A SITE of photos counts its labelled cartons. On a frame folder, the picks are inspected, and again with a flaw.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from boxdet_ros.cli.options import settings_from
from boxdet_ros.core.box import Box
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.transform import CORNER_SIGNS
from boxdet_ros.datasets.labelled import load_labelled, read_source
from boxdet_ros.detection.detector import Detector
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.io.sources.folders import is_frame_folder, read_folder
from boxdet_ros.picking.inspection import inspect, look_closely
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.flaws import FLAWS, Depth, spoil
from boxdet_ros.sim.textures import Photos

_MIN_SIDE_PX, _MIN_FLAW = 60, 0.02


def on_photos(site: Path, inspectors: list[Detector], min_score: float) -> Counter[str]:
    """Cartons of 60 px or more."""
    tally: Counter[str] = Counter()
    for photo, labels in (load_labelled(sample, ["box"]) for sample in read_source(site)):
        for roi in labels.xyxy[(labels.xyxy[:, 2:] - labels.xyxy[:, :2]).min(axis=1) >= _MIN_SIDE_PX]:
            found = look_closely(inspectors, photo, roi.tolist(), min_score)
            middles = np.reshape([each.roi for each in found], (-1, 2, 2)).mean(axis=1)
            tally.update(sound=1, alarms=int(((roi[:2] <= middles) & (middles <= roi[2:])).all(axis=1).any()))
    return tally


def _flawed(frame: Frame, box: Box, kind: str, rng: np.random.Generator) -> Frame | None:
    """With a flaw of 20 mm or more on the box's main face."""
    color, depth = frame.color.copy(), Depth((1e3 * frame.depth).round().astype(np.uint16), frame.camera.fx)
    face = box.corners[CORNER_SIGNS[:, box.main_face // 2] == 2 * (box.main_face % 2) - 1][[0, 1, 3, 2]]
    roi = spoil(color, frame.camera.project(face), kind, rng, Photos(), depth)
    if roi is None or (roi[2:] - roi[:2]).max() * face[:, 2].mean() / frame.camera.fx < _MIN_FLAW:
        return None
    return replace(frame, color=color, depth=depth.mm / np.float32(1e3))


def on_frames(site: Path, inspectors: list[Detector], settings: Settings, min_score: float) -> Counter[str]:
    """Each pick gets one flaw, of each kind in turn."""
    tally: Counter[str] = Counter()
    pipeline, rng = Pipeline(settings), np.random.default_rng(0)
    for frame in (frame for frame in read_folder(site) if isinstance(frame, Frame)):
        pipeline.tracker.reset()
        for box in (box for box in pipeline(frame).boxes if box.pickable):
            tally.update(sound=1, alarms=int(alarm := bool(inspect(inspectors, frame, box, min_score))))
            kind = list(FLAWS)[tally["sound"] % len(FLAWS)]
            if not alarm and (flawed := _flawed(frame, box, kind, rng)):
                tally.update({kind: 1, f"{kind} found": bool(inspect(inspectors, flawed, box, min_score))})
    return tally


def main() -> None:
    """One row for each site, and one for all the frame folders."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", type=Path, nargs="+")
    parser.add_argument("--config", type=Path)
    parser.add_argument("--models", nargs="+", default=["damage", "foreign-objects"])
    parser.add_argument("--score", type=float, default=Settings().inspection_score)
    args = parser.parse_args()
    inspectors, folders = [load_detector(name) for name in args.models], list(filter(is_frame_folder, args.sites))
    rows = {site.name: on_photos(site, inspectors, args.score) for site in args.sites if site not in folders}
    if folders:
        rows["RGB-D"] = sum(
            (on_frames(site, inspectors, settings_from(args), args.score) for site in folders), Counter()
        )
    print("| Site | False alarms |", " | ".join(FLAWS), "|")
    for name, tally in rows.items():
        found = (f"{tally[kind + ' found']} of {tally[kind]}" * bool(tally[kind]) for kind in FLAWS)
        print(f"| {name} | {tally['alarms']} of {tally['sound']} |", " | ".join(found), "|")


if __name__ == "__main__":
    main()
