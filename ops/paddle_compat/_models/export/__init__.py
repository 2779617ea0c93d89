"""Takes a loaded model to ONNX, and finds the operator that keeps one from being exported."""
