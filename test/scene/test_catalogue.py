import numpy as np
import pytest
from scenes import carton, run, snap

from boxdet_ros.core.settings import Settings
from boxdet_ros.core.sku import Sku
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.scene import look_at

TEA = Sku("tea", (0.4, 0.3, 0.15), 0.005)


def first_box(shot):
    return run(shot, pipeline=Pipeline(Settings(), [TEA])).boxes[0]


@pytest.mark.parametrize("height", [0.08, 0.22, 0.4, 0.52])
def test_an_unlisted_carton_does_not_get_a_sure_height_from_a_sku(height):
    box = first_box(snap([carton((0.4, 0.3, height))]))
    assert abs(box.size[2] - height) < max(0.01, 3 * box.face_sigma[2, 0])


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_a_column_of_whole_layers_bears_the_catalogue_out(layers):
    box = first_box(snap([carton(TEA.size, base=0.15 * layer) for layer in range(layers)]))
    assert box.skus == ["tea"] and box.size[2] == pytest.approx(0.15) and box.face_sigma[2, 0] < 0.005


def test_a_pack_may_stand_on_a_pallet_that_it_hides():
    pack = [
        carton(TEA.size, x, y, 0.12 + 0.15 * layer)
        for x in (-0.202, 0.202)
        for y in (-0.152, 0.152)
        for layer in (0, 1)
    ]
    box = first_box(snap(pack, look_at(np.zeros(3), 2.0, 0.0, np.pi / 2)))
    assert box.size[2] == pytest.approx(0.15) and box.face_sigma[2, 0] < 0.005
