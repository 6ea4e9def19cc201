"""Instruction counts and modelled cycles for marked regions of an aarch64 program.

The program marks a region with two failing system calls, which qemu logs in order with the executed blocks.
The executed stream goes to llvm-mca as straight-line code, so the model sees no cache or TLB miss, no
misalignment, no store-to-load dependency, no branch misprediction and no fetch limit. Calls cost one branch.
"""

import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

CORES = {"A53": "cortex-a53", "A55": "cortex-a55", "A72": "cortex-a72", "N1": "neoverse-n1", "V2": "neoverse-v2"}
LLVM = os.environ.get("ARMCOST_LLVM_SUFFIX", "-19")
FEATURES = "-mattr=+v8.6a,+dotprod,+i8mm,+fullfp16"
MARKER = re.compile(rb'"/armcost/(?:begin/([^"]*)|end)"')
UNMODELLED = r"^(svc|ldadd|swp|cas).*"  # system calls, and the atomics that llvm-mca rejects
PIECE, LEAD_IN = 600, 300  # instructions

Cost = dict[str, int]  # "instructions", and the cycles of each core


def mark(label: str, work: Callable[[], object]) -> None:
    """For the measured program: runs `work` once to warm up, and once as a region."""
    work()
    os.access(f"/armcost/begin/{label}", os.F_OK)
    work()
    os.access("/armcost/end", os.F_OK)


def qemu_log(command: Sequence[str], **settings: str) -> Iterator[bytes]:
    """Runs a command that starts qemu and yields its log, through a pipe since logs reach gigabytes."""
    read_end, write_end = os.pipe()
    env = {**os.environ, **settings, "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
    env["PYTHONDONTWRITEBYTECODE"] = "1"  # or the first run would change where the second maps its libraries
    env["QEMU_LOG_FILENAME"] = f"/dev/fd/{write_end}"
    with subprocess.Popen(command, pass_fds=[write_end], stdout=sys.stderr, env=env) as process:
        os.close(write_end)
        with open(read_end, "rb", buffering=1 << 20) as log:
            yield from log
    if process.returncode:
        sys.exit(f"armcost: the command exited with {process.returncode}")


def code_ranges(log: Iterable[bytes], libraries: str) -> str:
    """Where the code of the matching libraries is mapped."""
    ranges, wanted = [], None
    for line in log:
        text = line.decode(errors="replace")
        if opened := re.search(r'openat\([-\w]+,"([^"]*)".* = (\d+)$', text):
            wanted = opened[2] if re.search(libraries, opened[1]) else None
        mapped = re.search(r"mmap2?\(\w+,(\d+),[^,]*PROT_EXEC[^,]*,[^,]*,(\d+),.* = (0x\w+)", text)
        if mapped and mapped[2] == wanted:
            ranges.append(f"{mapped[3]}+{int(mapped[1]):#x}")
    if not ranges:
        sys.exit(f"armcost: no library matching {libraries!r} was loaded")
    return ",".join(ranges)


def regions(log: Iterable[bytes], other_lines: list[bytes]) -> Iterator[tuple[str, list[int]]]:
    """Yields (label, executed instruction words) for each marked region. System calls go to `other_lines`."""
    blocks: dict[int, list[int]] = {}
    block, label, words = None, None, []
    for line in log:
        if line.startswith(b"Trace"):
            if label is not None:
                words += blocks[int(line.split(b"/", 2)[1], 16)]
        elif line.startswith(b"IN:"):
            block = None
        elif line.startswith(b"0x"):
            address, word = line.split(None, 2)[:2]
            if block is None:
                block = blocks[int(address[:-1], 16)] = []
            block.append(int(word, 16))
        elif marker := MARKER.search(line):
            if marker[1] is not None:
                label, words = marker[1].decode(), []
            elif label is not None:
                yield label, words
                label = None
        else:
            other_lines.append(line)


def tool(text: str, *argv: str) -> str:
    done = subprocess.run(argv, input=text, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"armcost: {argv[0]} failed: {done.stderr[:500]}")
    return done.stdout


def assembly(words: list[int]) -> list[str]:
    """Disassembles the stream. Calls become jumps, since llvm-mca charges 100 cycles for a call."""
    unique = sorted(set(words))
    source = "\n".join(" ".join(map(hex, word.to_bytes(4, "little"))) for word in unique)
    listing = tool(source, f"llvm-mc{LLVM}", "--disassemble", "-triple=aarch64", FEATURES)
    lines = [line.split("//")[0].strip() for line in listing.splitlines()]
    lines = [line for line in lines if line and not line.startswith(".")]
    lines = [re.sub(UNMODELLED, "nop", re.sub(r"^bl(r?)\b", r"b\1", line)) for line in lines]
    text_of = dict(zip(unique, lines, strict=True))
    return [text_of[word] for word in words]


def pieces(lines: list[str]) -> Counter[tuple[str, str]]:
    """Cuts the stream at its rarest instructions, so that loops give equal pieces, and counts them."""
    rank = {line: (count, line) for line, count in Counter(lines).items()}
    counted: Counter[tuple[str, str]] = Counter()
    start = 0
    while start < len(lines):
        window = lines[start + PIECE : start + 2 * PIECE]
        end = start + PIECE + window.index(min(set(window), key=rank.__getitem__)) if window else len(lines)
        counted["\n".join(lines[max(0, start - LEAD_IN) : start]), "\n".join(lines[start:end])] += 1
        start = end
    return counted


def cycles(counted: Counter[tuple[str, str]], core: str) -> int:
    """Models each distinct piece once: cycles(lead-in + piece) - cycles(lead-in)."""
    texts = [text for lead, piece in counted for text in (lead, f"{lead}\n{piece}")]
    source = "".join(f"# LLVM-MCA-BEGIN\nnop\n{text}\n# LLVM-MCA-END\n" for text in texts)
    options = ["-mtriple=aarch64", FEATURES, "-iterations=1", "-instruction-info=0", "-resource-pressure=0"]
    report = tool(source, f"llvm-mca{LLVM}", f"-mcpu={CORES[core]}", *options)
    totals = [int(total) for total in re.findall(r"Total Cycles:\s+(\d+)", report)]
    return sum(n * (b - a) for n, a, b in zip(counted.values(), totals[::2], totals[1::2], strict=True))


def measure(command: Sequence[str], libraries: str, cores: Iterable[str], **settings: str) -> dict[str, Cost]:
    """The cost of each region, within the libraries whose paths match. `settings` are qemu's variables."""
    ranges = code_ranges(qemu_log(command, QEMU_LOG="strace", QEMU_DFILTER="0+1", **settings), libraries)
    log = qemu_log(command, QEMU_LOG="in_asm,exec,nochain,strace", QEMU_DFILTER=ranges, **settings)
    costs, system_calls = {}, []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for label, words in regions(log, system_calls):
            counted = pieces(assembly(words))
            modelled = {core: pool.submit(cycles, counted, core) for core in cores}
            costs[label] = {"instructions": len(words)} | {core: job.result() for core, job in modelled.items()}
    if code_ranges(system_calls, libraries) != ranges:
        sys.exit("armcost: the libraries moved between the two runs, so some code was not traced. Run it again")
    return costs
