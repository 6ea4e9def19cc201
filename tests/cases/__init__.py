"""The makers of seeded models of one operator. Each module has these:

MAKERS        For each kind, a function of (rng, kind, *the rest of a case's name). It returns an Op, and its inputs
              unless any random ones will do.
NOT_RUN       For a pattern that starts a runtime's name, a pattern of the cases that it refuses or misreads.
COUNTS        For a kind, the number of models in its record, if that is not 3.
GRAPH_MAKERS  For the random graphs, functions of (rng, x, earlier tensors). Each returns an Op that reads the 4-d
              tensor x and whose first output has 4 axes too, or a list of Ops whose last does.
more_cases    A function that adds cases to the ones that the registry gives, such as "ADD-int8-int8".
"""

from . import elementwise, layers, moves, recurrent, reductions

MODULES = layers, recurrent, elementwise, reductions, moves
