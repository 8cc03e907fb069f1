"""Rendered RGB-D scenes with exact truth."""
