"""Grad-CAM: where in a photo a network finds the evidence for its detections."""

import cv2
import numpy as np
import torch

from boxdet_ros.core.arrays import Array
from boxdet_ros.detection.inputs import Depth, network_inputs
from boxdet_ros.training.networks.network import Network


def heat_map(network: Network, photo: Array, depth: Depth | None, min_score: float) -> Array:
    """(H, W) from 0 to 1, summed over the backbone's maps.

    Each cell is weighted by its own gradient: a map's mean gradient would also light up places that no detection used.
    It explains the cells that score `min_score` or more or, if there are none, the best one.
    """
    (padded, relief), _, offset = network_inputs(photo, depth, (network.design.imgsz,) * 2)
    with torch.no_grad():
        maps = network.features(torch.from_numpy(padded)[None], torch.from_numpy(relief)[None])[0]
    maps, (left, top) = [level.requires_grad_() for level in maps], offset.astype(int)
    logits = network.head(network.neck(maps)).logits.amax(1)
    chosen = (logits.sigmoid() >= min_score) | (logits == logits.max())
    heat: Array = np.zeros(padded.shape[:2], np.float32)
    for level, gradient in zip(maps, torch.autograd.grad(logits[chosen].sum(), maps), strict=True):
        cells = (gradient * level.detach()).relu().sum(1)[0]
        # A finer level's evidence is spread over more cells.
        heat += cv2.resize(cells.numpy() * cells.numel(), padded.shape[1::-1])
    heat = cv2.resize(heat[top : len(heat) - top, left : heat.shape[1] - left], photo.shape[1::-1])
    return np.asarray(heat / (heat.max() + 1e-12))
