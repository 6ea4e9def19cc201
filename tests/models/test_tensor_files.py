"""Tensor files as people and devices write them: the right values, or a message with the cause."""

import re

import numpy as np
import pytest
from support import draw, same

from qstage import ValidationError
from qstage._models.graph import Tensor
from qstage._models.tensor_files import read_tensor

VALUES = [[5, -3, 127, -128]]


@pytest.fixture
def read(tmp_path):
    def read(name, content, dtype="int8", shape=(1, 4), samples=None):
        path = tmp_path / name
        if isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        array = read_tensor(path, Tensor("x", shape, dtype, 0, np.float32([0.5]), np.int64([7])), samples)
        assert array.dtype == dtype
        return array

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.npy", np.int8(VALUES)),
        ("x.npy", np.array(VALUES[0], ">i8")),
        ("x.BIN", b"\x05\xfd\x7f\x80"),
        ("x.csv", "\ufeff5,-3,127,-128,\r\n\r\n,,,\r\n"),
        ("x.csv", 'sep=;\rLayer 3 output\ra;b;c;d\r"5";"\u22123";+127;-128'),
        ("x.csv", b"Gr\xf6\xdfe\n5\n-3\n127\n-128"),
        ("x.txt", "# 4 values\n5.000000000000000000e+00 -3.0\t1.27e+02 -128 # the last"),
        ("x.txt", "[[   5 -003]\n [ 127 -128]]"),
        ("x.txt", "5 253 127 128"),
        ("x.txt", "const int8_t x[4] = { /* 1 */ 0x05, 0XFD,\n 127, 0xffffff80 }; // 2"),
        ("x.memh", "// 0x00000000\n05\nFD\n@2 7f\n@0003\n8_0\n"),
        ("x.hex", "Output of layer 3\n@0\n5 0xfd 7f 80"),
    ],
)
def test_forms(name, content, read):
    same(read(name, content, samples=1), VALUES)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.json", "[1, 2, 3, 4]", "must end in one of .npy"),
        ("x.npy", np.float32(VALUES), "scale 0.5 and zero point 7"),
        ("x.npy", np.uint8([1, 2, 3, 200]), "200"),
        ("x.npy", np.array([1, 2, 3, None]), "no .npy file"),
        ("x.npy", np.zeros((4, 2), np.int8), "shape (4, 2)"),
        ("x.npy", "", "no .npy file"),
        ("x.bin", b"\x93NUMPY\1\0", "must end in .npy"),
        ("x.bin", b"12345", "it has 5 values; for int8 (1, 4) it must have 4"),
        ("x.txt", "", "it has 0 values"),
        ("x.txt", "1 2 3 4".encode("utf-16"), "UTF-16"),
        ("x.txt", "7\n2.5\n3\n4", "line 2: '2.5' is a real value; it must be int8, with scale 0.5 and zero point 7"),
        ("x.txt", "7 2 3\n\n256", "line 3: '256' does not fit"),
        ("x.txt", "-1 2 3 200", "'200' does not fit"),
        ("x.txt", "9 8\n... 3 4", "line 2: '...' is no number"),
        ("x.txt", "first: 9 8 7 6\n5 4 3 2", "line 1: it holds both words and numbers"),
        ("x.csv", "NA,8,7,6\n5,4,3,2", "line 1: it holds both words and numbers"),
        ("x.csv", "0,1,2,3\n5,4,3,2", "line 1: it may be a title line"),
        ("x.csv", ",value\n0,9\n1,4\n2,7\n3,5", "line 2: the first column may be an index"),
        ("x.csv", ",0,1,2,3\n0,5,4,3,2\n1,9,8,7,6", "line 1: the first column may be an index"),
        ("x.csv", "5,5;4,25;3,0;2,0", "line 1: its commas may be decimal commas"),
        ("x.csv", "5,0\n4,0\n3,0\n2,0", "decimal commas"),
        ("x.csv", "0,5;-3,25\n1.270,5;12", "line 1: its commas may be decimal commas"),
        ("x.csv", "9,8,7,6\n5,(4),3,2", "line 2: '(4)' is no number"),
        ("x.csv", "9,8,7,6\n#DIV/0!,4,3,2", "line 2: '#DIV/0!' is no number"),
        ("x.csv", "9,,7,6\n" * 4, "line 2: a sample of 4 values ends within it"),
        ("x.memh", "xx\n01\n02\n03\n04", "line 1: 'xx' has x or z digits"),
        ("x.memh", "01\n0z\n02\n03", "line 2: '0z' has x or z digits"),
        ("x.memh", "01\n0x\n02\n03", "line 2: '0x' has x or z digits"),
        ("x.memh", "01 02\n@3 03 04", "line 2: the address @3 skips"),
        ("x.memh", "01 02\n@1 03 04", "line 2: the address @1 overlaps"),
        ("x.memh", "@0 01 02 03\n1234", "line 2: '1234' does not fit"),
    ],
)
def test_refusals(name, content, cause, read):
    with pytest.raises(ValidationError, match=f"{name}: .*{re.escape(cause)}"):
        read(name, content)


def test_batches(read):
    same(read("x.csv", "9,8,7,6\n5,4,3,2"), [[9, 8, 7, 6], [5, 4, 3, 2]])
    same(read("x.csv", "[0,1,2,3\n4,5,6,7]"), np.arange(8).reshape(2, 4))
    for keywords in {"samples": 1}, {"shape": (2, 2)}:
        with pytest.raises(ValidationError, match=r"it has 8 values.* must have 4$"):
            read("x.bin", bytes(8), **keywords)


def test_other_types(read):
    same(read("x.mem", "ffff 8000 00ff 7fff", "int16"), [[-1, -32768, 255, 32767]])
    same(read("x.raw", b"\1\0\0\1\xff\xff\0\x80", "int16"), [[1, 256, -1, -32768]])
    same(read("x.mem", "3f800000 c0200000", "float32", (2,)), [1, -2.5])
    same(read("x.csv", "0.25,-1e3", "float32", (2,)), [0.25, -1000])
    with pytest.raises(ValidationError, match="thousands"):
        read("x.csv", "1,234\n17\n12,500\n5", "int16")


def test_a_text_of_many_chunks(read, rng):
    values = draw(rng, (1, 100_000), "int16")
    same(read("x.csv", ",".join(map(str, values[0].tolist())), "int16", values.shape), values)
