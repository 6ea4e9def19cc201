"""The .tflite format. Its field names and enum numbers appear only in this folder."""
