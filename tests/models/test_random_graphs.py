"""A call shares memory between tensors and joins operators. A trace does neither, and must give the same bytes."""

from itertools import chain

import numpy as np
import pytest
from model_cases import as_list
from model_maker import build, random_values
from random_graphs import random_graph
from support import same

import qstage


@pytest.mark.parametrize("first_seed", range(0, 120, 20))
def test_a_call_equals_its_trace(first_seed):
    for seed in range(first_seed, first_seed + 20):
        rng = np.random.RandomState(seed)
        dtype, like = ("uint8", "litert-ref") if seed % 4 == 0 else ("int8", "tflite-micro")
        ops, outputs = random_graph(rng, dtype)
        model = qstage.Model(build(ops, outputs=outputs), like=like)
        x = np.concatenate([random_values(rng, model.inputs[0]) for _ in range(1 + seed % 3)])
        traced = dict(zip([y for op in ops for y in op.outputs], chain(*map(as_list, model.trace(x))), strict=True))
        called = model(x)
        for tensor, array in zip(outputs, called if len(outputs) > 1 else [called], strict=True):
            same(array, traced[tensor])
