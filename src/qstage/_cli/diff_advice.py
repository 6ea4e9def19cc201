"""Says what to look at in a kernel, for each cause that `qstage diff` names."""

LOOK_AT = {
    "rounding": "The kernel may be right for another runtime. Check which runtime its rounding must match.",
    "per-tensor": "Check that the multiplier and the shift are indexed by the output channel.",
    "bias": "Check that the accumulator starts at its channel's bias, and how the bias array is copied or folded.",
    "zero-point": "Check the sign of each offset. The input's zero point is subtracted, and the output's is added.",
    "activation": "Check that the kernel clamps to the fused activation's range, and not only to the type's.",
    "wrap": "Check that the value is clamped in a wide type before it is narrowed.",
    "truncation": "Check that each division and right shift first adds half of its divisor, with the right sign.",
    "padding": "Check the value that cells outside the image get, and which side gets the extra row or column.",
    "layout": "The values are right. Check the order in which the device stores them, or reorder the dump.",
    "multiplier-bits": "Check the width of the multiplier's register, and of the table that it is loaded from.",
    "tail": "Check the loop that handles the channels which are left over after the last whole vector.",
    "geometry": "Check how the kernel computes an input address from the stride, the dilation and the padding.",
    "weights": "Check the order in which the weights are packed, the bounds of the inner loop, and their checksum.",
    "parameters": "Check which scales, multipliers, shifts and biases the kernel gets, and how it indexes them.",
    "accumulator": "Check the width and the starting value of the accumulator, and of any partial sum.",
    "memory": "The arithmetic may be right. Look at how the output is stored, transferred and dumped.",
    "upstream": "This operator's kernel may be right. Dump the operators before it, and run qstage diff again.",
    "unknown": "Dump more samples, and the accumulators if you can. --plot shows patterns in the errors.",
}
