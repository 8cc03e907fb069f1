"""Fit the classifier of `scene/seams.py` to the pieces that a model draws, and score it on the last folder.

models/fit_seams.py MODEL OUT.json FOLDER...      folders are from `boxdet simulate --format rgbd`
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.settings import Settings
from boxdet_ros.io.files import read_image
from boxdet_ros.io.sources.folders import read_folder
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.scene.draft import Draft, Part
from boxdet_ros.scene.seams import all_seams, chances

HIDDEN, STEPS, DECAY, MOSTLY = 16, 500, 1e-3, 0.7
SMALL, PRINT_WEIGHT = 0.14, 4.0  # real print splits a small box far more often than rendered print does


def carton_of(part: Part, draft: Draft, cartons: Array) -> int:
    """The one of (H, W) numbers that a part mostly shows, or 0."""
    labels, start = draft.cells([part])
    places = (
        np.argwhere(labels == part.number)[:, ::-1] + start + 0.5
    ) * draft.regions.cell_px + draft.regions.origin_px
    u, v = places.astype(int).clip(0, np.array(cartons.shape[::-1]) - 1).T
    votes = np.bincount(cartons[v, u])
    return int(votes.argmax()) * (votes.max() > MOSTLY * len(u))


def examples(folder: Path, pipeline: Pipeline) -> Iterator[list[float]]:
    """For each seam: whether it lies within one carton, its weight, and the evidence."""
    for frame in read_folder(folder, 0):
        if isinstance(frame, Frame) and len(found := pipeline.detect(frame)) > 1:
            draft, cartons = Draft(frame, found), read_image(folder / f"{frame.header.name}_regions.png") >> 3
            seams = all_seams(draft)
            for seam in seams:
                if all(owners := [carton_of(part, draft, cartons) for part in seam[:2]]):
                    yield [owners[0] == owners[1], len(seams) ** -0.5, *seam.evidence]


def fitted(rows: Array) -> dict[str, Array]:
    shares = rows[:, 1] * np.where((rows[:, 0] > 0) & (rows[:, 2] < SMALL), PRINT_WEIGHT, 1)
    scales = np.quantile(np.abs(rows[:, 2:]), 0.75, axis=0) / 4 + 1e-6
    inputs = np.arcsinh(rows[:, 2:] / scales)
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0)
    x, same, weights = map(torch.Tensor, ((inputs - mean) / spread, rows[:, 0], shares / shares.mean()))
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(len(mean), HIDDEN), torch.nn.ReLU(), torch.nn.Linear(HIDDEN, 1))
    optimizer = torch.optim.Adam(network.parameters(), 0.01, weight_decay=DECAY)
    for _ in range(STEPS):
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(network(x)[:, 0], same, weights).backward()
        optimizer.step()
    first, first_bias, second, second_bias = (part.detach().double().numpy() for part in network.parameters())
    first = first / spread
    return {
        "scales": scales,
        "first": first.T,
        "first_bias": first_bias - first @ mean,
        "second": second[0],
        "second_bias": second_bias,
    }


def main(model: str, out: Path, folders: list[Path]) -> None:
    pipeline = Pipeline(Settings(model=model))
    *parts, last = (np.array(list(examples(folder, pipeline))) for folder in folders)
    joined, same = chances(last[:, 2:], fitted(np.vstack(parts))) > 0.5, last[:, 0] > 0
    print(
        f"Held out: joins {joined[same].sum()} of {same.sum()} seams, and {joined[~same].sum()} of {(~same).sum()} gaps"
    )
    weights = fitted(np.vstack([*parts, last]))
    out.write_text(json.dumps({name: values.round(6).tolist() for name, values in weights.items()}) + "\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), [*map(Path, sys.argv[3:])])
