"""Fitting a model to one site."""
