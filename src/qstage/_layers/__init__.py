"""The exact matrix product and convolution, which compute the accumulators for a stage."""
