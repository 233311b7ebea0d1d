"""Pretrained networks: finding their weights, and running them on ONNX Runtime or torch."""
