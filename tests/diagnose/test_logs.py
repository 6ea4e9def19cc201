"""From a text to blocks of values: what loggers, debuggers and hex dumps print gives the same result as a .bin."""

import json
import re
import shutil
import subprocess
from itertools import count, groupby

import numpy as np
import pytest
from dump_support import BROKEN, OTHER_X, RIGHT, Differ, X, decimal, log_of, rows, run_device

from qstage._vectors import blocks, log_lines

pytestmark = [pytest.mark.host, pytest.mark.usefixtures("without_estimates")]


@pytest.fixture
def diff(tmp_path, capsys):
    return Differ(tmp_path, capsys)


def check_reads(diff, make):
    """`make` gives a dump for some outputs. One wrong byte, and garbage in an early operator, must both show."""
    diff(make(RIGHT)).check_all_match()
    last = RIGHT[3].copy()
    last.flat[-1] ^= 1
    assert diff(make([*RIGHT[:3], last, *RIGHT[4:]])).column("mismatches") == [0, 0, 0, 1, 0, 0, 0, 0]
    assert diff(make(BROKEN)).wrong == [1]


LOGGERS = {
    "zephyr": lambda n: f"[00:00:{n // 9 % 60:02}.{n % 9:03},000] \x1b[0m<inf> nn: ",
    "esp-idf": lambda n: f"\x1b[0;32mI ({95 + n}) nn: ",
    "kernel": lambda n: f"[{n / 62.5:10.6f}] ",
    "rtt": lambda n: "00> ",
    "arduino": lambda n: f"14:03:{n // 9 % 60:02}.{n:03} -> ",
    "minicom": lambda n: f"[2026-03-01 14:03:{n // 9 % 60:02}] ",
    "time of day": lambda n: f"14:03:{n // 9 % 60:02} ",
    "logcat": lambda n: f"03-01 14:03:00.{n:03}  1234  1240 D Model   : ",
    "modelsim": lambda n: "# ",
    "ticks": lambda n: f"{9990 + n // 2} ",
    "python": lambda n: f"2026-03-01 14:03:00,{n:03} - nn - INFO - ",
}


@pytest.mark.parametrize("logger", LOGGERS)
def test_loggers(diff, logger):
    def make(outputs):
        lines = ["*** Booting Zephyr OS build v3.7.0 ***", "arena: 4096"]
        for number, line in enumerate(log_of(outputs).splitlines()):
            lines.append(line)
            if number % 7 == 6:
                lines.append(["wifi: rssi -60", "link is up", "request timed out", ""][number % 4])
        return "".join(f"{LOGGERS[logger](n)}{line} \x1b[0m\r\n" for n, line in enumerate([*lines, "done"]))

    check_reads(diff, make)


def hexadecimal(row, word="{:02x}", between=" "):
    return between.join(map(word.format, row.view(np.uint8)))


def characters(row):
    return "".join(chr(each) if 32 <= each < 127 else "." for each in row.view(np.uint8))


def lines_of(line, width=16):
    return lambda y: "".join(line(width * n, row) + "\n" for n, row in enumerate(rows(y, width)))


def words(row, order="<"):
    return " ".join(f"{each:08x}" for each in np.frombuffer(row.tobytes() + bytes(-row.size % 4), f"{order}u4"))


def gdb_print(y):
    runs = [(value, len(list(group))) for value, group in groupby(y.ravel())]
    return "$1 = {" + ", ".join(f"{v} <repeats {n} times>" if n > 1 else str(v) for v, n in runs) + "}\n"


def numpy_print(show):
    def form(y):
        with np.printoptions(threshold=10**6):
            return show(y) + "\n"

    return form


