"""Plants faults in the kernels of examples/model_bench.c, and finds which of them a model exposes.

As a program, it prints that for the suite and for the models that it is given, as docs/suite.md describes.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from bench_support import EXAMPLES, Bench

from qstage._suite.suite import make_suite

# Each fault is a piece of the bench with one expression in «», and what takes that expression's place.
_TAIL_STAGE = "out[c] = requantized(op, acc, op->multiplier[c], op->right_shift[c])"
_TAP_ROW = "int32_t row = at.row * op->stride_height + i * op->dilation_height - op->padding_top;"
_TAP_COLUMN = "int32_t column = at.column * op->stride_width + j * op->dilation_width - op->padding_left;"


def _at(line, expression):
    assert line.count(expression) == 1
    return line.replace(expression, f"«{expression}»")


FAULTS = {
    "left-over": {
        "left-over channels are not written": ("for (; «c < op->channels»; c++) {", "0"),
        "left-over channels have no bias": ("acc = «bias[c]» + sum_of", "0"),
        "left-over channels take the first multiplier": (_at(_TAIL_STAGE, "op->multiplier[c]"), "op->multiplier[0]"),
        "left-over channels count their shifts from 0": (
            _at(_TAIL_STAGE, "op->right_shift[c]"),
            "op->right_shift[c % CHANNEL_BLOCK]",
        ),
        "the left-over depth is dropped": ("for (; «k < depth»; k++)", "0"),
        "the left-over depth is dropped after a block": (
            "for (; «k < depth»; k++)",
            "k < depth && depth < DEPTH_BLOCK",
        ),
        "the left-over depth has no zero point": ("(x[k] - «zero_point»)", "0"),
        "ADD drops what is left over from fours": (
            "«i < op->outputs[0].size»; i++) {\n        int32_t a =",
            "i < op->outputs[0].size / 4 * 4",
        ),
        "SOFTMAX's sum drops what is left over from pairs": (
            "«i < op->depth»; i++) sum +=",
            "i < (op->depth > 1 ? op->depth / 2 * 2 : 1)",
        ),
    },
    "border": {
        "the right border reads the next row": (
            "if (column < 0 || «column >= in.width»)",
            "column >= in.width && (row + 1 == in.height || column >= 2 * in.width)",
        ),
        "a convolution takes the last row for padding": (
            "cell_at(op, x, at.image, «row», column)",
            "row == op->inputs[0].shape[1] - 1 ? -1 : row",
        ),
        "the left padding is taken from the top": (_at(_TAP_COLUMN, "op->padding_left"), "op->padding_top"),
        "the padding is half of the kernel": (
            _at(_TAP_ROW, "op->padding_top"),
            "op->padding_top ? op->kernel_height / 2 * op->dilation_height : 0",
        ),
        "an average counts the padding": (
            "/ 2) / «cells»;",
            "op->kernel_height * op->kernel_width",
        ),
        "a maximum starts at 0": ("largest = «INT8_MIN»;\n        for (int32_t i = 0; i < op->kernel_height", "0"),
    },
    "stride": {
        "the vertical stride serves for both": (_at(_TAP_COLUMN, "op->stride_width"), "op->stride_height"),
        "a stride above 1 is taken as 2": (_at(_TAP_ROW, "op->stride_height"), "op->stride_height > 1 ? 2 : 1"),
        "the dilation is ignored": (_at(_TAP_COLUMN, "op->dilation_width"), "1"),
        "a wide depthwise kernel is taken as square": (
            "weight[(i * «op->kernel_width» + j) * op->channels",
            "op->kernel_height < op->kernel_width ? op->kernel_height : op->kernel_width",
        ),
        "the depth multiplier is interleaved": ("«channel / op->depth_multiplier»", "channel % op->inputs[0].shape[3]"),
        "a pool ignores its horizontal stride": ("int32_t left = at.column * «op->stride_width»", "1"),
    },
    "rounding": {
        "the stage rounds once": ("if («rule == MODEL_SINGLE»)", "1"),
        "the shift rounds ties up": ("return «rule == MODEL_DOUBLE» ?", "0"),
        "the high half is truncated": ("«up((int64_t)a * b, 31)»", "(int64_t)a * b >> 31"),
        "a shift to the left is ignored": ("left = «right_shift < 0 ? -right_shift : 0»", "0"),
        "an average rounds ties up": ("«total - cells / 2»", "total - (cells - 1) / 2"),
        "a positive average is truncated": ("«total + cells / 2»", "total"),
    },
}
NAMED = {name: fault for group in FAULTS.values() for name, fault in group.items()}
_MAIN = """
#include <stdio.h>
#include <stdlib.h>
void bench_put_char(char character) { putchar(character); }
int main(int argc, char **argv) { fault = atoi(argv[1]); return model_bench(); }
"""


def source_with_faults():
    """The bench, with every fault behind a test of the number that the program is given. -1 is no fault."""
    source, choices = (EXAMPLES / "model_bench.c").read_text("utf-8"), {}
    for number, (piece, wrong) in enumerate(NAMED.values()):
        plain = piece.replace("«", "").replace("»", "")
        assert source.count(plain) == 1, piece
        span = source.index(plain) + piece.index("«"), source.index(plain) + piece.index("»") - 1
        choices[span] = choices.get(span, "") + f"fault == {number} ? ({wrong}) : "
    for (start, end), choice in sorted(choices.items(), reverse=True):
        source = f"{source[:start]}({choice}({source[start:end]})){source[end:]}"
    return f"#define BENCH_NO_MAIN\nstatic int fault;\n{source}{_MAIN}"


def compiled_bench(content, folder):
    export = Bench(folder, content).export
    (folder / "bench.c").write_text(source_with_faults(), "utf-8")
    subprocess.check_call(["cc", "-std=c99", "-O1", "-I", export, "bench.c", "-o", "bench"], cwd=folder)
    return folder / "bench"


def exposed_by(bench):
    """Name the faults with which the bench finishes, and finds a wrong CRC."""

    def status(number):
        return subprocess.run([bench, str(number)], stdout=subprocess.DEVNULL).returncode

    assert status(-1) == 0
    statuses = {name: status(number) for number, name in enumerate(NAMED)}
    assert set(statuses.values()) <= {0, 1}, statuses
    return {name for name in NAMED if statuses[name]}


if __name__ == "__main__":
    contents = {"suite": make_suite().content} | {Path(path).stem: Path(path).read_bytes() for path in sys.argv[1:]}
    exposed = {}
    for model, content in contents.items():
        with TemporaryDirectory() as folder:
            exposed[model] = exposed_by(compiled_bench(content, Path(folder)))
    for group, faults in FAULTS.items():
        for name in faults:
            print(f"{group}: {name}: {', '.join(model for model in exposed if name in exposed[model]) or 'none'}")
