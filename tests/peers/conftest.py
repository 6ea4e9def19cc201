"""Tests against live runtimes, on fresh data. QSTAGE_SEED repeats a run."""

import os
import secrets
import zlib

import numpy as np
import pytest

SEED = int(os.environ.get("QSTAGE_SEED") or secrets.randbits(32))


def pytest_ignore_collect(config):
    """Only `-m peers` imports these files, so a missing runtime can be an error rather than a skip."""
    return None if config.getoption("markexpr") == "peers" else True


@pytest.fixture
def rng(request):
    print(f"To repeat: QSTAGE_SEED={SEED}")  # shown when the test fails
    return np.random.default_rng([SEED, zlib.crc32(request.node.name.encode())])
