"""Bags, folders, clouds and calibration."""
