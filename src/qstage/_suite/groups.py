"""The suite's operators. They come in groups: a group has one number of channels, and every kind of operator.

    input -+- convolution -> image --- convolutions, depthwise convolutions, SOFTMAX
           |                      +--- ADD, MUL
           +- convolution -> other --- pools
           +- convolution -> row ----- 1xN convolution, fully connected layers

The first three convolutions are the group's feeds. Each tuple of choices below is a deck for the dealer.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

from .._formats.tflite import specs
from .._formats.tflite.specs import Sliding
from .._formats.tflite.write import OperatorSpec, TensorSpec
from .._graph.tensor import Shape
from .._layers.geometry import Pair, Window
from .dealer import Dealer
from .layers import Feed, LayerPlan, make_layer
from .levels import HIGHEST, LOWEST, Levels, as_stored, covering

INPUT_SHAPE, INPUT_SCALE, INPUT_ZERO_POINT = (1, 7, 9, 3), 1 / 32, -3
# Every remainder of 16, with no whole vector before it, or one, or two.
CHANNELS = 1, 2, 3, 4, 7, 8, 12, 14, 17, 21, 22, 25, 26, 29, 32, 43, 47
_FEW_CHANNELS = 8
_LARGE_IMAGES, _SMALL_IMAGES = ((7, 9), (6, 8), (7, 6)), ((5, 5), (5, 6), (6, 5))

# No window reaches farther than 5 cells, so each fits each image.
_KERNELS = (3, 3), (2, 2), (4, 4), (3, 1), (1, 4), (2, 3), (5, 2), (3, 5)
_DILATED = ((3, 3), (2, 2)), ((2, 3), (3, 1)), ((3, 2), (1, 2)), ((2, 2), (2, 3))
_WINDOWS = *((kernel, (1, 1)) for kernel in _KERNELS), *_DILATED
_ROW_WINDOWS = tuple(((1, width), (1, 1)) for width in range(2, 8))
_POOL_WINDOWS = tuple((kernel, (1, 1)) for kernel in ((2, 2), (3, 3), (1, 2), (2, 1), (2, 3), (4, 2), (1, 5), (5, 4)))
_STRIDES = (1, 1), (1, 1), (2, 2), (1, 2), (2, 1), (3, 2), (2, 3)
_USUAL_STRIDES = (1, 1), (1, 1), (1, 1), (2, 2), (1, 2)
_ROW_STRIDES = (1, 1), (1, 1), (1, 2), (1, 3), (1, 4)
_PADDINGS = "same", "same", "valid"
_DEPTH_MULTIPLIERS = 1, 1, 1, 2, 3, 4
_BETAS = 1.0, 1.0, 0.5, 2.0

_ACTIVATIONS = None, None, None, "relu", "relu6", "relu_n1_to_1"
# For each activation, a least scale, and zero points that leave its range well inside that of int8.
_LEVELS = {
    None: (1 / 32, (LOWEST, HIGHEST, 0, -37, 58)),
    "relu": (1 / 32, (LOWEST, -90, -41)),
    "relu6": (1 / 32, (LOWEST, -100, -75)),
    "relu_n1_to_1": (1 / 64, (-40, 0, 27)),
}
# In an exact group all scales are powers of two, which makes true ties. A faint one has such small inputs and weights
# that its layers hardly shift to the right, or shift to the left.
_STYLES = "plain", "plain", "plain", "exact", "faint"


class Group:
    def __init__(self, dealer: Dealer, model_input: Feed, first_index: int) -> None:
        self.dealer, self.model_input, self.first_index = dealer, model_input, first_index
        self.operators: list[OperatorSpec] = []
        self.channels = dealer.deal("group", "channels", CHANNELS)
        self.activation = dealer.deal("group", "activation", _ACTIVATIONS)  # of its pools, ADD and MUL
        style = dealer.deal("group", "style", _STYLES)
        self.is_exact, self.is_faint = style == "exact", style == "faint"
        size, images = ("large", _LARGE_IMAGES) if self.channels <= _FEW_CHANNELS else ("small", _SMALL_IMAGES)
        self.size = dealer.deal(size, "image", images)

    # ---- Choices ----

    def next_name(self) -> str:
        return f"op{self.first_index + len(self.operators)}"

    def scale(self, least: float) -> float:
        return least if self.is_exact else as_stored(least * (1 + 0.6 * self.dealer.fraction()))

    def levels(self, owner: str, activation: str | None) -> Levels:
        least, zero_points = _LEVELS[activation]
        return Levels(self.scale(least), self.dealer.deal(owner, f"zero point, {activation}", zero_points), activation)

    def window(self, owner: str, windows: Sequence[tuple[Pair, Pair]], strides: Sequence[Pair]) -> Sliding:
        kernel, dilation = self.dealer.deal(owner, "window", windows)
        stride, padding = self.dealer.deal(owner, "stride", strides), self.dealer.deal(owner, "padding", _PADDINGS)
        return Sliding(kernel, dilation, stride, padding)

    # ---- Feeds. Each is added when an operator first needs it ----

    def feed(self, size: Pair, levels: Levels, spread: float) -> Feed:
        kernel = INPUT_SHAPE[1] - size[0] + 1, INPUT_SHAPE[2] - size[1] + 1
        plan = LayerPlan(
            specs.CONVOLUTION, self.channels, Sliding(kernel), levels, True, self.is_exact, spread=spread, is_feed=True
        )
        operator, output = make_layer(self.dealer, plan, self.model_input, self.next_name())
        self.operators.append(operator)
        return output

    @property
    def feed_spread(self) -> float:
        return 0.02 if self.is_faint else 0.2

    @cached_property
    def image(self) -> Feed:
        # With an activation, its values are from 0 to about 1. Then ADD and MUL keep most of `other` in the range.
        levels = Levels(self.scale(1 / 256), LOWEST) if self.activation else self.levels("image", None)
        return self.feed(self.size, levels, self.feed_spread)

    @cached_property
    def other(self) -> Feed:
        return self.feed(self.size, self.levels("other", self.activation), 0.27 if self.activation else 0.18)

    @cached_property
    def row(self) -> Feed:
        return self.feed((1, INPUT_SHAPE[2]), self.levels("row", None), self.feed_spread)

    # ---- The operators under test ----

    def add_layer(self, kind: str, owner: str, x: Feed, window: Sliding, outputs: int | None = None) -> None:
        outputs = outputs or self.dealer.deal(owner, "outputs", CHANNELS)
        levels = self.levels(owner, self.dealer.deal(owner, "activation", _ACTIVATIONS))
        per_channel = self.dealer.deal(owner, "per channel", (True, True, False))
        plan = LayerPlan(kind, outputs, window, levels, per_channel, self.is_exact, 2 if self.is_faint else HIGHEST)
        self.operators.append(make_layer(self.dealer, plan, x, self.next_name())[0])

    def add_convolutions(self, kind: str) -> None:
        """Libraries have their own kernels for 1x1 and for 1xN."""
        self.add_layer(kind, "general", self.image, self.window("general", _WINDOWS, _STRIDES))
        self.add_layer(kind, "1x1", self.image, self.window("1x1", [((1, 1), (1, 1))], _USUAL_STRIDES))
        self.add_layer(kind, "1xN", self.row, self.window("1xN", _ROW_WINDOWS, _ROW_STRIDES))

    def add_depthwise(self, kind: str) -> None:
        """Libraries have their own kernel for 3x3 with a depth multiplier of 1."""
        outputs = self.channels * self.dealer.deal(kind, "depth multiplier", _DEPTH_MULTIPLIERS)
        self.add_layer(kind, kind, self.image, self.window(kind, _WINDOWS, _STRIDES), outputs)
        self.add_layer(kind, "3x3", self.image, self.window("3x3", [((3, 3), (1, 1))], _USUAL_STRIDES), self.channels)

    def add_fully_connected(self, kind: str) -> None:
        """One layer takes each pixel as a row, and the other takes all as one row."""
        self.add_layer(kind, "rows", self.row, Sliding())
        self.add_layer(kind, "one row", self.row, Sliding((1, INPUT_SHAPE[2])))

    def output(self, shape: Shape, scale: float, zero_point: int) -> TensorSpec:
        return TensorSpec(shape, "int8", scale, zero_point, name=self.next_name())

    def add_pool(self, kind: str) -> None:
        x, window = self.other.tensor, self.window(kind, _POOL_WINDOWS, _STRIDES)
        moves = Window.parse(window.stride, 1, window.padding, "zeros")
        size = (moves.extent(axis, self.size[axis], window.kernel[axis]).output for axis in (0, 1))
        y = self.output((1, *size, self.channels), x.scale, x.zero_point)
        self.operators.append(specs.pool(kind, x, y, window, self.activation))

    def add_elementwise(self, kind: str) -> None:
        feeds = [self.image, self.other][:: self.dealer.deal(kind, "order", (1, -1))]
        a, b = ((values.astype(float) - tensor.zero_point) * tensor.scale for tensor, values in feeds)
        levels = covering(a + b if kind == specs.ADD else a * b, self.is_exact)
        y = self.output(a.shape, levels.scale, levels.zero_point)
        self.operators.append(specs.elementwise(kind, [each.tensor for each in feeds], y, self.activation))

    def add_softmax(self, kind: str) -> None:
        x = self.image.tensor
        y = self.output(x.shape, 1 / 256, LOWEST)
        self.operators.append(specs.softmax(x, y, self.dealer.deal(kind, "beta", _BETAS)))


MAKERS: dict[str, Callable[[Group, str], None]] = {
    specs.CONVOLUTION: Group.add_convolutions,
    specs.DEPTHWISE: Group.add_depthwise,
    specs.FULLY_CONNECTED: Group.add_fully_connected,
    specs.AVERAGE_POOL: Group.add_pool,
    specs.MAX_POOL: Group.add_pool,
    specs.ADD: Group.add_elementwise,
    specs.MUL: Group.add_elementwise,
    specs.SOFTMAX: Group.add_softmax,
}
