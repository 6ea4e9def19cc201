"""The operators. Each file has an operator's attributes, its output shape, and each runtime's arithmetic.

An arithmetic is a short NumPy function, which is its specification. C steps are only a faster way to the same bytes.
An arithmetic is registered when its file is imported, which a reader does to name the operation.
"""
