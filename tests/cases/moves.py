"""The operators that move or pick values."""

import re
from dataclasses import replace
from math import prod

import numpy as np
from model_maker import Op, T, constant, integers, pick, random_tensor, random_values, window
from tflite import TensorType

from .common import moved, near_a_tie, random_image, random_pair, random_shape

_DEEP = 2, 3, 2, 4, 2, 3, 2  # more axes than TFLite Micro can slice


def reshape(rng, kind, dtype, _):
    x = random_tensor(rng, (*random_shape(rng, 1, 3), 1), dtype)
    if kind == "SQUEEZE":
        return Op(kind, [x], moved(rng, x, x.shape[:-1]), {"SqueezeDims": [len(x.shape) - 1]}), None
    return Op(kind, [x, constant([-1, x.shape[0]])], moved(rng, x, (prod(x.shape[1:]), x.shape[0]))), None


def transpose(rng, kind, dtype, _):
    x = random_tensor(rng, random_shape(rng, 1, 5), dtype)
    order = rng.permutation(len(x.shape))
    return Op(kind, [x, constant(order)], moved(rng, x, np.take(x.shape, order).tolist())), None


def pad(rng, kind, dtype, _):
    x = random_tensor(rng, random_shape(rng), dtype)
    paddings = integers(rng, 0, 2, (len(x.shape), 2))
    return Op(kind, [x, constant(paddings)], replace(x, shape=tuple((x.shape + paddings.sum(1)).tolist()))), None


def concatenate(rng, kind, dtype, _):
    shape = random_shape(rng, 2)
    axis, sizes = integers(rng, 0, len(shape) - 1), integers(rng, 1, 40, integers(rng, 1, 4)).tolist()
    y = random_tensor(rng, (*shape[:axis], sum(sizes), *shape[axis + 1 :]), dtype)
    parts = [replace(y, shape=(*shape[:axis], size, *shape[axis + 1 :])) for size in sizes]
    if dtype == "uint8":  # only these are rescaled
        ratio = y.scale / near_a_tie(rng, y, y.scale).scale
        parts[0] = replace(random_tensor(rng, parts[0].shape, dtype), scale=y.scale * ratio)
    return Op(kind, parts, y, {"Axis": axis - pick(rng, [0, len(shape)])}), None


def resize(rng, kind, dtype, _, centered=False):
    x, size = random_image(rng, dtype), random_pair(rng, 1, 44)
    options = {"AlignCorners": rng.random() < 0.4, "HalfPixelCenters": bool(centered)}
    return Op(kind, [x, constant(size)], moved(rng, x, (x.shape[0], *size, x.shape[3])), options), None


def pad_with_value(rng, kind, dtype, _):
    op, _ = pad(rng, kind, dtype, dtype)
    value = replace(op.output, shape=pick(rng, [(), (1,)]))
    if rng.random() < 0.7:
        value.data = random_values(rng, value)
    if rng.random() < 0.85:
        op.inputs.append(value)
    return op, None


def bilinear(rng, kind, dtype, _):
    x, size = random_image(rng, dtype), random_pair(rng, 1, 30)
    mode = pick(rng, ["AlignCorners", "HalfPixelCenters", None])
    if rng.random() < 0.4:  # a simple ratio gives many ties
        gap = 1 if mode == "AlignCorners" else 0
        size = tuple((each - gap) * pick(rng, [1, 2, 3, 4]) + gap for each in x.shape[1:3])
    options = {name: name == mode for name in ("AlignCorners", "HalfPixelCenters")}
    return Op(kind, [x, constant(size)], moved(rng, x, (x.shape[0], *size, x.shape[3])), options), None


def arg_max(rng, kind, dtype, index_type):
    shape = random_shape(rng)
    axis = integers(rng, 0, len(shape) - 1)
    x = random_tensor(rng, resized(shape, axis, pick(rng, [1, 2, 15, 16, 17, 21, 32, 33, 300])), dtype)
    named = constant([either_way(rng, axis, len(shape))])
    options = {"OutputType": getattr(TensorType, index_type.upper())}
    values = random_values(rng, x) // pick(rng, [1, 1, 32])  # few different values give many ties
    return Op(kind, [x, named], T(resized(shape, axis), index_type), options), [values]


def either_way(rng, axis, rank):
    """Count an axis from the first or from the last."""
    return axis - pick(rng, [0, rank])


