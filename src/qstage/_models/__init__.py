"""`load` and `Model`: a graph, compiled for one runtime."""
