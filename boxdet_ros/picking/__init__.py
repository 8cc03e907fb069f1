"""Loads, grasps, order and inspection."""
