"""Seeded graphs with branches, in which tensors have several readers and live for different times."""

from dataclasses import replace

import model_maker as make
import numpy as np
from cases import MODULES
from model_maker import Op, constant, integers, pick, random_layer, random_tensor


def _activation(rng):
    return pick(rng, [make.NONE, make.NONE, make.RELU, make.RELU6])


def _layer(rng, x, _tensors):
    kind = pick(rng, ["CONV_2D", "DEPTHWISE_CONV_2D"])
    side, stride = min(pick(rng, [1, 3, 3, 5]), *x.shape[1:3]), pick(rng, [1, 1, 1, 2])
    outputs = pick(rng, [x.shape[3], 3, 8, 19]) if kind == "CONV_2D" else None
    geometry = {
        "kernel": (side, side),
        "stride": (stride, stride),
        "padding": pick(rng, [make.SAME] * 3 + [make.VALID]),
    }
    return random_layer(rng, kind, x, outputs, activation=_activation(rng), spread=40, **geometry)


def _pad(rng, x, _tensors):
    paddings = np.array([(0, 0), *integers(rng, 0, 2, (2, 2)), (0, pick(rng, [0, 0, 0, 1]))])
    return Op("PAD", [x, constant(paddings)], replace(x, shape=tuple((x.shape + paddings.sum(1)).tolist())))


def _combine(rng, x, tensors):
    kind, other = pick(rng, ["ADD", "ADD", "MUL"]), pick(rng, [each for each in tensors if each.shape == x.shape])
    scale = x.scale * other.scale * 40 if kind == "MUL" else 0.7 * (x.scale + other.scale)
    return Op(kind, [x, other], replace(x, scale=scale), {"FusedActivationFunction": _activation(rng)})


def _pool(rng, x, _tensors):
    return Op(pick(rng, ["MAX_POOL_2D", "AVERAGE_POOL_2D"]), [x], replace(x), make.window(2, 1, make.SAME))


def _concatenate(rng, x, _tensors):
    return Op("CONCATENATION", [x, x], replace(x, shape=(*x.shape[:3], 2 * x.shape[3])), {"Axis": 3})


def _transpose(rng, x, _tensors):
    return Op("TRANSPOSE", [x, constant([0, 2, 1, 3])], replace(x, shape=(1, x.shape[2], x.shape[1], x.shape[3])))


def _reshape(rng, x, _tensors):
    return Op("RESHAPE", [x, constant(x.shape)], replace(x))


def _quantize(rng, x, _tensors):
    return Op("QUANTIZE", [x], replace(x, scale=x.scale * rng.uniform(0.8, 1.5)))


# Each takes the tensor to read and all earlier ones. A maker that is listed twice is drawn twice as often.
MAKERS = [_layer, _layer, _layer, _pad, _pad, _combine, _combine, _pool, _concatenate, _transpose, _reshape, _quantize]
MAKERS += [maker for module in MODULES for maker in module.GRAPH_MAKERS]


def random_graph(rng, dtype="int8"):
    """Return the operators, and the graph's outputs: the last tensor, and some others."""
    shape = 1, integers(rng, 5, 12), integers(rng, 5, 12), pick(rng, [3, 8, 16, 21])
    tensors, ops = [random_tensor(rng, shape, dtype)], []
    for _ in range(integers(rng, 4, 14)):
        x = pick(rng, tensors[-2:] if rng.random() < 0.7 else tensors)
        made = pick(rng, MAKERS)(rng, x, tensors)
        ops += made if isinstance(made, list) else [made]
        tensors.append(ops[-1].output)
    read = {tensor for op in ops for tensor in op.inputs}
    return ops, [tensor for tensor in tensors[1:] if tensor not in read or rng.random() < 0.15]
