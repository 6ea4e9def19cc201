"""Estimates what a device really computed in a layer. Each method proposes changes, and `search` confirms them."""
