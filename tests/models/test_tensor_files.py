"""Tensor files as people and devices write them: the right values, or a message with the cause."""

import re

import numpy as np
import pytest
from support import draw, same

from qstage import ValidationError
from qstage._graph.tensor import Tensor
from qstage._vectors.tensor_files import read_tensor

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
        ("x.npy", np.array([1, 2, 3, None]), "not a .npy file"),
        ("x.npy", np.zeros((4, 2), np.int8), "shape (4, 2)"),
        ("x.npy", "", "not a .npy file"),
        ("x.bin", b"\x93NUMPY\1\0", "must end in .npy"),
        ("x.bin", b"12345", "it has 5 values; for int8 (1, 4) it must have 4"),
        ("x.txt", "", "it has 0 values"),
        ("x.txt", "1 2 3 4".encode("utf-16"), "UTF-16"),
        ("x.txt", "7\n2.5\n3\n4", "line 2: '2.5' is a real value; it must be int8, with scale 0.5 and zero point 7"),
        ("x.txt", "7 2 3\n\n256", "line 3: '256' does not fit"),
        ("x.txt", "-1 2 3 200", "'200' does not fit"),
        ("x.txt", "9 8\n... 3 4", "line 2: '...' is not a number"),
        ("x.txt", "first: 9 8 7 6\n5 4 3 2", "line 1: it holds both words and numbers"),
        ("x.csv", "NA,8,7,6\n5,4,3,2", "line 1: it holds both words and numbers"),
        ("x.csv", "0,1,2,3\n5,4,3,2", "line 1: it may be a title line"),
        ("x.csv", ",value\n0,9\n1,4\n2,7\n3,5", "line 2: the first column may be an index"),
        ("x.csv", ",0,1,2,3\n0,5,4,3,2\n1,9,8,7,6", "line 1: the first column may be an index"),
        ("x.csv", "5,5;4,25;3,0;2,0", "line 1: its commas may be decimal commas"),
        ("x.csv", "5,0\n4,0\n3,0\n2,0", "decimal commas"),
        ("x.csv", "0,5;-3,25\n1.270,5;12", "line 1: its commas may be decimal commas"),
        ("x.csv", "9,8,7,6\n5,(4),3,2", "line 2: '(4)' is not a number"),
        ("x.csv", "9,8,7,6\n#DIV/0!,4,3,2", "line 2: '#DIV/0!' is not a number"),
        ("x.csv", "9,,7,6\n" * 4, "line 2: a sample of 4 values ends inside this line"),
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


# ---- Files that fit as a batch, but may be something else ----

FRAME = (1, 49, 10)


def one_frame(rng, dtype="int8"):
    return draw(rng, FRAME, dtype)


def lines(*columns, form="{},{}"):
    return "\n".join(form.format(*row) for row in zip(*map(np.ravel, columns), strict=True))


@pytest.mark.parametrize(
    ("dtype", "stored", "samples"),
    [
        ("int8", "i2", 2),
        ("int8", "i4", 4),
        ("uint8", "i8", 8),
        ("int16", "i4", 2),
        ("int8", "f4", 4),
        ("int8", "f2", 2),
    ],
)
def test_a_sample_of_a_wider_type_is_refused_with_both_readings(read, rng, dtype, stored, samples):
    content = one_frame(rng, dtype).astype(stored).tobytes()
    both = f"as {samples} samples of {dtype}, or as 1 sample.s. of {np.dtype(stored)}; pass --samples {samples}"
    with pytest.raises(ValidationError, match=both):
        read("x.bin", content, dtype, FRAME)
    assert read("x.bin", content, dtype, FRAME, samples).tobytes() == content


@pytest.mark.parametrize(("dtype", "stored"), [("int8", "f4"), ("int8", "f8"), ("int16", "f4"), ("float32", "f8")])
@pytest.mark.parametrize("frames", [1, 3])
def test_real_values_of_a_wider_type_are_refused(read, rng, dtype, stored, frames):
    with pytest.raises(ValidationError, match=f"or as {frames} sample.s. of {np.dtype(stored)}"):
        read("x.bin", rng.normal(0, 9, (frames, 490)).astype(stored).tobytes(), dtype, FRAME)


