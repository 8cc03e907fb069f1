"""The array alias used in annotations. Docstrings give shape, unit and frame."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
