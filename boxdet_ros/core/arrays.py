"""The array alias used in annotations, and a quick median. Docstrings give shape, unit and frame."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def median(values: ArrayLike) -> Any:
    """Along the first axis, which is not empty. On a frame's few numbers, NumPy's takes ten times as long."""
    ordered = np.sort(values, axis=0)
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
