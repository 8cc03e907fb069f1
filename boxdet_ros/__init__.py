"""Find cardboard boxes in RGB-D frames: pose, size and picks."""

__version__ = "0.6.0"