def resized(shape, axis, *sizes):
    """Replace one axis of a shape with these."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def expand_dims(rng, kind, dtype, _):
    x = random_tensor(rng, random_shape(rng), dtype)
    axis = integers(rng, -len(x.shape) - 1, len(x.shape))
    y = replace(x, shape=np.expand_dims(np.empty(x.shape), axis).shape)
    return Op(kind, [x, constant(pick(rng, [axis, [axis]]))], y), None


def _random_slice(rng, size):
    """Draw a slice that is not empty. Its bounds may be missing, negative, or outside the axis."""
    while True:
        start, stop = (None if rng.random() < 0.25 else integers(rng, -size - 2, size + 2) for _ in range(2))
        drawn = slice(start, stop, pick(rng, [1, 1, 1, 2, 3, -1, -1, -2, 11]))
        if range(size)[drawn]:
            return drawn


def sliced(x, index, offset=False):
    """Write a NumPy index as a STRIDED_SLICE. What a mask overrides is 1, so that it shows if the mask is ignored."""

    def mask(condition):
        return sum(1 << place for place, entry in enumerate(index) if condition(entry))

    def operand(name):
        fields = (getattr(entry, name, entry if name == "start" else None) for entry in index)
        return constant([field if isinstance(field, int) else 1 for field in fields])

    options = {
        "BeginMask": mask(lambda entry: isinstance(entry, slice) and entry.start is None),
        "EndMask": mask(lambda entry: isinstance(entry, slice) and entry.stop is None),
        "EllipsisMask": mask(lambda entry: entry is ...),
        "NewAxisMask": mask(lambda entry: entry is None),
        "ShrinkAxisMask": mask(lambda entry: isinstance(entry, int)),
        "Offset": offset,
    }
    begin, end, strides = map(operand, ("start", "stop", "step"))
    if offset:
        end = constant(np.subtract(end.data, begin.data))
    y = replace(x, shape=np.empty(x.shape)[tuple(index)].shape)
    return Op("STRIDED_SLICE", [x, begin, end, strides], y, options)


def strided_slice(rng, _kind, dtype, _, form="plain"):
    x = random_tensor(rng, random_shape(rng, 2 if form == "short" else 1, 5 if form == "short" else 4), dtype)
    if form == "deep":
        x = replace(x, shape=_DEEP)
    index = [integers(rng, -size, size - 1) if rng.random() < 0.2 else _random_slice(rng, size) for size in x.shape]
    if form == "offset":
        ranges = [range(size)[_random_slice(rng, size)] for size in x.shape]
        ranges = [each if each.stop >= 0 else each[::-1] for each in ranges]
        index = [slice(each[0], each[-1] + (1 if each.step > 0 else -1), each.step) for each in ranges]
    elif form == "short":
        index = index[: integers(rng, 1, len(index) - 1)]
    elif form == "masks":
        if rng.random() < 0.7:
            first = integers(rng, 0, len(index) - 1)
            index[first : integers(rng, first + 1, len(index))] = [...]
        for _ in range(integers(rng, 0, 5 - len(x.shape))):
            index.insert(integers(rng, 0, len(index)), None)
    op = sliced(x, index, form == "offset")
    return replace(op, output=moved(rng, x, op.output.shape)), None


def slice_by_size(rng, kind, dtype, _, deep=False):
    x = random_tensor(rng, _DEEP if deep else random_shape(rng, 1, 5), dtype)
    begin = [integers(rng, 0, size // 2) for size in x.shape]
    rests = np.subtract(x.shape, begin).tolist()
    shape = [integers(rng, 1, rest) for rest in rests]
    sizes = [pick(rng, [size, -1]) if size == rest else size for size, rest in zip(shape, rests, strict=True)]
    index_type = pick(rng, ["int32", "int64"])
    return Op(kind, [x, constant(begin, index_type), constant(sizes, index_type)], moved(rng, x, shape)), None


def split(rng, kind, dtype, _):
    shape, count = random_shape(rng), integers(rng, 1, 4)
    axis = integers(rng, 0, len(shape) - 1)
    sizes = [shape[axis] if kind == "SPLIT" else integers(rng, 1, 20) for _ in range(count)]
    x = random_tensor(rng, resized(shape, axis, sum(sizes)), dtype)
    first, *others = (moved(rng, x, resized(shape, axis, size)) for size in sizes)
    if rng.random() < 0.5:
        sizes[integers(rng, 0, count - 1)] = -1
    named = constant(either_way(rng, axis, len(shape)))
    inputs = [named, x] if kind == "SPLIT" else [x, constant(sizes), named]
    return Op(kind, inputs, first, {"NumSplits": count}, tuple(others)), None


def pack(rng, kind, dtype, _, rescaled=False):
    whole = random_tensor(rng, random_shape(rng), dtype)
    axis = integers(rng, 0, len(whole.shape) - 1)
    parts = [replace(whole, shape=resized(whole.shape, axis)) for _ in range(whole.shape[axis])]
    if rescaled:
        whole = random_tensor(rng, whole.shape, dtype)
    options = {"Axis": either_way(rng, axis, len(whole.shape))}
    if kind == "PACK":
        return Op(kind, parts, whole, options | {"ValuesCount": len(parts)}), None
    return Op(kind, [whole], parts[0], options | {"Num": len(parts)}, tuple(parts[1:])), None


def gather(rng, kind, dtype, _, index_type="int32"):
    x = random_tensor(rng, random_shape(rng), dtype)
    axis = integers(rng, 0, len(x.shape) - 1)
    batch_axes, picked = pick(rng, [0, integers(rng, 0, axis)]), random_shape(rng, 0, 2)
    shape = x.shape[:batch_axes] + picked
    indices = np.asarray(integers(rng, 0, x.shape[axis] - 1, shape), index_type)
    y = moved(rng, x, resized(x.shape, axis, *picked))
    named_batch_axes = either_way(rng, batch_axes, len(shape)) if picked else batch_axes
    options = {"Axis": either_way(rng, axis, len(x.shape)), "BatchDims": named_batch_axes}
    if rng.random() < 0.6:
        return Op(kind, [x, constant(indices, index_type)], y, options), None
    if rng.random() < 0.5:  # an embedding
        return Op(kind, [replace(x, data=random_values(rng, x)), T(shape, index_type)], y, options), [indices]
    return Op(kind, [x, T(shape, index_type)], y, options), [random_values(rng, x), indices]


def block_ops(x, block, margins):
    """Make a SPACE_TO_BATCH_ND of x, and the BATCH_TO_SPACE_ND that undoes it."""
    sizes = (x.shape[1:-1] + np.sum(margins, 1)) // block
    batches = replace(x, shape=(x.shape[0] * prod(block), *sizes.tolist(), x.shape[-1]))
    operands = [constant(block), constant(margins)]
    return [Op("SPACE_TO_BATCH_ND", [x, *operands], batches), Op("BATCH_TO_SPACE_ND", [batches, *operands], replace(x))]


def blocks(rng, kind, dtype, _, padded=False):
    block = [integers(rng, 1, 3) for _ in range(integers(rng, 1, 2))]
    widest = 2 if padded or kind == "BATCH_TO_SPACE_ND" else 0
    margins = integers(rng, 0, widest, (len(block), 2))
    sizes = [side * integers(rng, 5, 7) - int(sum(pair)) for side, pair in zip(block, margins, strict=True)]
    x = random_tensor(rng, (integers(rng, 1, 2), *sizes, pick(rng, [1, 3, 17])), dtype)
    return next(op for op in block_ops(x, block, margins) if op.kind == kind), None


def shape_of(rng, kind, _, dtype):
    x = random_tensor(rng, random_shape(rng))
    return Op(kind, [x], T((len(x.shape),), dtype), {"OutType": getattr(TensorType, dtype.upper())}), None


def folded_chain_ops(x):
    """Flatten each row of an image, by a RESHAPE whose operand is computed from the image's shape."""
    shape = Op("SHAPE", [x], T((4,), "int32"), {"OutType": TensorType.INT32})
    batch, height = sliced(shape.output, [0]), sliced(shape.output, [-3])
    sizes = Op("PACK", [batch.output, height.output, constant(-1)], T((3,), "int32"), {"ValuesCount": 3})
    rows = Op("RESHAPE", [x, sizes.output], replace(x, shape=(*x.shape[:2], prod(x.shape[2:]))))
    return [shape, batch, height, sizes, rows]


