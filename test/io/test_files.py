import json

import numpy as np
import PIL.Image
import pytest

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.sku import Sku
from boxdet_ros.datasets.labelled import format_labels, parse_labels, read_dataset
from boxdet_ros.io.config import read_catalogue
from boxdet_ros.io.files import read_mapping, read_photo, replace_file, write_image
from boxdet_ros.io.parameters import read_parameters
from boxdet_ros.io.sources.calibration import read_calibration


def as_windows_saves(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(("\ufeff\r\n" + text.replace("\n", "  \r\n") + "\r\n\r\n").encode())
    return path


def test_labels_round_trip_and_polygons_give_their_bounds():
    corners = np.sort(np.random.default_rng(0).random((50, 2, 2)), axis=1).reshape(-1, 4)
    assert parse_labels(format_labels(corners.reshape(-1, 2, 2), [0] * 50), "")[0] == pytest.approx(corners, abs=1e-4)
    xyxy, classes, outlines = parse_labels("1 .1 .2 .5 .1 .4 .6\n\n0\t0.5 0.5 0.2 0.4\n", "")
    assert xyxy == pytest.approx(np.array([[0.1, 0.1, 0.5, 0.6], [0.4, 0.3, 0.6, 0.7]])) and classes.tolist() == [1, 0]
    assert list(outlines) == [0] and outlines[0].shape == (3, 2)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("0 120 80 40 40", "not pixels"),
        ("0 0,5 0,5 0,1 0,1", "numbers"),
        ("0 .5 .5 .1", "class number"),
        ("1e12 .5 .5 .1 .1", "class number"),
        ("0 nan 0 0 0", "shares"),
    ],
)
def test_bad_labels_name_their_line(line, words):
    with pytest.raises(BoxdetError, match=f"a.txt:2: .*{words}"):
        parse_labels("0 .5 .5 .1 .1\n" + line, "a.txt")


def test_the_label_parser_survives_noise():
    rng, read = np.random.default_rng(1), 0
    for _ in range(500):
        try:
            xyxy, *_ = parse_labels(
                " ".join(rng.choice(["0", "1", ".3", ".7", ".2", ".5", "-1", "inf", "x", "\n"], rng.integers(12))), ""
            )
        except BoxdetError:
            continue
        read += len(xyxy)
        assert ((xyxy >= 0) & (xyxy <= 1)).all()
    assert read


def test_a_roboflow_export_saved_on_windows(tmp_path):
    as_windows_saves(tmp_path / "train/labels/a.b.txt", "1 0.5 0.5 0.2 0.2\n")
    (tmp_path / "train/images").mkdir()
    write_image(tmp_path / "train/images/a.b.JPG", np.zeros((8, 8, 3), np.uint8))
    as_windows_saves(tmp_path / "data.yaml", "train: ../train/images\nnc: 2\nnames:\n  0: tote\n  1: box\n")
    dataset = read_dataset(tmp_path)
    assert dataset.names == ["tote", "box"] and dataset.samples("train")[0].classes.tolist() == [1]


def test_class_numbers_may_be_quoted_or_have_gaps(squares):
    (squares / "data.yaml").write_text("train: images\nnames: {'10': lid, '2': tote, 0: box}")
    names = read_dataset(squares).names
    assert (len(names), names[0], names[2], names[10]) == (11, "box", "tote", "lid")


def test_an_empty_class_list_is_named(squares):
    (squares / "data.yaml").unlink(missing_ok=True)
    as_windows_saves(squares / "classes.txt", "")
    with pytest.raises(BoxdetError, match=r"classes\.txt is empty"):
        read_dataset(squares)


def test_a_photo_is_turned_by_its_exif_tag(tmp_path):
    upright, exif = np.repeat(np.uint8([0, 255]), 16 * 16 * 3).reshape(32, 16, 3), PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(upright)).save(tmp_path / "a.jpg", exif=exif)
    assert read_photo(tmp_path / "a.jpg") == pytest.approx(upright, abs=2)


@pytest.mark.parametrize("side", [9000, 12000, 60000])
def test_an_oversized_photo_is_refused_from_its_header(tmp_path, side):
    write_image(tmp_path / "a.jpg", np.zeros((8, 8, 3), np.uint8))
    data = bytearray((tmp_path / "a.jpg").read_bytes())
    at = data.index(b"\xff\xc0") + 5
    data[at : at + 4] = side.to_bytes(2, "big") * 2
    (tmp_path / "a.jpg").write_bytes(data)
    with pytest.raises(BoxdetError, match="at most 67 megapixels"):
        read_photo(tmp_path / "a.jpg")


