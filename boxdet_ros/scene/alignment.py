"""How far colour lies beside depth, from the colour edges near steps in depth."""

import numpy as np

from boxdet_ros.core.arrays import Array, median
from boxdet_ros.core.jit import compiled, compiled_inline
from boxdet_ros.core.pixels import colour_at, contrast
from boxdet_ros.scene.space import View

_LINES = 40  # rows, and columns, that are searched for steps
_SAMPLES = 320  # along the image's width; offsets are counted in these
_REACH, _ALLOWED = 24, 3  # stereo fattens a near object, and factory calibration is out, by up to the second
_STEP = 0.03  # of the depth
_WIDEST_SHADOW = 12
_MAX_STEPS, _MIN_STEPS = 48, 8
_EDGES = (0.08, 0.2, 0.5)  # contrasts; the outline may be the only edge around, or the strongest
_CLEAR, _CLEARER = 0.6, 2.0  # the share of steps with a colour edge at one offset, and its ratio to that in place


@compiled_inline
def _reading(view: View, down: bool, line: int, place: int) -> float:
    return float(view.depth[place, line] if down else view.depth[line, place])


@compiled
def _profiles(view: View, down: bool, pace: int) -> tuple[Array, Array]:
    """(2, contrasts, offsets) colour edges by steps towards the camera and away from it, and (2,) the steps."""
    length, lines = view.depth.shape if down else view.depth.shape[::-1]
    votes, counts = np.zeros((2, len(_EDGES), 2 * _REACH + 1)), np.zeros(2)
    for n in range(_LINES):
        line, last, before = (2 * (n * 17 % _LINES) + 1) * lines // (2 * _LINES), 0, 0.0
        for place in range(0, length, 2 * pace):
            z = _reading(view, down, line, place)
            if z <= 0:
                continue
            away = int(z > before)
            steps = abs(z - before) > _STEP * z and before > 0 and place - last <= _WIDEST_SHADOW * pace
            if steps and counts[away] < _MAX_STEPS:
                # The outline is where the nearer surface ends; its shadow lies on the other side.
                edge, counts[away] = last + pace if away else place - pace, counts[away] + 1
                for offset in range(2 * _REACH + 1):
                    a, b = edge + (offset - _REACH - 1) * pace, edge + (offset - _REACH + 2) * pace - 1
                    first = colour_at(view.color, line if down else a, a if down else line)
                    second = colour_at(view.color, line if down else b, b if down else line)
                    strength = abs(contrast(first, second))
                    for level, edge_contrast in enumerate(_EDGES):
                        votes[away, level, offset] += strength > edge_contrast
            last, before = place, z
    return votes, counts


def _offset(votes: Array, counts: Array) -> int:
    """0 unless the outlines on both sides of things are clearly out of place, the same way."""
    if counts.min() < _MIN_STEPS:
        return 0
    shares = votes / counts[:, None, None]
    in_place = shares[..., _REACH - _ALLOWED : _REACH + _ALLOWED + 1].max(axis=2).min(axis=0)
    # A cast shadow and a seam may both be stronger than the outline, which is then still there at a lower contrast.
    if (in_place > np.maximum(_CLEAR, _CLEARER * median(np.hstack([*shares]).T) + _CLEAR / 2)).any():
        return 0
    # Fattening moves the two sides apart.
    both = np.maximum(np.maximum(shares[..., :-2], shares[..., 2:]), shares[..., 1:-1]).min(axis=0)
    clear = both > np.maximum(_CLEAR, _CLEARER * in_place)[:, None]
    weights = (both * clear).sum(axis=0)
    return round(float(median(np.flatnonzero(weights == weights.max())))) + 1 - _REACH if clear.any() else 0


def colour_offset_px(view: View) -> tuple[int, int]:
    """Across and down; zeros if colour is in place, or the frame does not tell."""
    pace = max(1, round(view.depth.shape[1] / _SAMPLES))
    return pace * _offset(*_profiles(view, False, pace)), pace * _offset(*_profiles(view, True, pace))
