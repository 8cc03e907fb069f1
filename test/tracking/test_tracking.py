import numpy as np
import pytest
from scenes import carton, run, snap

from boxdet_ros.core.box import Box
from boxdet_ros.core.frame import Header
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.sku import Sku
from boxdet_ros.io.frames import make_frame
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.scene import look_at
from boxdet_ros.tracking.tracker import Tracker

SECOND = 10**9
BOX = (0.4, 0.3, 0.2)


def test_ids_and_axes_hold_while_the_camera_circles_a_nearly_square_top():
    pipeline, solids, seen = Pipeline(), [carton((0.4, 0.398, 0.2), yaw=0.3), carton((0.3, 0.2, 0.2), y=0.5)], []
    for step in range(14):
        shot = snap(solids, look_at(np.array([0, 0.2, 0.1]), 1.8, step * 0.25, 1.0), "stereo", step)
        boxes = run(shot, shot.rois[1:] if step in (4, 5) else None, pipeline, step * SECOND // 10).boxes
        seen += [box for box in boxes if abs(box.position[1]) < 0.1]
    assert len(seen) == 12 and {box.id for box in seen} == {seen[0].id}
    assert all(box.rotation == pytest.approx(seen[0].rotation, abs=0.04) for box in seen)


def test_driving_past_teaches_the_hidden_edge():
    pipeline, solids = Pipeline(), [carton((0.45, 0.3, 0.4))]
    views = [
        run(snap(solids, look_at(np.array([0, 0, 0.2]), 1.6, heading, 0.05)), None, pipeline, i).boxes[0]
        for i, heading in enumerate((0, 0.3, 0.6, 0))
    ]
    assert "assumed" in views[0].size_source and len({box.id for box in views}) == 1
    assert views[-1].size_source == ["measured"] * 3
    assert views[-1].size == pytest.approx([0.45, 0.3, 0.4], abs=0.01)
    assert views[-1].position == pytest.approx([0, 0, 0.2], abs=0.006)


def test_a_picked_box_goes_at_once_and_the_one_beneath_is_new():
    pipeline, lower = Pipeline(), carton((0.4, 0.3, 0.06))
    [upper] = run(snap([lower, carton((0.4, 0.3, 0.06), base=0.06)]), None, pipeline, 1).boxes
    [beneath] = run(snap([lower]), None, pipeline, 2).boxes
    assert beneath.id != upper.id and beneath.face_centre(5)[2] == pytest.approx(0.06, abs=0.004)


def test_backward_time_and_long_absence_end_tracks():
    pipeline, shot = Pipeline(), snap([carton(BOX)])
    ids = [run(shot, None, pipeline, stamp * SECOND).boxes[0].id for stamp in (5, 9, 1)]
    for stamp in (2, 3, 4):
        run(shot, [], pipeline, stamp * SECOND)
    assert ids[0] == ids[1] != ids[2] != run(shot, None, pipeline, 5 * SECOND).boxes[0].id


def test_a_late_frame_resets_nothing():
    pipeline, shot = Pipeline(), snap([carton(BOX)])
    assert len({run(shot, None, pipeline, ms * 10**6).boxes[0].id for ms in (5000, 5066, 5033, 5100)}) == 1


@pytest.mark.parametrize("height", [0.02, 0.03])
def test_thin_cartons_off_a_stack_each_get_an_id(height):
    pipeline, stack = Pipeline(), [carton((0.35, 0.25, height), base=0.1 + i * height) for i in range(3)]
    ids = [run(snap(stack[: 3 - i]), None, pipeline, 1 + i * SECOND).boxes[0].id for i in range(3)]
    assert len(set(ids)) == 3


def test_a_carton_put_where_one_was_taken_is_new():
    pipeline, shots = Pipeline(), [snap([carton(BOX)]), snap([]), snap([carton(BOX)])]
    [first], _, [second] = (run(shot, None, pipeline, 1 + i * SECOND // 4).boxes for i, shot in enumerate(shots))
    assert first.id != second.id


def belt(step, period_ms):
    """The ids that each of a row of like cartons was given, as they moved `step` a frame."""
    pipeline, ids = Pipeline(), {}
    for frame in range(6):
        places = np.arange(-9, 4) * 0.36 + frame * step
        shot = snap([carton((0.22, 0.3, 0.2), y=y) for y in places if abs(y) < 1.2])
        for box in run(shot, None, pipeline, 1 + frame * period_ms * 10**6).boxes:
            ids.setdefault(int(np.abs(places - box.position[1]).argmin()), set()).add(box.id)
    return ids


@pytest.mark.parametrize("step", [0.12, 0.15, 0.25, 0.3])
def test_like_cartons_on_a_belt_never_trade_ids(step):
    ids = [name for names in belt(step, 200).values() for name in names]
    assert len(ids) == len(set(ids)) > 4


def test_a_belt_that_is_watched_closely_keeps_its_ids():
    ids = belt(0.04, 33)
    assert [len(ids[carton]) for carton in (8, 9, 10)] == [1, 1, 1]


def view(depth, heading):
    solid = carton((depth, 0.3, 0.4), x=depth / 2)
    return snap([solid], look_at(np.array([0.1 if heading else 0, 0, 0.2]), 1.6, heading, 0.05))


@pytest.mark.parametrize("seconds", [[3], [120], np.arange(1, 33)], ids=["unwatched", "later", "watched"])
def test_a_remembered_edge_expires(seconds):
    pipeline, front = Pipeline(), view(0.2, 0)
    assert run(view(0.45, 0.6), None, pipeline, 1).boxes[0].size_source == ["measured"] * 3
    results = [run(front, None, pipeline, int(second) * SECOND) for second in seconds]
    assert "assumed" in results[-1].boxes[0].size_source


def test_this_frame_overrules_a_remembered_edge():
    pipeline = Pipeline()
    run(view(0.45, 0.6), None, pipeline, 1)
    [box] = run(view(0.2, 0.6), None, pipeline, SECOND // 10).boxes
    assert sorted(box.size) == pytest.approx([0.2, 0.3, 0.4], abs=0.01)


def test_skus_are_matched_after_views_are_fused():
    pipeline = Pipeline(Settings(), [Sku("long", (0.45, 0.3, 0.4), 0.01), Sku("short", (0.2, 0.3, 0.4), 0.01)])
    shots = view(0.45, 0), view(0.45, 0.6), view(0.45, 0)
    skus = [run(shot, None, pipeline, 1 + i * SECOND // 10).boxes[0].skus for i, shot in enumerate(shots)]
    assert skus == [["long", "short"], ["long"], ["long"]]


def heights(guesses):
    """The heights and sigmas that a track publishes, given each frame's own, for a top 0.2 m above the floor."""
    shot, tracker, published = snap([carton(BOX)]), Tracker(), []
    for i, (height, sigma) in enumerate(guesses):
        sigmas = np.array([[0.002, 0.002], [0.002, 0.002], [sigma, 0.001]])
        size, place = np.array([0.3, 0.4, height]), np.array([0, 0, 1.4 + height / 2])
        sources, turn = ["measured", "measured", "support"], np.diag([1.0, -1, -1])
        box = Box("box", 1.0, [0, 0, 1, 1], place, turn, size, sources, sigmas, np.eye(3) * 1e-5, 5, 0.005)
        frame = make_frame(shot.color, shot.depth_mm, shot.camera, Header(stamp_ns=1 + i * SECOND // 10))
        tracker.update([box], frame, np.array([0, 0, -1.0]))
        published.append((box.size[2], box.face_sigma[2, 0]))
    return np.array(published).T


def test_a_doubtful_height_is_held_steady_with_a_sigma_that_spans_the_others():
    guesses = [(0.1, 0.04), (0.17, 0.04), (0.04, 0.04), (0.17, 0.04)]
    sizes, sigmas = heights(guesses)
    assert sizes == pytest.approx([0.1] * 4) and (3 * sigmas > [abs(size - 0.1) for size, _ in guesses]).all()


def test_a_sure_height_outlasts_doubtful_ones():
    sizes, sigmas = heights([(0.2, 0.003), (0.12, 0.04), (0.1, 0.05)])
    assert sizes == pytest.approx([0.2] * 3) and sigmas == pytest.approx([0.003] * 3)


def test_a_height_that_jumps_is_in_doubt_until_it_is_repeated():
    sizes, sigmas = heights([(0.05, 0.003), (0.2, 0.003), (0.2, 0.003)])
    assert sizes == pytest.approx([0.05, 0.2, 0.2]) and sigmas[1] > 0.05 and sigmas[2] == pytest.approx(0.003)


def test_a_moved_box_shares_nothing_with_its_source():
    [box] = run(snap([carton(BOX)])).boxes
    copy = box.moved(np.eye(4))
    shared = [name for name, value in vars(box).items() if value is vars(copy)[name]]
    assert not any(isinstance(vars(box)[name], list | np.ndarray) for name in shared)
