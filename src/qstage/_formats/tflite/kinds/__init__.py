"""One entry for each kind of operator: from its fields in the file to an operation."""

from . import elementwise, layers, moves, recurrent

KINDS = layers.KINDS | recurrent.KINDS | elementwise.KINDS | moves.KINDS
