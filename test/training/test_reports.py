import json

import numpy as np
from scenes import carton, snap

from boxdet_ros.io.files import read_photo, write_image
from boxdet_ros.training.checkpoint import open_checkpoint
from boxdet_ros.training.heat import heat_map

SHOT = snap([carton((0.3, 0.25, 0.2), x=0.2, y=0.4, yaw=0.5, look=6)])


def test_eval_prints_size_and_rotated_scores_and_draws_errors(boxdet, tmp_path):
    (site := tmp_path / "$[b]site$").mkdir()
    write_image(site / "a.png", SHOT.color)
    polygon = " ".join(map(str, (SHOT.cartons[0].outline / (640, 480)).ravel()))
    (site / "a.txt").write_text(f"0 {polygon}\n0 0.8 0.8 0.2 0.2\n")
    assert boxdet("eval", site, "--model", "rew-yolo", "--json", tmp_path / "rew.json")[0] == 0
    assert 0.49 < json.loads((tmp_path / "rew.json").read_text())[site.name]["rotated_map50"] < 0.51
    status, text, _ = boxdet("eval", site, "--out", tmp_path / "out", "--json", tmp_path / "s.json")
    assert status == 0 and "M parameters" in text and "rotated mAP50-95" in text and "$[b]site$" in text
    scores = json.loads((tmp_path / "s.json").read_text())[site.name]
    assert (scores["precision"], scores["recall"]) == (1, 0.5) and 0.3 < scores["rotated_map50_95"] < 0.51
    picture = read_photo(tmp_path / "out/worst_1_1_a.jpg").astype(int)
    assert (np.abs(picture[400:, 500:] - (255, 220, 0)).max(axis=2) < 60).any()
    assert (tmp_path / "out/precision_recall.png").exists()


def test_the_heat_is_on_the_carton(boxdet, tmp_path):
    heat, (x1, y1, x2, y2) = (
        heat_map(open_checkpoint("yolo-refb").network(), SHOT.color, None, 0.4),
        SHOT.cartons[0].roi,
    )
    assert heat.shape == (480, 640) and heat[y1:y2, x1:x2].mean() > 4 * heat.mean()
    write_image(tmp_path / "a.png", SHOT.color)
    assert boxdet("explain", tmp_path / "a.png", "--out", tmp_path / "out")[0] == 0
    assert read_photo(tmp_path / "out/a.jpg").shape == (480, 1280, 3)