@pytest.mark.parametrize("amplitude", [20, 30000])
@pytest.mark.parametrize(
    ("name", "form", "byte"), [("x.txt", "{}", "u1"), ("x.txt", "{}", "i1"), ("x.hex", "{:02x}", "u1")]
)
def test_the_bytes_of_an_int16_sample_are_refused(read, rng, name, form, byte, amplitude):
    frame = rng.integers(-amplitude, amplitude, FRAME, np.int16)
    with pytest.raises(ValidationError, match="as 2 samples of int16, or as 1 sample.s. of int16 written byte by byte"):
        read(name, lines(frame.view(byte), form=form), "int16", FRAME)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "float32"])
@pytest.mark.parametrize("samples", [2, 4, 8])
def test_real_batches_are_read(read, rng, dtype, samples):
    shape = samples, *FRAME[1:]
    loud = rng.normal(0, 40, shape) if dtype == "float32" else draw(rng, shape, dtype)
    silent = [np.full(shape, level) for level in (0, 7, 60, 255 if dtype == "uint8" else -1)]
    steps = np.broadcast_to(np.arange(60, 60 + samples).reshape(-1, 1, 1), shape)
    faint = [rng.integers(low, low + 4, shape) for low in (0, 60)]
    partly_silent = np.concatenate([silent[0][1:], loud[:1]])
    for batch in (each.astype(dtype) for each in (loud, *silent, steps, *faint, partly_silent)):
        same(read("x.bin", batch.tobytes(), dtype, FRAME), batch)
        same(read("x.csv", "\n".join(",".join(map(str, row.ravel())) for row in batch), dtype, FRAME), batch)
        same(read("x.txt", lines(batch, form="{}"), dtype, FRAME), batch)


@pytest.mark.parametrize(
    ("name", "form", "first", "cause"),
    [
        ("x.csv", "{},{}", 100 + 3 * np.arange(490), "an address or a cycle count in column 1 of 2"),
        ("x.csv", "{1} {0}", 100 + np.arange(490) // 2, "an address or a cycle count in column 2 of 2"),
        ("x.hex", "{:04x} {:04x}", 0x1000 + 2 * np.arange(490), "an address or a cycle count in column 1 of 2"),
        ("x.csv", "{},{}", np.arange(490) * 77 % 1000, "2 columns of one sample each"),
    ],
)
def test_columns_that_may_be_no_batch_are_refused(read, rng, name, form, first, cause):
    text = lines(first, rng.integers(0, 30000, 490), form=form)
    with pytest.raises(ValidationError, match=f"as 2 samples, line by line .pass --samples 2.*{cause}"):
        read(name, text, "int16", FRAME)
    assert read(name, text, "int16", FRAME, 2).shape == (2, 49, 10)


@pytest.mark.parametrize("word", ["-77", "+12"])
def test_a_hexadecimal_word_has_no_sign(read, word):
    with pytest.raises(ValidationError, match=f"line 1: '{re.escape(word)}' has a sign"):
        read("x.mem", f"{word}\n01\n02\n03")


@pytest.mark.parametrize(
    ("name", "content", "dtype", "shape", "cause"),
    [
        ("x.npy", np.ones((1, 3, 3, 3), "i1"), "int8", (1, 3, 3, 1), "it has shape"),
        ("x.bin", "1 2 3 4 5 6 7 8\n", "int8", (1, 8), "it is text"),
        ("x.bin", np.arange(-90, 90, 9).astype(">i2").tobytes(), "int8", (1, 20), "or as 1 sample"),
        ("x.bin", np.arange(8, dtype="<i4").tobytes(), "float32", (1, 8), "probably integers"),
    ],
    ids=["RGB for grey", "text", "big-endian", "int32"],
)
def test_another_kind_of_content_is_refused(read, name, content, dtype, shape, cause):
    with pytest.raises(ValidationError, match=cause):
        read(name, content, dtype, shape)