FORMS = {
    "one to a line": lambda y: decimal(y, width=1),
    "unsigned": lambda y: decimal(y.view(np.uint8)),
    "%02x": lines_of(lambda _, row: hexadecimal(row)),
    "%x of an int": lines_of(lambda _, row: " ".join(f"{each:x}" for each in row.astype("i4").view("u4"))),
    "string": lambda y: y.tobytes().hex() + "\n",
    "element": lines_of(lambda at, row: f"out[{at}] = {row[0]}", 1),
    "$display": lines_of(lambda at, row: f"{1000 + 10 * at:20} {at:11} {row[0]:4}", 1),
    "8'h": lines_of(lambda at, row: f"t={at * 5} data=8'h{hexadecimal(row)}", 1),
    "$writememh": lambda y: "// 0x00000100\n@100\n" + hexadecimal(y.ravel(), between="\n") + "\n",
    "out of order": lambda y: "".join(reversed([f"@{at + 64:x} {v:02x}\n" for at, v in enumerate(y.view("u1").flat)])),
    "gdb x": lines_of(
        lambda at, row: f"{0x2000 + at:#x} <arena{f'+{at}' if at else ''}>:\t" + "\t".join(map(str, row)), 8
    ),
    "gdb print": gdb_print,
    "lldb": lines_of(lambda at, row: f"{0x1000 + at:#010x}: {hexadecimal(row):47}  {characters(row)}"),
    "mdw": lines_of(lambda at, row: f"{0x20000000 + at:#x}: {words(row)} ", 32),
    "highest byte first": lines_of(lambda _, row: words(row, ">"), 4),
    "j-link": lines_of(lambda at, row: f"{0x20000000 + at:08X} = {hexadecimal(row).upper():47}  {characters(row)}"),
    "zephyr": lines_of(lambda _, row: f"    {hexadecimal(row[:8]):23}  {hexadecimal(row[8:]):23} |{characters(row)}"),
    "esp-idf": lines_of(lambda at, row: f"I (31) nn: {0x3FFB00 + at:#x}   {hexadecimal(row):47}  |{characters(row)}|"),
    "nrf": lines_of(lambda _, row: f"<info> app:  {hexadecimal(row).upper():23}|{characters(row)}", 8),
    "print_hex_dump": lines_of(lambda at, row: f"[ 9.5] npu: {at:08x}: {hexadecimal(row):47}  {characters(row)}"),
    "from address 0": lines_of(lambda at, row: f"{at:#x} <y+{at}>:\t" + "\t".join(map(str, row)), 8),
    "mbed": lines_of(lambda _, row: f"[DBG ][nn  ]: {hexadecimal(row, between=':')}"),
    "%p": lambda y: "'{" + hexadecimal(y.ravel(), "'h{:x}", ", ") + "}\n",
    "numpy str": numpy_print(str),
    "numpy repr": numpy_print(repr),
    "c": lambda y: (
        "const int8_t buffer[] = {" + lines_of(lambda n, r: hexadecimal(r, "{:#04x}", ", ") + f", // {n}")(y) + "};\n"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_in_a_log(diff, form):
    check_reads(diff, lambda outputs: log_of(outputs, form=FORMS[form]))


@pytest.mark.parametrize("ending", ["txt", "hex", "log", "dat", "tsv", "h", "c"])
def test_each_file_in_another_form(diff, ending):
    forms = list(FORMS.values())[len(ending) + ord(ending[0]) % 9 :]
    files = {
        f"{name}.{ending}": form(y) for name, y, form in zip(["input", *range(8)], [X, *RIGHT], forms, strict=False)
    }
    diff(files).check_all_match()


@pytest.mark.parametrize(
    "command",
    ["xxd", "xxd -a -g1", "xxd -e", "xxd -p", "xxd -i", "hexdump", "hexdump -C", "od", "od -td1", "od -Ax -tx1z"],
)
def test_real_hex_dumps(diff, command):
    if not shutil.which(command.split()[0]):
        pytest.skip("the tool is not installed")
    x = X.copy()
    x.flat[40:200], x.flat[256:320] = 0, ord("1")  # lines of *, and characters that look like numbers

    def printed(y):
        return subprocess.run(command.split(), input=y.tobytes(), capture_output=True, check=True).stdout.decode()

    outputs = run_device(x)
    diff(log_of(outputs, x, printed)).check_all_match()
    diff({f"{name}.txt": printed(y) for name, y in [("input", x), *enumerate(outputs)]}).check_all_match()


@pytest.mark.parametrize(
    "label",
    [
        "op {} output: ",
        "Layer {} (CONV_2D), 720 bytes\n",
        "op {}\nshape: 1 6 6 20\noutput:\n",
        "node[{}] = ",
        "# op {}\n",
    ],
)
def test_labels(diff, label):
    check_reads(diff, lambda outputs: log_of(outputs, label=label.format))


def test_a_label_on_every_line(diff):
    check_reads(diff, lambda ys: decimal(X, "input: ") + "".join(decimal(y, f"op {n} ") for n, y in enumerate(ys)))


def test_swapped_bytes_in_one_block_are_not_another_way_to_print(diff):
    swapped = RIGHT[2].ravel().view("u4").byteswap().view("i1")
    assert diff(log_of([*RIGHT[:2], swapped, *RIGHT[3:]], form=FORMS["mdw"])).wrong == [2]


def test_two_byte_orders_that_both_fit_nothing_are_refused(diff):
    result = diff("input:\n" + decimal(X) + "op 1 output:\n" + FORMS["mdw"](BROKEN[1]))
    assert result.status == 2
    assert re.search("lowest byte first.*, or as words of 4 bytes in the order", result.error)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda y: decimal(y.ravel()[:100]), "it has 100 values"),
        (lambda y: decimal(y.ravel()[:1]), "it has 1 values"),
        (lambda y: "", "no values follow"),
        (lambda y: decimal(y.repeat(3)[:736]), "it has 736 values"),
        (lambda y: gdb_print(y.ravel()[:200]).replace("}", "...}"), "other text"),
        (lambda y: FORMS["element"](y).replace("[9]", "[8]"), "overlap"),
        (lambda y: decimal(y.astype(int) + 100), "do not fit"),
    ],
)
def test_a_damaged_block_is_listed_and_does_not_pass(diff, damage, reason):
    result = diff(log_of(RIGHT[:2]) + "op 2 output:\n" + damage(RIGHT[2]))
    assert (result.status, result.column("mismatches")[:3]) == (2, [0, 0, None])
    assert reason in result.notes and "(op 2 output)" in result.report["unused"][0]


