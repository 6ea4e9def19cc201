"""What a runtime's name stands for."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from .._base.file_format import Format
from .._base.values import Array

OPS = ("fc", "conv", "depthwise")

Formula = Callable[[Array, Array, Array], Array]


class Family(Enum):
    """A set of kernels. An operator has an arithmetic for each family, and a runtime lists the families it has."""

    ANY = auto()  # every runtime has these: the layers, whose stage follows from the runtime's row
    MICRO = auto()
    CMSIS_NN_SINGLE = auto()
    LITERT_REF = auto()
    # LiteRT's default interpreter. A kernel whose bytes depend on the CPU is in the families that name one.
    XNNPACK = auto()
    XNNPACK_X86 = auto()
    XNNPACK_ARM64 = auto()
    BUILTIN = auto()
    BUILTIN_X86 = auto()
    BUILTIN_ARM64 = auto()
    # ONNX Runtime's CPU provider, divided in the same way.
    ORT = auto()
    ORT_X86 = auto()
    ORT_ARM64 = auto()


MICRO, CMSIS_NN_SINGLE, LITERT_REF = Family.MICRO, Family.CMSIS_NN_SINGLE, Family.LITERT_REF
XNNPACK, XNNPACK_X86, XNNPACK_ARM64 = Family.XNNPACK, Family.XNNPACK_X86, Family.XNNPACK_ARM64
BUILTIN, BUILTIN_X86, BUILTIN_ARM64 = Family.BUILTIN, Family.BUILTIN_X86, Family.BUILTIN_ARM64
ORT, ORT_X86, ORT_ARM64 = Family.ORT, Family.ORT_X86, Family.ORT_ARM64

# What `show` calls a family, in a runtime that mixes the kernels of two libraries.
LIBRARIES = dict.fromkeys([XNNPACK, XNNPACK_X86, XNNPACK_ARM64], "XNNPACK")
LIBRARIES |= dict.fromkeys([BUILTIN, BUILTIN_X86, BUILTIN_ARM64], "built-in")


class Quirk(Enum):
    """Something that only some runtimes or versions do, within one family of kernels."""

    MUL_SCALE_IN_FLOAT32 = auto()
    ALLOWS_INT16_ZERO_POINTS = auto()  # in some operators between layers
    TRUSTS_DEPTH_MULTIPLIER = auto()  # the others work it out from the shapes
    MISREADS_INT32_DEPTHWISE_BIAS = auto()  # in a 16x8 layer
    MISREADS_INT4_DEPTHWISE_WEIGHTS = auto()  # in a 16x8 layer
    SOME_BUILDS_SUM_16X8_IN_INT32 = auto()  # if there is no bias
    SOME_BUILDS_IGNORE_HALF_PIXELS = auto()
    RESETS_VARIABLES = auto()  # one that the file does not initialize starts at its zero point
    ONLY_XNNPACK_LAYERS = auto()  # and those of its fallback, if it has one
    SMALL_DEPTHWISE_ROUNDS_ONCE = auto()
    FUSES_MULTIPLY_ADD = auto()  # its compiler rounds a * b + c once


class Interpreter(Enum):
    """What `qstage check` runs. LiteRT's values are the names of its OpResolverType."""

    MICRO = "tflite-micro"
    LITERT_REFERENCE = "BUILTIN_REF"
    LITERT_BUILTIN = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    LITERT_DEFAULT = "AUTO"
    ONNX_RUNTIME = "onnxruntime"


class Cpu(Enum):
    """The kinds of CPU on which a runtime may give different bytes."""

    X86_64 = auto()
    ARM64 = auto()  # any core but the next two
    CORTEX_A53 = auto()  # or Cortex-A55


class Arithmetic(NamedTuple):
    """What a runtime computes in one kind of layer."""

    rounding: str
    combine: Formula


class Special(NamedTuple):
    """Layers with all the traits in `when` have another rule, or combine their scales in another way.

    A layer's traits are its op, its dtype, its acc_dtype, and "per-tensor" or "per-channel" for its weight scale.
    """

    when: str
    rounding: str | None = None
    combine: Formula | None = None


class Runtime(NamedTuple):
    rounding: str
    combine: Formula
    quantize_bound: Formula
    dtypes: str  # what it can produce from int32 accumulators
    description: str
    specials: tuple[Special, ...] = ()  # a later one overrides an earlier one
    has_int64: bool = False
    add_real_bias: Callable[[Array, Array], dict[str, Any]] | None = None
    families: tuple[Family, ...] = ()  # for the operators between layers, in the order in which it tries them
    only: Mapping[str, str] | None = None  # if set, the operations and types that were recorded from it
    quirks: frozenset[Quirk] = frozenset()
    interpreter: Interpreter | None = None
    fallback: str | None = None  # the name whose stage it has in the layers that it leaves to reference kernels
    format: Format = Format.TFLITE  # of the files that its families were run on

    def families_for(self, file_format: Format) -> tuple[Family, ...]:
        """Its families in a file of this format. In a file that it cannot read itself, it has only the layers."""
        return self.families if file_format is self.format else ()

    def outputs(self, acc_dtype: str = "int32") -> list[str]:
        """The dtypes that it can produce from such accumulators."""
        if acc_dtype == "int64":
            return ["int16"] if self.has_int64 else []
        return self.dtypes.split()

    def ops_to_try(self) -> tuple[str, ...]:
        """Operators that show all of its arithmetic: any one does, unless a special case names one."""
        named = {trait for special in self.specials for trait in special.when.split()}
        return OPS if named.intersection(OPS) else OPS[:1]

    # The live checks in tests/peers ask this too. Two names with equal answers differ at most in bounds and bias.
    def arithmetic(self, op: str, dtype: str, acc_dtype: str = "int32", per_channel: bool = False) -> Arithmetic:
        traits = {op, dtype, acc_dtype, "per-channel" if per_channel else "per-tensor"}
        rounding, combine = self.rounding, self.combine
        for special in self.specials:
            if traits.issuperset(special.when.split()):
                rounding = special.rounding or rounding
                combine = special.combine or combine
        return Arithmetic(rounding, combine)
