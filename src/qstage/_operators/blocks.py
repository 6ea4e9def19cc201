"""SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND, which a converter puts around a convolution to dilate it."""

from dataclasses import dataclass
from math import prod
from operator import itemgetter
from typing import Any

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._graph.node import Operation
from .._graph.tensor import Shape, Tensor
from .._program.steps import Step, copy_step, fill_step
from .._runtimes.runtime import MICRO
from .bound import BoundNode
from .moves import IN_LITERT, check_same_quantization
from .registry import arithmetic

_TYPES = {MICRO: "int8"} | IN_LITERT


@dataclass(frozen=True)
class Blocks(Operation):
    """Relates images, with their margins, to batches. Each place within a block has a batch of its own."""

    block: tuple[int, ...]  # its size along each axis between the batch and the channels
    margins: tuple[tuple[int, int], ...]  # the padding or the crop, before and after each of those axes

    def check_fits(self, x: Tensor) -> None:
        if len(x.shape) not in (3, 4):
            raise NotComputedError(f"its input has {len(x.shape)} axes; it must have 3 or 4")
        count = len(x.shape) - 2
        if not len(self.block) == len(self.margins) == count or min(self.block) < 1 or np.min(self.margins) < 0:
            raise ValidationError(
                f"its block is {self.block} and its margins are {self.margins}; "
                f"each of {count} axes must have a size of 1 or more, and two margins of 0 or more"
            )

    def with_margins(self, image: Shape) -> Shape:
        sizes = (size + sum(margin) for size, margin in zip(image[1:-1], self.margins, strict=True))
        return image[0], *sizes, image[-1]

    def inside(self, image: Shape) -> tuple[Any, ...]:
        pairs = zip(self.margins, image[1:-1], strict=True)
        return slice(None), *(slice(before, before + size) for (before, _), size in pairs)

    def image_view(self, images: Array) -> Array:
        """View images that have their margins by the axes (*place in the block, image, *block, channel)."""
        pairs = zip(images.shape[1:-1], self.block, strict=True)
        sizes = [size for whole, side in pairs for size in (whole // side, side)]
        places = range(2, len(sizes) + 1, 2)
        return np.moveaxis(images.reshape(len(images), *sizes, -1), places, range(len(places)))

    def batch_view(self, batches: Array) -> Array:
        """View batches by the same axes."""
        return batches.reshape(*self.block, -1, *batches.shape[1:])


@dataclass(frozen=True)
class SpaceToBatch(Blocks):
    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        self.check_fits(inputs[0])
        images, *sizes, channels = self.with_margins(inputs[0].shape)
        pairs = list(zip(sizes, self.block, strict=True))
        if any(size % side for size, side in pairs):
            raise ValidationError(f"its padded size is {tuple(sizes)}; it must be a multiple of {self.block}")
        return [(images * prod(self.block), *(size // side for size, side in pairs), channels)]


def _pad_value(node: BoundNode[SpaceToBatch]) -> int:
    check_same_quantization(node)
    node.output.check_quantized()
    if MICRO in node.target.runtime.families and np.any(node.op.margins):
        raise NotComputedError(
            f"it pads by {node.op.margins}, and {node.target.like} pads with a value that it never sets, "
            "in place of the zero point; the paddings must be 0"
        )
    return node.output.zero_point


def _space_to_batch_steps(node: BoundNode[SpaceToBatch]) -> list[Step]:
    op, x = node.op, node.input
    padded = x.temporary(op.with_margins(x.shape))
    return [
        fill_step(padded, _pad_value(node)),
        copy_step(x, padded, np.asarray, itemgetter(op.inside(x.shape))),
        copy_step(padded, node.output, op.image_view, op.batch_view),
    ]


@arithmetic(SpaceToBatch, _TYPES, _space_to_batch_steps)
def space_to_batch(node: BoundNode[SpaceToBatch], x: Array) -> Array:
    padded = np.full(node.op.with_margins(x.shape), _pad_value(node), x.dtype)
    padded[node.op.inside(x.shape)] = x
    return node.op.image_view(padded).reshape(node.output.shape)


@dataclass(frozen=True)
class BatchToSpace(Blocks):
    def output_shapes(self, *inputs: Tensor) -> list[Shape]:
        self.check_fits(inputs[0])
        batches, *sizes, channels = inputs[0].shape
        images, remainder = divmod(batches, prod(self.block))
        if remainder:
            raise ValidationError(f"its batch size is {batches}; it must be a multiple of {prod(self.block)}")
        axes = zip(sizes, self.block, self.margins, strict=True)
        return [(images, *(size * side - sum(margin) for size, side, margin in axes), channels)]


def _batch_to_space_steps(node: BoundNode[BatchToSpace]) -> list[Step]:
    check_same_quantization(node)
    op, y = node.op, node.output
    whole = y.temporary(op.with_margins(y.shape))
    return [
        copy_step(node.input, whole, op.batch_view, op.image_view),
        copy_step(whole, y, itemgetter(op.inside(y.shape)), np.asarray),
    ]


@arithmetic(BatchToSpace, _TYPES, _batch_to_space_steps)
def batch_to_space(node: BoundNode[BatchToSpace], x: Array) -> Array:
    check_same_quantization(node)
    op, shape = node.op, node.output.shape
    whole = np.empty(op.with_margins(shape), x.dtype)
    op.image_view(whole)[...] = op.batch_view(x)
    return np.asarray(whole[op.inside(shape)])
