"""Trained networks to ONNX, in float and in INT8."""
