"""Colour image to 2D detections, on ONNX Runtime."""
