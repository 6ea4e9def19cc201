"""qstage runs where Python lacks what only Linux has, as on macOS."""

import subprocess
import sys

import pytest
from support import need

pytestmark = pytest.mark.host

# NumPy is imported first, since it knows that this is Linux.
CODE = """
import errno, os, select, signal, sys
import numpy as np

LINUX_ONLY = {
    os: "sched_getaffinity sched_setaffinity sched_getparam memfd_create eventfd pidfd_open pipe2 getrandom "
        "posix_fadvise posix_fallocate copy_file_range splice getxattr O_TMPFILE O_DIRECT O_PATH",
    signal: "sigtimedwait sigwaitinfo pidfd_send_signal SIGRTMIN SIGRTMAX SIGPWR",
    select: "epoll",
}
for module, names in LINUX_ONLY.items():
    for name in names.split():
        vars(module).pop(name, None)

# The names that macOS and musl have too.
os.sysconf = {name: os.sysconf(name) for name in ("SC_PHYS_PAGES", "SC_PAGE_SIZE")}.__getitem__

def hide_kernel_files(event, arguments):
    if event == "open" and str(arguments[0]).startswith(("/proc/", "/sys/")):
        raise FileNotFoundError(errno.ENOENT, "no such file", arguments[0])
sys.addaudithook(hide_kernel_files)
os.cpu_count = lambda: 3

import threading
import qstage
from qstage._cli import main

assert (qstage.requantize(np.full(2**21, 8), qstage.FloatScale(scale=0.25), threads=8) == 2).all()
assert threading.active_count() == 3
model, x = qstage.load("model.tflite"), np.ones((1, 12, 12, 3), "i1")
assert (model(x.repeat(500, 0), threads=2) == model(x)).all()
sys.exit(main(["info"]))
"""


def test_a_stage_a_model_and_a_command(tmp_path):
    (tmp_path / "model.tflite").write_bytes(need("model_maker").small_network())
    done = subprocess.run([sys.executable, "-c", CODE], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    assert "back ends:" in done.stdout
