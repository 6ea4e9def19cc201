"""The output stage: its parameters, the argument checks, and the functions that run it."""
