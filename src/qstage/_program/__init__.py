"""Runs a list of steps in planned memory. This folder knows no operator."""
