"""Why a box is not picked, or an RoI gave no box."""

from enum import Enum


class Reason(str, Enum):
    """Each is equal to its spelling in the record, and prints as it."""

    # An RoI gave no box.
    BAD_ROI = "bad_roi"
    NO_DEPTH = "no_depth"
    NO_RECTANGLE = "no_rectangle"
    NO_EDGES = "no_edges"
    TOO_LARGE = "too_large"
    TOO_THIN = "too_thin"
    CURVED = "curved"
    NOT_A_CUBOID = "not_a_cuboid"
    DUPLICATE = "duplicate"
    FLAT = "flat"
    SHEET = "sheet"
    UNDER_SHEET = "under_sheet"
    STATION = "station"

    # Material that has no RoI.
    UNEXPLAINED = "unexplained"

    # The fit doubts a box.
    CUT_BY_BORDER = "cut_by_border"
    EDGE_NOT_SEEN = "edge_not_seen"
    POOR_FIT = "poor_fit"
    AMBIGUOUS = "ambiguous"

    # The scene, or a setting, bars a pick.
    UP_UNKNOWN = "up_unknown"
    LOADED = "loaded"
    MAY_BE_COVERED = "may_be_covered"
    TILTED = "tilted"
    SIZE_LIMIT = "size_limit"
    OUTSIDE_WORKSPACE = "outside_workspace"
    EXCLUDED = "excluded"
    UNLISTED = "unlisted"
    NOT_INSPECTED = "not_inspected"

    # There is no grasp.
    SIZE_ASSUMED = "size_assumed"
    FACE_HIDDEN = "face_hidden"
    NO_FLAT_PATCH = "no_flat_patch"
    NO_CLEARANCE = "no_clearance"
    CLEARANCE_UNKNOWN = "clearance_unknown"
    OUT_OF_REACH = "out_of_reach"
    APPROACH_ANGLE = "approach_angle"
    GRIP_WIDTH = "grip_width"

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return repr(self.value)
