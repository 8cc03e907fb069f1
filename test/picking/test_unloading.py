import numpy as np
import pytest
from scenes import carton, frame_of, snap

from boxdet_ros.core.detections import Detections
from boxdet_ros.core.frame import Header
from boxdet_ros.evaluation.unloading import Unloading, steps
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.loads import in_view, with_sheets
from boxdet_ros.sim.shots import pinhole
from boxdet_ros.tracking.stills import Stall, fused


@pytest.mark.parametrize("network", [False, True])
@pytest.mark.parametrize(("seed", "sensor"), [(0, "stereo"), (1, "tof"), (2, "scanner")])
def test_a_pallet_is_emptied_with_no_unsafe_pick(seed, sensor, network):
    rng, camera = np.random.default_rng((21, seed)), pinhole(640, 480)
    scene = in_view("pallet", camera, rng)
    outcome = Unloading.of(steps(Pipeline(), with_sheets(scene, rng) if seed else scene, camera, sensor, rng, network))
    assert (outcome.picked, outcome.unsafe, outcome.ends_empty) == (len(scene.cartons), 0, True)
    assert np.percentile(outcome.height_errors, 95) < 0.008


def test_a_stall_gets_a_closer_look_but_given_detections_do_not():
    frame, pipeline = frame_of(snap([carton((0.4, 0.3, 0.2))])), Pipeline()
    nothing = Detections.from_rois(np.empty((0, 4)))
    [left] = pipeline(frame, nothing).in_the_way
    assert left.reason == "unexplained" and left.position == pytest.approx([0, 0, 0.2], abs=0.03)
    assert pipeline(frame, nothing, own=True).boxes[0].pickable


def test_fusing_lowers_noise_and_keeps_nothing_stale():
    *earlier, last = (frame_of(snap([carton((0.4, 0.3, 0.2))][: int(i < 3)], seed=i)) for i in range(4))
    still = fused(last, earlier)
    assert still.depth[:80].std() < 0.7 * last.depth[:80].std()
    assert np.array_equal(still.depth[220:260, 300:340], last.depth[220:260, 300:340])


def test_a_stream_that_stays_stalled_is_tried_once_a_second():
    frame, stall = frame_of(snap([])), Stall()
    frames = (type(frame)(frame.color, frame.depth, frame.camera, Header(stamp_ns=i * 10**8)) for i in range(25))
    assert [i for i, each in enumerate(frames) if stall.best_of(each) is not None] == [0, 10, 20]
