"""One entry for each kind of node that lowering can leave: from its attributes in the file to an operation."""

from . import layers, moves, refused

KINDS = refused.KINDS | layers.KINDS | moves.KINDS
