"""The output stage of a quantized matrix product: int32 accumulators to uint8, int8 or int16."""

from . import acl, reference
from ._backends import backends
from ._conv import Conv2d, conv2d
from ._errors import ValidationError
from ._identify import Match, identify
from ._linear import Linear, matmul
from ._multipliers import quantize_multiplier
from ._plan import Plan, configure, requantize, run
from ._runtimes import RUNTIMES, from_scales
from ._stages import FixedPointScale, FloatScale, IntegerScale
from ._validate import Status, TensorInfo, validate
from ._version import __version__ as __version__

__all__ = [
    "RUNTIMES",
    "Conv2d",
    "FixedPointScale",
    "FloatScale",
    "IntegerScale",
    "Linear",
    "Match",
    "Plan",
    "Status",
    "TensorInfo",
    "ValidationError",
    "acl",
    "backends",
    "configure",
    "conv2d",
    "from_scales",
    "identify",
    "matmul",
    "quantize_multiplier",
    "reference",
    "requantize",
    "run",
    "validate",
]
