"""Copy labelled photos to a new YOLO folder, with SAM 2's outline in place of each plain box.

    models/make_outlines.py SOURCE OUT      needs `transformers`

The outlines are model-labelled. A box stays a box where the mask disagrees with it.
"""

import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from transformers import Sam2Model

from boxdet_ros.core.arrays import Array
from boxdet_ros.datasets.labelled import Sample, format_labels, read_source
from boxdet_ros.io.files import read_photo

SIDE = 1024
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MAX_SLIP = 0.08  # of a box's sides: how far the mask's bounds may lie from it
MIN_SOLIDITY = 0.85


@torch.no_grad()
def masks(model: Sam2Model, sample: Sample) -> Array:
    """(N, h, w) logits, one map for each of the sample's boxes."""
    pixels = (cv2.resize(read_photo(sample.image), (SIDE, SIDE)) / 255 - MEAN) / SPREAD
    with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
        found = model(
            pixel_values=torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None],
            input_boxes=torch.tensor(sample.xyxy * SIDE)[None],
            multimask_output=False,
        )
    return found.pred_masks[0, :, 0].float().numpy()


def outline(logits: Array, box: Array) -> Array:
    """The mask's hull as shares of the image, or else the box's two corners."""
    mask = cv2.resize(logits, (SIDE, SIDE)) > 0
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    corners = box.reshape(2, 2)
    if not contours:
        return corners
    contour = max(contours, key=cv2.contourArea)
    hull = cv2.approxPolyDP(cv2.convexHull(contour), 1.5, True)
    shape = (hull[:, 0] + 0.5) / SIDE
    slip = np.abs([shape.min(axis=0), shape.max(axis=0)] - corners) / (corners[1] - corners[0])
    solid = cv2.contourArea(contour) > MIN_SOLIDITY * cv2.contourArea(hull)
    return shape if len(shape) > 3 and slip.max() < MAX_SLIP and solid else corners


def main(source: Path, out: Path) -> None:
    model = Sam2Model.from_pretrained("facebook/sam2.1-hiera-tiny")
    for folder in ("images", "labels"):
        (out / folder).mkdir(parents=True)
    for sample in read_source(source):
        shapes = [box.reshape(2, 2) for box in sample.xyxy]
        if len(sample.outlines) < len(shapes):
            shapes = [outline(*pair) for pair in zip(masks(model, sample), sample.xyxy, strict=True)]
        shapes = [sample.outlines.get(row, shape) for row, shape in enumerate(shapes)]
        (out / "labels" / f"{sample.image.stem}.txt").write_text(format_labels(shapes, sample.classes))
        shutil.copyfile(sample.image, out / "images" / sample.image.name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
