"""Checks of an install and a camera."""
