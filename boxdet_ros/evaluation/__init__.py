"""Metrics, and the pipeline scored on datasets and on the simulator."""
