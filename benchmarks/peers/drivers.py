"""The C++ peers, each bound to arrays as a call without arguments. The Makefile builds their libraries."""

import platform
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from cffi import FFI

import qstage

Run = Callable[[], object]
FOLDER = Path(__file__).parents[2] / "build" / "drivers" / platform.machine()

ffi = FFI()
ffi.cdef("""
    void *acl_stage(int, int, int, int, int, int, int);
    void *acl_configure(void *, void *, void *, unsigned, unsigned, unsigned, unsigned, void *);
    void acl_run(void *);
    void *acl_configure_product(void *, void *, void *, void *, unsigned, unsigned, unsigned, void *);
    void acl_run_product(void *);
    void gemmlowp_fixed(void *, void *, void *, int, int, int, int, int);
    void *xnnpack_configure(void *, void *, void *, void *, int, int, int, float);
    void xnnpack_run(void *);
""")


@cache
def library(name: str) -> Any:
    return ffi.dlopen(str(FOLDER / f"{name}_driver.so"))


def pointers(*arrays: np.ndarray) -> list[Any]:
    """The caller keeps the arrays alive."""
    return [ffi.cast("void *", array.ctypes.data) for array in arrays]


def acl_stage(driver: Any, stage: Any) -> Any:
    """ACL's description of a stage. It has no say in the rounding, which comes with the version."""
    fixed, limits = isinstance(stage, qstage.FixedPointScale), np.iinfo(stage.dtype)
    parameters = stage.multiplier, stage.right_shift, stage.zero_point if fixed else stage.offset
    return driver.acl_stage(fixed, limits.min < 0, *parameters, *stage.clamp or (limits.min, limits.max))


def acl(version: str, acc: np.ndarray, bias: np.ndarray, out: np.ndarray, stage: Any) -> Run:
    driver = library(f"acl{version}")
    gaps = (array.strides[0] // array.itemsize - array.shape[1] for array in (acc, out))
    job = driver.acl_configure(*pointers(acc, bias, out), *acc.shape, *gaps, acl_stage(driver, stage))
    return partial(driver.acl_run, job)


def acl_product(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, out: np.ndarray, stage: Any) -> Run:
    driver, columns = library("acl53"), weight.T.copy()
    arrays = pointers(x, columns, bias, out)
    job = driver.acl_configure_product(*arrays, len(x), *weight.shape, acl_stage(driver, stage))
    return lambda _keep_alive=columns: driver.acl_run_product(job)


def gemmlowp(acc: np.ndarray, bias: np.ndarray, out: np.ndarray, stage: Any) -> Run:
    parameters = stage.multiplier, stage.right_shift, stage.zero_point
    return partial(library("gemmlowp").gemmlowp_fixed, *pointers(acc, bias, out), *acc.shape, *parameters)


def xnnpack(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, out: np.ndarray, stage: Any) -> Run:
    job = library("xnnpack").xnnpack_configure(*pointers(x, weight, bias, out), len(x), *weight.shape, stage.scale)
    if not job:
        raise RuntimeError("XNNPACK refused the layer")
    return partial(library("xnnpack").xnnpack_run, job)


def check(runs: dict[str, Run], out: np.ndarray, expected: np.ndarray) -> None:
    """Wrong bytes are not worth measuring."""
    for name, run in runs.items():
        out[...] = expected == 0
        run()
        np.testing.assert_array_equal(out, expected, name)
