"""Depth crops to cuboids."""