# ---- For LiteRT's default interpreter ----


def _alike(op):
    """Give each output its input's quantization, without which XNNPACK fails."""
    x = op.inputs[1 if op.kind == "SPLIT" else 0]
    first, *others = (replace(x, shape=y.shape) for y in op.outputs)
    return replace(op, output=first, more_outputs=tuple(others))


def _unit_strides(rng, _kind, dtype):
    x = random_tensor(rng, random_shape(rng), dtype)
    index = [_random_slice(rng, size) for size in x.shape]
    return sliced(x, [slice(each.start, each.stop) if each.step > 0 else slice(None) for each in index])


def _wide_resize(rng, kind, dtype):
    """Resize a long axis. Only there do the ways to place an output give different pixels."""
    sizes, size = [integers(rng, 1, 3), integers(rng, 30, 700)], [integers(rng, 1, 4), integers(rng, 256, 1400)]
    order = pick(rng, [1, -1])
    x = random_tensor(rng, (1, *sizes[::order], pick(rng, [3, 17])), dtype)
    mode = pick(
        rng, ["AlignCorners", "HalfPixelCenters", "HalfPixelCenters" if kind == "RESIZE_BILINEAR" else None, None]
    )
    options = {name: name == mode for name in ("AlignCorners", "HalfPixelCenters")}
    return Op(kind, [x, constant(size[::order])], replace(x, shape=(1, *size[::order], x.shape[3])), options)


