"""The operators. Each file has an operator's attributes, its output shape, and each runtime's arithmetic.

An arithmetic is a short NumPy function, which is its specification. C steps are only a faster way to the same bytes.
Importing this package registers them all.
"""

from . import add, convert, layers, mean, moves, mul, pools, resize, softmax, unary

__all__ = ["add", "convert", "layers", "mean", "moves", "mul", "pools", "resize", "softmax", "unary"]