def test_more_values_after_a_whole_block_do_not_pass(diff):
    assert diff(log_of(RIGHT[:3]) + "5 6\n").status == 2


def test_several_inferences(diff):
    first, second = log_of(RIGHT), run_device(OTHER_X)
    diff(first + log_of(second, OTHER_X)).check_all_match()
    assert "on 2 sample(s)" in diff.text()
    assert diff(first + log_of(second, OTHER_X) + log_of(BROKEN)).wrong == [1]
    for partial in first + log_of(second[:3], OTHER_X), log_of(second, OTHER_X)[6000:] + first:
        result = diff(partial)
        assert (result.status, set(result.column("mismatches"))) == (2, {0})


@pytest.mark.parametrize(
    ("text", "flag"), [(":0400000001020304F2\n:00000001FF\n", "ihex"), ("S00600004844521B\n", "srec")]
)
def test_records_are_refused_with_the_command(diff, text, flag):
    assert f"objcopy -I {flag} -O binary 0.hex 0.bin" in diff({"input.bin": X, "0.hex": text}).error
    assert diff({"input.bin": X, "0.bin": RIGHT[0], "firmware.hex": text}).report["unused"] == ["firmware.hex"]


def test_limits(diff, monkeypatch):
    assert "repeats stand for more" in diff("$1 = {{0 <repeats 99999 times>} <repeats 99999 times>}").error
    assert "repeats stand for more" in diff("00000000 01 02\n*\nffffffff00 03 04\n").error
    assert "UTF-16" in diff(log_of(RIGHT).encode("utf-16")).error
    monkeypatch.setattr(blocks, "MOST_BLOCKS", 5)
    assert "more than 5 blocks" in diff(log_of(RIGHT)).error
    monkeypatch.setattr(blocks, "MOST_TEXT_BYTES", 100)
    assert "the limit for a log is 100" in diff(log_of(RIGHT)).error


def test_a_log_of_many_chunks(diff, monkeypatch):
    monkeypatch.setattr(log_lines, "_CHUNK", re.compile(r"(?s).{1,300}[^\n]*\n?"))
    ticks = count()
    check_reads(diff, lambda outputs: re.sub(r"(?m)^(?=.)", lambda _: f"I ({next(ticks)}) nn: ", log_of(outputs)))


@pytest.mark.parametrize("show", [json.dumps, str])
def test_all_tensors_on_one_line(diff, show):
    def make(outputs):
        return show({"input": X.tolist()} | {f"op{index}": y.ravel().tolist() for index, y in enumerate(outputs)})

    check_reads(diff, make)


def test_frequent_messages_that_end_in_a_number_are_no_tensors(diff):
    lines = log_of(RIGHT, form=lambda y: decimal(y, "nn: ", width=4)).splitlines()
    diff("".join(f"{line}\nwifi: rssi -60\n" for line in lines)).check_all_match()


@pytest.mark.parametrize("between", ["\n\n", "\nlink is up\n"])
def test_a_lost_line_among_values_that_stand_apart(diff, between):
    def log(last):
        return log_of(RIGHT[:3]) + between.join(["op 3 output:", *map(str, last), ""])

    assert diff(log(RIGHT[3].ravel())).status == 0
    assert diff(log(RIGHT[3].ravel()[1:])).status == 2


@pytest.mark.parametrize("form", ["one to a line", "unsigned", "%02x"])
def test_a_log_that_is_cut_inside_its_last_number_accuses_nobody(diff, form):
    last = next(index for index, y in enumerate(RIGHT) if abs(int(y.flat[-1])) > 15)
    log = log_of(RIGHT[: last + 1], form=FORMS[form]).rstrip()
    assert diff(log).status == 0
    cut = diff(log[:-1])
    assert cut.status == 2
    assert "may be cut inside that number" in cut.error
    assert diff(log[:-1] + "\n").wrong == [last]


def test_a_spreadsheets_negative_numbers(diff):
    def cells(y):
        return "row," + ",".join(f"({-each})" if each < 0 else str(each) for each in y.ravel().tolist()) + "\n"

    diff(log_of(RIGHT, form=cells)).check_all_match()
