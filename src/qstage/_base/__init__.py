"""Shared helpers for argument checks, memory addresses, files, back ends and threads."""
