import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from boxdet_ros.core.detections import Detections
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.detection.letterbox import letterbox
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.detection.session import MODELS
from boxdet_ros.evaluation.detections import score_detections

# In a 640x640 input, a 1280x720 image is halved and starts 140 px down.
IMAGE = np.zeros((720, 1280, 3), np.uint8)
XYWH, XYXY, EXPECTED = [200, 300, 100, 60], [150, 270, 250, 330], [300, 260, 500, 380]


def constant_model(path, outputs, **metadata):
    nodes = [
        helper.make_node("Constant", [], [f"out{i}"], value=numpy_helper.from_array(np.float32(o)))
        for i, o in enumerate(outputs)
    ]
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 640, 640])],
        [helper.make_tensor_value_info(f"out{i}", TensorProto.FLOAT, o.shape) for i, o in enumerate(outputs)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return str(path)


def table(rows, count):
    return np.pad(np.array(rows, float), ((0, count - len(rows)), (0, 0)))[None]


def dense(*rows):
    return table(rows, 8400).transpose(0, 2, 1)


PROTOTYPES, NAMES = np.zeros((1, 32, 160, 160)), "{0: 'tote', 1: 'box'}"
QUARTER_TURNED = [200, 300, 60, 100]


@pytest.mark.parametrize(
    ("outputs", "metadata"),
    [
        ([dense([*XYWH, 0.9], [202, 301, 100, 60, 0.8])], {}),
        ([dense([*XYWH, 0.1, 0.9])], {"names": NAMES}),
        ([dense([*QUARTER_TURNED, 0.9, np.pi / 2], [*XYWH, 0.8, 0.02])], {"task": "obb"}),
        ([dense([*QUARTER_TURNED, 0.1, 0.9, np.pi / 2])], {"names": NAMES}),
        ([dense([*XYWH, 0.9, *[5] * 32]), PROTOTYPES], {}),
        ([table([[*XYXY, 0.9, 0]], 300)], {}),
        ([table([[*QUARTER_TURNED, 0.9, 1, np.pi / 2]], 300)], {"names": NAMES, "task": "obb", "end2end": "True"}),
    ],
)
def test_ultralytics_layouts(tmp_path, outputs, metadata):
    found = load_detector(constant_model(tmp_path / "m.onnx", outputs, **metadata))(IMAGE, 0.5)
    assert found.xyxy == pytest.approx(np.array([EXPECTED]), abs=0.01)
    assert found.scores == pytest.approx([0.9]) and found.labels == ["box"]


@pytest.mark.parametrize(
    ("outputs", "metadata", "words"),
    [
        ([dense([*XYWH, 0.9, 0.3])], {}, "ambiguous"),
        ([np.zeros((1, 1000))], {}, "not a YOLO"),
        ([table([[0.3, 0.5, 0.2, 0.1, 0.9, 0]], 300)], {"task": "detect", "names": "{0: 'box'}"}, "RT-DETR"),
        ([table([[0.3, 0.5, 0.2, 0.1, 0.1, 0.9]], 300)], {"task": "detect", "names": NAMES}, "RT-DETR"),
        ([table([[0.3, 0.5, 0.2, 0.1, 0.1, 0.9, 0.1]], 300)], {}, "RT-DETR"),
        ([table([[0.3, 0.5, 0.2, 0.1, 0.9]], 300)], {"task": "detect", "names": "{0: 'box'}"}, "not a YOLO"),
        ([dense([*XYWH, 0.9, *[0] * 51])], {"task": "pose", "names": "{0: 'person'}"}, "not a YOLO"),
        ([dense([*XYWH, 0.9])], {"boxdet_format": "99"}, "newer boxdet_ros"),
    ],
)
def test_unusable_models_are_refused_at_start(tmp_path, outputs, metadata, words):
    with pytest.raises(BoxdetError, match=words):
        load_detector(constant_model(tmp_path / "m.onnx", outputs, **metadata))


def test_missing_and_corrupt_models(tmp_path):
    with pytest.raises(BoxdetError, match=r"shipped model \(damage, foreign-objects, rew-yolo, yolo-refb\)"):
        load_detector("yolo-rebf")
    (tmp_path / "m.onnx").write_bytes((MODELS / "yolo-refb.onnx").read_bytes()[:9999])
    with pytest.raises(BoxdetError, match="not a usable ONNX model"):
        load_detector(str(tmp_path / "m.onnx"))


@pytest.mark.skipif("CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="this has a GPU build")
def test_the_cpu_runs_int8_and_an_absent_gpu_is_an_error():
    detector = load_detector()
    assert detector.provider == "CPUExecutionProvider" and detector.model.endswith("yolo-refb.int8.onnx")
    for device in ("cuda", "tensorrt"):
        with pytest.raises(BoxdetError, match=f"device {device} is not available"):
            load_detector(device=device)


def test_a_stale_int8_twin_is_ignored(tmp_path):
    shutil.copy(MODELS / "yolo-refb.int8.onnx", tmp_path / "m.int8.onnx")
    assert load_detector(constant_model(tmp_path / "m.onnx", [dense([*XYWH, 0.9])])).model.endswith("m.onnx")


@pytest.mark.parametrize(
    ("size", "padded"),
    [((480, 640), (384, 512)), ((720, 1280), (320, 576)), ((1280, 720), (576, 320)), ((9, 900), (32, 576))],
)
def test_long_images_get_more_pixels(size, padded):
    assert letterbox(np.zeros((*size, 3), np.uint8), (512, 512), False)[0].shape[:2] == padded


def test_scores_of_a_known_case():
    truth = Detections.from_rois([[0, 0, 10, 10], [20, 20, 30, 30]])
    found = Detections(
        np.array([[0, 0, 10, 10], [50, 50, 60, 60], [20, 20, 30, 30.0]]), np.array([0.9, 0.8, 0.2]), np.zeros(3, int)
    )
    scores = score_detections([found], [truth], 0.5)
    assert (scores.precision, scores.recall, scores.f1, scores.false_boxes) == (0.5, 0.5, 0.5, 1)
    assert scores.map50 == pytest.approx((1 + 2 / 3) / 2, abs=0.01)
    assert score_detections([Detections.from_rois([])], [truth], 0.5).map50 == 0
