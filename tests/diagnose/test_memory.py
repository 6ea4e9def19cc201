"""The cause `memory`: faults that depend on the address alone."""

import numpy as np
import pytest
from faulty_device import DAMAGES, damaged

from qstage._diagnose.causes import diagnosis_of
from qstage._diagnose.memory import memory_faults, memory_notes

pytestmark = pytest.mark.host
SHAPE = (8, 8, 16)


def activations(rng, samples=1, dtype="int8", shape=SHAPE):
    """Draw values as after a ReLU: half of them are the lowest."""
    limits = np.iinfo(dtype)
    return (rng.normal(0, limits.max / 2, (samples, *shape)).clip(0, limits.max) + limits.min).astype(dtype)


def on_bytes(fault, y):
    data = y.reshape(len(y), -1).view(np.uint8)
    return np.ascontiguousarray(fault(data, np.arange(data.shape[1])), np.uint8).view(y.dtype).reshape(y.shape)


def named(expected, seen):
    findings = diagnosis_of(memory_faults(expected, seen)).findings
    return f"{findings[0].what} {findings[0].evidence}" if findings else None


def read(data, origins):
    return np.where((origins >= 0) & (origins < data.shape[1]), data.take(origins, 1, mode="clip"), origins * 37 % 251)


FAULTS = {
    "constant 0x00 in bytes 976-1023": lambda d, a: np.where((a >= 976) & (a < 1024), 0, d),
    "constant 0xdeadbeef": lambda d, a: np.where(a // 64 == 3, np.array([0xEF, 0xBE, 0xAD, 0xDE])[a % 4], d),
    "constant 0x55 in bytes 60-63 of every 64": lambda d, a: np.where(a % 64 >= 60, 0x55, d),
    "bit 2 stuck at 1 in byte 3 of every 4": lambda d, a: np.where(a % 4 == 3, d | 4, d),
    "bit 4 stuck at 0": lambda d, a: d & 0xEF,
    "inverts bit 5": lambda d, a: np.where(a >= 512, d ^ 32, d),
    "swaps bits 0-1": lambda d, a: d & 0xFC | d >> 1 & 1 | d << 1 & 2,
    "byte order of each 32-bit word": lambda d, a: d[:, a ^ 3],
    "XOR 32": lambda d, a: d[:, a ^ 32],
    "address bit 6 stuck at 0": lambda d, a: d[:, a & ~64],
    "swaps address bits 2 and 5": lambda d, a: d[:, a & ~36 | a << 3 & 32 | a >> 3 & 4],
    "4 byte(s) too late": lambda d, a: read(d, a - 4),
    "2 byte(s) too early in bytes": lambda d, a: read(d, a + 2 * (a > 300)),
    "2 run(s) of its output": lambda d, a: read(d, a + 2 * (a > 300) + 6 * (a > 700)),
    "pitch of": lambda d, a: read(d, a // (len(a) // 8) * (len(a) // 8 + 8) + a % (len(a) // 8)),
    "order (0, 2, 1, 3)": lambda d, a: d.reshape(len(d), 8, 8, -1).swapaxes(1, 2).reshape(d.shape),
}


@pytest.mark.parametrize(("samples", "dtype"), [(1, "int8"), (3, "int16")])
@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_is_described(words, samples, dtype, rng):
    y = activations(rng, samples, dtype)
    assert words in named(y, on_bytes(FAULTS[words], y))


def test_a_stale_line_is_a_place_in_one_sample_and_a_cause_in_several(rng):
    y = activations(rng, 4)
    seen = y.copy()
    seen[:, 2, 2:4] = np.roll(y, 1, 0)[:, 2, 2:4]
    assert "previous sample's values in bytes 2" in named(y, seen)
    assert named(y[:1], seen[:1]) is None
    assert "within one aligned block of 32 bytes" in memory_notes(y[:1], seen[:1])[0]


def test_a_modulus_is_noted(rng):
    y = activations(rng)
    seen = on_bytes(lambda d, a: np.where(a % 4 == 1, rng.integers(0, 256, d.shape), d), y)
    assert named(y, seen) is None
    assert memory_notes(y, seen) == ["Every wrong address is 1 modulo 4."]


def test_one_more_wrong_byte_rules_a_fault_out(rng):
    y = activations(rng)
    for fault in FAULTS.values():
        seen = on_bytes(fault, y)
        seen[0, 4, 4, 4] += 77
        assert named(y, seen) is None


@pytest.mark.parametrize("shape", [(1,), (2,), (10,), (64,), (3, 3, 5), SHAPE])
def test_random_damage_has_no_cause(shape, rng):
    for way in DAMAGES * 10:
        y = activations(rng, rng.integers(1, 3), shape=shape)
        assert named(y, damaged(y, rng, way)) is None


def test_errors_of_rounding_do_not_hide_a_stale_line(rng):
    expected = activations(rng)
    seen = expected + (rng.random(expected.shape) < 0.05).astype(np.int8)
    assert not any("above 1" in note for note in memory_notes(expected, seen))
    seen.reshape(-1)[256:288] = expected.reshape(-1)[256:288] ^ 64
    assert "Every error above 1 is in bytes 256-287 (within one aligned block" in memory_notes(expected, seen)[-1]
