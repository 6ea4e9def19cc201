"""The operators that keep state in variable tensors."""

MAKERS = {}
NOT_RUN = {}
COUNTS = {}
GRAPH_MAKERS = []


def more_cases(like, cases):
    return []
