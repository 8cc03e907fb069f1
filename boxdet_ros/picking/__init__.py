"""Tracks, what rests on what, pick order and grasps."""
