"""One entry for each kind of node that lowering can leave: from its attributes in the file to an operation."""

from . import elementwise, growing, layers, moves, reductions, refused

KINDS = refused.KINDS | layers.KINDS | moves.KINDS | elementwise.KINDS | reductions.KINDS | growing.KINDS
