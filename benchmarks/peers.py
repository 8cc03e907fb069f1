"""What boxdet is timed against: Ultralytics' YOLO11n and its trainer, and a plane fit in Open3D."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import open3d

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.frame import Frame

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")

_CACHE = Path("~/.cache/boxdet_benchmarks").expanduser()
_VOXEL = 0.005


def _session(name: str, height: int, width: int) -> onnxruntime.InferenceSession:
    """An Ultralytics network with one class, in fp32 on one thread. It is untrained, which costs the same."""
    path = _CACHE / f"{name}-{width}x{height}.onnx"
    if not path.exists():
        from ultralytics import YOLO
        from ultralytics.nn.tasks import DetectionModel, SegmentationModel

        _CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            peer = YOLO(f"{name}.yaml")
            one_class = (SegmentationModel if peer.task == "segment" else DetectionModel)(
                f"{name}.yaml", nc=1, verbose=False
            )
            one_class.args, one_class.task, peer.model = peer.model.args, peer.task, one_class
            one_class.pt_path = str(Path(folder) / f"{name}.pt")  # the export goes beside this
            shutil.move(peer.export(format="onnx", imgsz=(height, width), simplify=False), path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def yolo_seg_frame(frame: Frame, rois: Array) -> Callable[[], object]:
    """The like-for-like peer on a 16:9 frame: YOLO11n-seg, Ultralytics' mask decoding, and an Open3D fit a carton.

    The untrained network finds nothing, so masks are decoded, and cartons fitted, in the given (N, 4) RoIs.
    """
    import torch
    from ultralytics.utils.ops import process_mask

    torch.set_num_threads(1)
    session, boxes = _session("yolo11n-seg", 384, 640), torch.tensor(rois * 640 / frame.camera.width).float()

    def run() -> object:
        found, prototypes = session.run(None, {"images": cv2.dnn.blobFromImage(frame.color, 1 / 255, (640, 384))})
        weights = torch.from_numpy(found[0, -32:, : len(rois)].T)
        masks = process_mask(torch.from_numpy(prototypes[0]), weights, boxes, (384, 640), upsample=True)
        return masks, [open3d_fit(frame, roi) for roi in rois]

    return run


def yolo_network(name: str, height: int, width: int) -> Callable[[], object]:
    """One pass of the network alone."""
    session = _session(name, height, width)
    feed = {"images": np.random.default_rng(0).random((1, 3, height, width), dtype=np.float32)}
    return lambda: session.run(None, feed)


def yolo_training(data: Path, imgsz: int, batch: int) -> float:
    """Images a second of Ultralytics' trainer on YOLO11n, on the CPU, after two batches of warm-up."""
    from ultralytics import YOLO

    peer, ends = YOLO("yolo11n.yaml"), []
    peer.add_callback("on_train_batch_end", lambda _: ends.append(time.perf_counter()))
    quiet = {"val": False, "plots": False, "pretrained": False, "amp": False, "project": str(data.parent / "peer")}
    peer.train(data=str(data), imgsz=imgsz, batch=batch, epochs=1, close_mosaic=0, device="cpu", workers=0, **quiet)
    return batch * (len(ends) - 2) / (ends[-1] - ends[1])


def open3d_fit(frame: Frame, roi: Array) -> object:
    """5 mm voxels, `segment_plane`, the largest cluster, and its minimum-area rectangle."""
    (x1, y1, x2, y2), camera = roi.clip(0).astype(int), frame.camera
    rows, columns = np.nonzero(frame.depth[y1:y2, x1:x2])
    z = frame.depth[rows + y1, columns + x1].astype(np.float64)
    points = np.c_[(columns + x1 - camera.cx) / camera.fx * z, (rows + y1 - camera.cy) / camera.fy * z, z]
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points)).voxel_down_sample(_VOXEL)
    plane, inliers = cloud.segment_plane(0.006, 3, 200)
    face = cloud.select_by_index(inliers)
    clusters = np.asarray(face.cluster_dbscan(3 * _VOXEL, 5))
    largest = np.asarray(face.points)[clusters == np.bincount(clusters + 1)[1:].argmax()]
    in_plane = np.linalg.svd(plane[None, :3])[2][1:]
    return cv2.minAreaRect((largest @ in_plane.T).astype(np.float32))