def test_calibration_files(tmp_path):
    plain = {"width": 640, "height": 480, "fx": 500, "fy": 501, "cx": 320, "cy": 240, "up": [0, -1, 0]}
    camera, up, _ = read_calibration(as_windows_saves(tmp_path / "camera.json", json.dumps(plain, indent=1)))
    assert camera.intrinsics == (500, 501, 320, 240) and up.tolist() == [0, -1, 0]
    ros = (
        "image_width: 640\nimage_height: 480\ncamera_matrix:\n  data: [5e2, 0, 320, 0, 501, 240, 0, 0, 1]\n"
        "distortion_model: plumb_bob\n"
    )
    assert read_calibration(as_windows_saves(tmp_path / "a.yaml", ros))[0] == camera
    for change, words in (
        ({"fx": 0}, "uncalibrated"),
        ({"up": [0, 0]}, "`up`"),
        ({"width": 10**6}, "8192"),
        ({"up": [0, 0, 0]}, "`up`"),
        ({"fy": True}, "`fy`"),
        ({"depth_scale": 1000}, "metres a count"),
        ({"cx": None}, "`cx`"),
    ):
        with pytest.raises(BoxdetError, match=words):
            read_calibration(as_windows_saves(tmp_path / "bad.json", json.dumps(plain | change)))


def test_parameter_files(tmp_path):
    text = (
        "box_detector:\n  ros__parameters:\n    order: nearest\n/**:\n  ros__parameters:\n    order: highest\n"
        "    threads: 2\narm:\n  ros__parameters:\n    speed: 1\n"
    )
    assert read_parameters(as_windows_saves(tmp_path / "p.yaml", text)) == {"order": "nearest", "threads": 2}


def test_catalogues(tmp_path):
    text = (
        "tolerance: 0.01\nskus:\n  - {name: 0012, size: [0.4, 0.3, 2e-1]}\n  - {name: no, size: [1, 1, 1], "
        "tolerance: 0.002}\n"
    )
    assert read_catalogue(str(as_windows_saves(tmp_path / "c.yaml", text))) == [
        Sku("0012", (0.4, 0.3, 0.2), 0.01),
        Sku("no", (1, 1, 1), 0.002),
    ]
    with pytest.raises(BoxdetError, match=r"SKU 1 .*lengths are metres"):
        read_catalogue(str(as_windows_saves(tmp_path / "c.yaml", "skus:\n  - {name: a, size: [400, 300, 200]}\n")))


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{name: [a, b], size: [1, 1, 1]}", "`name` has"),
        ("{name: a, size: [1, 1, 1], size: [2, 2, 2]}", "`size` is given twice"),
        ("{name: a, sise: [1, 1, 1]}", "`sise` is unknown"),
        ("{name: a, size: [1, 1]}", "`size` has"),
        ("{name: a}", "`size` is missing"),
        ("tea", "not a mapping"),
    ],
)
def test_bad_catalogue_entries(tmp_path, entry, words):
    with pytest.raises(BoxdetError, match=words):
        read_catalogue(str(as_windows_saves(tmp_path / "c.yaml", f"skus:\n  - {entry}\n")))


def nested_aliases(form):
    return "k0: &k0 {a: 1}\n" + "".join(f"k{i}: &k{i} {form % ', '.join([f'*k{i - 1}'] * 9)}\n" for i in range(1, 40))


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.yaml", nested_aliases("[%s]"), "aliases"),
        ("a.yaml", nested_aliases("{<<: [%s]}"), "aliases"),
        ("a.yaml", "a: &a {b: *a}", "aliases"),
        ("a.yaml", "a: &a [*a]", "aliases"),
        ("a.yaml", "a:\n  b: 1\n  'b': 2", "`b` is given twice, on lines 2 and 3"),
        ("a.yaml", "a: 1\n---\nb: 2", "one document"),
        ("a.json", '{"a": {"b": 1, "b": 2}}', "`b` is given twice"),
        ("a.json", '{"a": 1,\n// why\n"b": 2}', "line 2, '// why'"),
        ("a.yaml", "a:\xa01\nb: 2", "no-break spaces"),
    ],
    ids=range(9),
)
def test_faulty_text_names_its_cause(tmp_path, name, text, words, as_text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(BoxdetError, match=words):
        read_mapping(tmp_path / name, as_text)


def test_ordinary_aliases_and_separators_are_read(tmp_path):
    (tmp_path / "a.yaml").write_text("---\na: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: *a\n---\n")
    assert read_mapping(tmp_path / "a.yaml") == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}, "c": {"x": 1, "y": 2}}


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    replace_file(tmp_path / "state", b"old")
    monkeypatch.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError("disk full")))
    with pytest.raises(OSError, match="disk full"):
        replace_file(tmp_path / "state", b"new")
    assert (tmp_path / "state").read_bytes() == b"old"
