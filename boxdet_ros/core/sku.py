"""One entry of a catalogue of known cartons."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sku:
    """Three edges in any order, since a carton may rest on any side, and how far a real one may differ. Metres."""

    name: str
    size: tuple[float, ...]
    tolerance: float
