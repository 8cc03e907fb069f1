import json
import shutil

import numpy as np
import pytest

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.datasets.annotations import Page, format_cvat
from boxdet_ros.datasets.labelled import SPLITS, read_dataset
from boxdet_ros.io.files import write_image
from boxdet_ros.training.site.photos import open_site

BOX = [0.1, 0.2, 0.6, 0.8]
YOLO = "0 0.35 0.5 0.5 0.6\n"


def coco(name="a.jpg", size=(200, 100), **row):
    row = {"image_id": 7, "category_id": 3, "bbox": [20, 20, 100, 60], "segmentation": [], **row}
    categories = [{"id": 0, "name": "things"}, {"id": 3, "name": "Kartön"}]
    images = [{"id": 7, "file_name": name, "width": size[0], "height": size[1]}]
    return json.dumps({"categories": categories, "images": images, "annotations": [row]}, indent=1, ensure_ascii=False)


def cvat(shape='<box label="Kartön" xtl="20" ytl="20" xbr="120" ybr="80"/>', name="a.jpg"):
    image = f'<image name="{name}" width="200" height="100">\n<tag label="day"/>{shape}</image>'
    return f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n{image}</annotations>'


EXPORTS = {
    "labelImg": {"a.JPG": None, "a.txt": YOLO, "classes.txt": "Kartön"},
    "labelImg, two folders": {"images/a.jpg": None, "labels/a.txt": YOLO, "labels/classes.txt": "Kartön"},
    "CVAT YOLO 1.1": {
        "obj_train_data/a.jpg": None,
        "obj_train_data/a.txt": YOLO,
        "obj.names": "Kartön",
        "train.txt": "x",
    },
    "CVAT Ultralytics": {
        "data.yaml": "path: .\nTrain: Train.txt\nnames:\n  0: Kartön",
        "Train.txt": "data/images/Train/a.jpg",
        "images/Train/a.jpg": None,
        "labels/Train/a.txt": YOLO,
    },
    "CVAT COCO": {"annotations/instances_default.json": coco(), "images/default/a.jpg": None},
    "Roboflow COCO": {"train/_annotations.coco.json": coco(), "train/a.jpg": None},
    "COCO from Windows": {"result.json": coco("C:\\Users\\me\\images\\a.JPG"), "images/a.jpg": None},
    "COCO polygon": {"x.json": coco(segmentation=[[20, 20, 120, 30, 110, 80]]), "a.jpg": None},
    "COCO mask": {"x.json": coco(segmentation={"counts": [1], "size": [100, 200]}, iscrowd=1), "a.jpg": None},
    "COCO, photo since shrunk": {"x.json": coco(size=(400, 200), bbox=[40, 40, 200, 120]), "a.jpg": None},
    "COCO, dragged backwards": {"x.json": coco(bbox=[120, 80, -100, -60]), "a.jpg": None},
    "CVAT": {"annotations.xml": cvat(), "images/a.jpg": None},
    "CVAT, from a video": {"annotations.xml": cvat(name="frame_000001"), "images/frame_000001.PNG": None},
    "CVAT, turned": {
        "l.xml": cvat('<box label="Kartön" xtl="40" ytl="0" xbr="100" ybr="100" rotation="90"/>'),
        "a.jpg": None,
    },
    "CVAT polygon": {"l.xml": cvat('<polygon label="Kartön" points="20,20;120,30;110,80"/>'), "a.jpg": None},
}


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            write_image(folder / name, np.zeros((100, 200, 3), np.uint8))
        else:
            (folder / name).write_bytes(("\ufeff" + text.replace("\n", "\r\n") + "\r\n").encode())
    return folder


@pytest.mark.parametrize("tool", EXPORTS)
def test_every_export_gives_the_same_box(tmp_path, tool):
    dataset = read_dataset(save(tmp_path, EXPORTS[tool]), SPLITS)
    (sample,) = dataset.samples("train")
    assert dataset.names == ["Kartön"] and sample.xyxy[0] == pytest.approx(BOX, abs=1e-5) and sample.image.exists()


def test_a_zip_with_a_folder_around_it(tmp_path):
    save(tmp_path / "in/site", EXPORTS["CVAT YOLO 1.1"])
    save(tmp_path / "in/__MACOSX", {"site/._a.jpg": "resource fork"})
    shutil.make_archive(tmp_path / "site", "zip", tmp_path / "in")
    assert open_site(tmp_path / "site.zip", tmp_path).samples("train")[0].xyxy[0] == pytest.approx(BOX)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"x.json": coco()}, "export with the images"),
        ({"x.json": coco(), "b/a.jpg": None, "c/a.jpg": None}, "may be"),
        ({"x.json": coco(size=(100, 200)), "a.jpg": None}, "EXIF"),
        ({"x.json": coco(category_id=9), "a.jpg": None}, "'9' is missing"),
        ({"x.json": coco(bbox=[1, 2, float("nan"), 4]), "a.jpg": None}, "not numbers"),
        ({"x.xml": cvat()[:-5], "a.jpg": None}, "cannot be read"),
        ({"x.xml": "<annotations><track/></annotations>", "a.jpg": None}, "CVAT for images"),
        ({"x.xml": cvat('<polyline label="a" points="1,1;2,2"/>'), "a.jpg": None}, "draw a box or a polygon"),
    ],
)
def test_bad_exports_name_the_cause(tmp_path, files, words):
    with pytest.raises(BoxdetError, match=words):
        read_dataset(save(tmp_path, files))


@pytest.mark.parametrize(("name", "text"), [("x.json", coco()), ("x.xml", cvat())])
def test_the_parsers_survive_noise(tmp_path, name, text):
    rng, read = np.random.default_rng(0), 0
    for place in rng.integers(len(text), size=150):
        save(tmp_path, {"a.jpg": None, name: text[:place] + rng.choice(["", "0", "-", '"', "[]"]) + text[place + 1 :]})
        try:
            samples = read_dataset(tmp_path / name).samples("train")
        except BoxdetError:
            continue
        read += 1
        assert all(((sample.xyxy >= 0) & (sample.xyxy <= 1)).all() for sample in samples)
    assert read


def test_our_cvat_file_reads_back_with_any_name(tmp_path):
    name = 'a "&<b>.jpg'
    page = Page(name, np.array([200, 100]), [("box", np.array([[20, 20], [120, 80]]))])
    (save(tmp_path, {name: None}) / "annotations.xml").write_bytes(format_cvat([page]))
    assert read_dataset(tmp_path).samples("train")[0].xyxy[0] == pytest.approx(BOX)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("x.json", "", "x.json: cannot be parsed: it is empty"),
        ("x.xml", "", "x.xml: cannot be read"),
        ("x.json", '{"images": [], "annotations": [{"id": 1', "x.json: cannot be parsed"),
        ("x.json", coco().replace('"Kartön"', "null"), "a class has no name"),
    ],
    ids=range(4),
)
def test_a_failed_export_does_not_pass_as_unlabelled_photos(tmp_path, name, text, words):
    with pytest.raises(BoxdetError, match=words):
        read_dataset(save(tmp_path, {name: text, "a.jpg": None}))
