"""Reads .onnx files. `read.py` calls the other files in order."""