def _many_parts(rng, kind, dtype):
    """Join or cut from 1 to 7 parts, which all have one quantization."""
    count, part = integers(rng, 1, 7), random_tensor(rng, (2, 3, 5), dtype)
    parts, whole = [replace(part) for _ in range(count)], replace(part, shape=(2, 3 * count, 5))
    if kind == "CONCATENATION":
        return Op(kind, parts, whole, {"Axis": 1})
    return Op(kind, [constant(1), whole], parts[0], {"NumSplits": count}, tuple(parts[1:]))


def _from_shape(sizes, make_op):
    """Make an operator whose operand is the result of a SHAPE. The input that has that shape comes first."""
    shape = Op("SHAPE", [T(sizes, "int8", 1.0)], T((len(sizes),), "int32"), {"OutType": TensorType.INT32})
    return [shape, make_op(shape.output)]


def bilinear_to_a_shape(rng, dtype):
    op = _alike(bilinear(rng, "RESIZE_BILINEAR", dtype, dtype)[0])
    return _from_shape(op.output.shape[1:3], lambda size: replace(op, inputs=[op.inputs[0], size]))


def delegation_edges():
    """Name models that lie on each side of a test of delegation: (their operators, what runs the last of them).

    That is "XNNPACK", "built-in", or a part of qstage's refusal where the interpreter stops with an error.
    """

    def t(*shape, **changes):
        return replace(T(shape, "int8", 0.1, 5), **changes)

    x, six, seven = t(1, 4, 4, 2), (1, 2, 1, 2, 1, 2), (2, 1, 2, 1, 2, 1, 2)
    rows, other, too_deep = [[0, 0], [1, 1], [0, 0], [0, 0]], "must have its input's", "takes at most 6"
    halves = t(1, *seven[1:]), {"NumSplits": 2}, (t(1, *seven[1:]),)
    edges = {
        "pad by int64": (Op("PAD", [x, constant(rows, "int64")], t(1, 6, 4, 2, scale=0.2)), "built-in"),
        "pad to another scale": (Op("PAD", [x, constant(rows)], t(1, 6, 4, 2, scale=0.2)), other),
        "pad 6 axes": (Op("PAD", [t(*six), constant([[0, 1]] * 6)], t(2, 3, 2, 3, 2, 3)), "XNNPACK"),
        "pad 7 axes": (Op("PAD", [t(*seven), constant([[0, 0]] * 7)], t(*seven)), too_deep),
        "pool to another scale": (Op("MAX_POOL_2D", [x], t(1, 2, 2, 2, scale=0.2), window(2, 2)), other),
        "pool with gaps": (Op("MAX_POOL_2D", [x], t(1, 2, 2, 2, scale=0.2), window(1, 2)), "built-in"),
        "reshape to [-1]": (Op("RESHAPE", [x, constant([-1])], t(32)), "built-in"),
        "reshape to [32]": (Op("RESHAPE", [x, constant([32])], t(32)), "XNNPACK"),
        "reshape by options to [-1]": (Op("RESHAPE", [x], t(32), {"NewShape": [-1]}), "built-in"),
        "reshape by options": (Op("RESHAPE", [x], t(2, 16), {"NewShape": [2, 16]}), "XNNPACK"),
        "reshape to a scalar": (Op("RESHAPE", [t(1), constant([])], t()), "XNNPACK"),
        "reshape 7 axes": (Op("RESHAPE", [t(*seven), constant([16])], t(16)), "built-in"),
        "reshape with no scale": (Op("RESHAPE", [t(2, 2, scale=None), constant([4])], t(4, scale=None)), "built-in"),
        "transpose 6 axes": (Op("TRANSPOSE", [t(*six), constant([5, 4, 3, 2, 1, 0])], t(*six[::-1])), "XNNPACK"),
        "transpose 7 axes": (Op("TRANSPOSE", [t(*seven), constant([6, 5, 4, 3, 2, 1, 0])], t(*seven)), "built-in"),
        "transpose to another scale": (Op("TRANSPOSE", [t(2, 3), constant([1, 0])], t(3, 2, scale=0.2)), other),
        "join 7 axes": (Op("CONCATENATION", [t(*seven), t(*seven)], t(4, *seven[1:]), {"Axis": 0}), too_deep),
        "split 7 axes": (Op("SPLIT", [constant(0), t(*seven)], *halves), too_deep),
        "slice 6 axes": (sliced(t(*six), [slice(0, 1)] * 6), "XNNPACK"),
        "slice 7 axes": (sliced(t(*seven), [slice(0, 1)] * 7), "built-in"),
        "slice past both ends": (sliced(t(6, 5), [slice(1, 2**31 - 1), slice(-(2**31), 3)]), "XNNPACK"),
        "slice only the first axis": (sliced(t(6, 5), [slice(1, 3)]), "built-in"),
        "mean with a scalar axis": (Op("MEAN", [x, constant(1)], t(1, 4, 2), {"KeepDims": False}), "XNNPACK"),
    }
    computed = {
        "reshape to a shape": _from_shape((2, 16), lambda shape: Op("RESHAPE", [x, shape], t(2, 16))),
        "slice by a shape": _from_shape((2, 3), lambda size: Op("SLICE", [t(6, 5), constant([1, 1]), size], t(2, 3))),
    }
    return {name: ([op], result) for name, (op, result) in edges.items()} | {
        name: (ops, "built-in") for name, ops in computed.items()
    }


