"""The files that a test bench reads or writes: tensor files, exports and dumps."""
