"""How often inspectors find something on the labelled cartons of real photos, which are taken to be sound.

python benchmarks/false_alarms.py SITE ... --models damage foreign-objects [--min-score S]
"""

import argparse
from pathlib import Path

import numpy as np

from boxdet_ros.core.settings import Settings
from boxdet_ros.datasets.labelled import load_labelled, read_source
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.picking.inspection import look_closely

_MIN_SIDE_PX = 60


def main() -> None:
    """One row for each site."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", type=Path, nargs="+")
    parser.add_argument("--models", nargs="+", default=["damage", "foreign-objects"])
    parser.add_argument("--min-score", type=float, default=Settings().inspection_score)
    args = parser.parse_args()
    inspectors = [load_detector(name) for name in args.models]
    print("| Site | Cartons |", " | ".join(args.models), "|")
    for site in args.sites:
        alarms = []
        for photo, labels in (load_labelled(sample, ["box"]) for sample in read_source(site)):
            for roi in labels.xyxy[(labels.xyxy[:, 2:] - labels.xyxy[:, :2]).min(axis=1) >= _MIN_SIDE_PX]:
                looks = (look_closely([inspector], photo, roi.tolist(), args.min_score) for inspector in inspectors)
                middles = (np.reshape([found.roi for found in look], (-1, 2, 2)).mean(axis=1) for look in looks)
                alarms.append([((roi[:2] <= middle) & (middle <= roi[2:])).all(axis=1).any() for middle in middles])
        print(f"| {site.name} | {len(alarms)} |", " | ".join(f"{100 * x:.1f} %" for x in np.mean(alarms, axis=0)), "|")


if __name__ == "__main__":
    main()
