"""A model as plain values. This folder knows no file format, no operator and no runtime."""