_VARIANTS = {"unit": _unit_strides, "wide": _wide_resize, "many": _many_parts}


def _with_variants(maker):
    def make(rng, kind, dtype, target, *variants):
        if variants[-1:] == ("alike",):
            op, inputs = maker(rng, kind, dtype, target, *variants[:-1])
            return _alike(op), inputs
        if variants and variants[0] in _VARIANTS:
            return _VARIANTS[variants[0]](rng, kind, dtype), None
        return maker(rng, kind, dtype, target, *variants)

    return make


# ---- For the random graphs ----


def _bilinear_in_graph(rng, x, _tensors):
    size = random_pair(rng, 3, 14)
    y = replace(x, shape=(x.shape[0], *size, x.shape[3]))
    return Op("RESIZE_BILINEAR", [x, constant(size)], y, {"HalfPixelCenters": rng.random() < 0.5})


def _slice_in_graph(rng, x, _tensors):
    return sliced(x, [slice(None), *(_random_slice(rng, size) for size in x.shape[1:])])


def _slice_by_size_in_graph(rng, x, _tensors):
    begin = [integers(rng, 0, size // 3) for size in x.shape]
    y = replace(x, shape=tuple(np.subtract(x.shape, begin).tolist()))
    return Op("SLICE", [x, constant(begin), constant([-1] * 4)], y)


def _split_in_graph(rng, x, _tensors):
    axis = integers(rng, 1, 3)
    size = x.shape[axis]
    sizes = [size - size // 2, size // 2] if size > 1 else [1]
    first, *others = (replace(x, shape=resized(x.shape, axis, each)) for each in sizes)
    inputs = [x, constant(sizes), constant(axis)] if size % 2 else [constant(axis), x]
    return Op("SPLIT_V" if size % 2 else "SPLIT", inputs, first, {"NumSplits": len(sizes)}, tuple(others))


def _repack_in_graph(rng, x, _tensors):
    """Unpack an axis, and then pack some of the parts, or give one part its axis back."""
    axis = 1 if x.shape[1] <= 32 else 0
    parts = [replace(x, shape=resized(x.shape, axis)) for _ in range(x.shape[axis])]
    unpack = Op("UNPACK", [x], parts[0], {"Axis": axis, "Num": len(parts)}, tuple(parts[1:]))
    kept = [pick(rng, parts) for _ in range(integers(rng, 1, len(parts)))]
    y = replace(x, shape=resized(x.shape, axis, len(kept)))
    if len(kept) == 1:
        return [unpack, Op("EXPAND_DIMS", [*kept, constant(axis)], y)]
    return [unpack, Op("PACK", kept, y, {"Axis": axis, "ValuesCount": len(kept)})]


def _gather_in_graph(rng, x, _tensors):
    axis = integers(rng, 1, 3)
    indices = integers(rng, 0, x.shape[axis] - 1, x.shape[axis])
    return Op("GATHER", [x, constant(indices)], replace(x), {"Axis": axis})


def _pad_in_graph(rng, x, _tensors):
    paddings = np.pad(integers(rng, 0, 2, (2, 2)), ((1, 1), (0, 0)))
    y = replace(x, shape=tuple((x.shape + paddings.sum(1)).tolist()))
    return Op("PADV2", [x, constant(paddings), replace(x, shape=(), data=integers(rng, 0, 127))], y)


def _blocks_in_graph(_rng, x, _tensors):
    block = [3 if size % 3 == 0 else 2 - size % 2 for size in x.shape[1:3]]
    return block_ops(x, block, [[0, 0], [0, 0]])


MAKERS = {
    **dict.fromkeys(["RESHAPE", "SQUEEZE"], reshape),
    "TRANSPOSE": transpose,
    "PAD": pad,
    "CONCATENATION": concatenate,
    "RESIZE_NEAREST_NEIGHBOR": resize,
    "SHAPE": shape_of,
    "PADV2": pad_with_value,
    "EXPAND_DIMS": expand_dims,
    "STRIDED_SLICE": strided_slice,
    "SLICE": slice_by_size,
    **dict.fromkeys(["SPLIT", "SPLIT_V"], split),
    **dict.fromkeys(["PACK", "UNPACK"], pack),
    "GATHER": gather,
    "RESIZE_BILINEAR": bilinear,
    "ARG_MAX": arg_max,
    **dict.fromkeys(["SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"], blocks),
}
MAKERS = {kind: _with_variants(maker) for kind, maker in MAKERS.items()}
_FAILS_IF_UNLIKE = "(TRANSPOSE|SLICE|STRIDED_SLICE|SPLIT|RESIZE_BILINEAR)-u?int8-u?int8(-offset)?$"
NOT_RUN = {"tflite-micro@2026.09": "centered", "litert(?!-ref)": f"^{_FAILS_IF_UNLIKE}"}
COUNTS = {"STRIDED_SLICE": 8, "GATHER": 8, "RESIZE_BILINEAR": 6, "ARG_MAX": 6}
GRAPH_MAKERS = [_slice_in_graph, _slice_by_size_in_graph, _split_in_graph, _repack_in_graph, _gather_in_graph]
GRAPH_MAKERS += [_pad_in_graph, _blocks_in_graph, _bilinear_in_graph]
_ONLY_MICRO = ["PACK-int8-int8-rescaled", "UNPACK-int8-int8-rescaled"]
_ONLY_LITERT = [f"STRIDED_SLICE-int8-int8-{form}" for form in ("short", "masks", "offset", "deep")]
_ONLY_LITERT += ["SLICE-int8-int8-deep"]
_ONLY_LITERT += [f"GATHER-int8-int8-{index_type}" for index_type in ("int16", "int64")]
_ONLY_LITERT += [f"SPACE_TO_BATCH_ND-{dtype}-{dtype}-padded" for dtype in ("int8", "uint8", "int16")]


def more_cases(like, cases):
    centered = [f"{case}-centered" for case in cases if case.startswith("RESIZE_NEAREST")]
    if "@" in like:
        return centered
    more = [*centered, "SHAPE-int8-int32", *(_ONLY_MICRO if like == "tflite-micro" else _ONLY_LITERT)]
    if like in ("tflite-micro", "litert-ref"):
        return more
    more += [f"{case}-alike" for case in [*cases, *more] if re.match(_FAILS_IF_UNLIKE, case)]
    more += [f"{case}-wide" for case in cases if re.match("RESIZE_NEAREST|RESIZE_BILINEAR-u?int8", case)]
    more += [f"{case}-many" for case in cases if re.match("(CONCATENATION|SPLIT)-u?int8", case)]
    return [*more, "STRIDED_SLICE-int8-int8-unit", "STRIDED_SLICE-uint8-uint8-unit"]
