"""What a model may ask for. A file can share one vector among many tables, so its size alone bounds nothing."""

from .._base.errors import ValidationError

FILE_BYTES = 2**31
OPERATORS, TENSORS, RANK = 4096, 16384, 8
OPERANDS = 256  # of one operator, or of the graph
NAME_BYTES = 1024  # a longer name is cut
TENSOR_BYTES = 2**28  # of one that is no constant
WINDOW_CELLS = 2**23  # the sum of that many bytes fits int32
RESIZED_SIDE = 2**14
PLANNED_BYTES = 2**30  # of all tensors that are alive at once, with the inputs and outputs
COST = 2**34  # of one run, in the units of _base/threads.py: about 2^39 multiply-adds
CHANNELS = 2**22  # of all layers together
INT16_TABLES = 512  # different ones; each takes up to 256 KB, and some milliseconds to fill
SPARE_WEIGHT_BYTES = 2**27  # packing pads weights, and copies shared ones: they may take this beyond 4 times the file


def most_copied_bytes(file_bytes: int) -> int:
    return 4 * file_bytes + SPARE_WEIGHT_BYTES


def check(name: str, amount: int, most: int) -> None:
    if amount > most:
        raise ValidationError(f"{name} is {amount:,}; the limit is {most:,}")
