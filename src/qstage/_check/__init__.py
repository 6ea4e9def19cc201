"""`qstage check`: compares each operator with an installed runtime."""
