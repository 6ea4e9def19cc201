"""Threads are limited to the CPUs that the process may use."""

import os
import threading

import pytest

from qstage._base import cpus, threads

V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        (None, {}, None),
        ("0::/\n", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "max 100000\n"}, None),
        ("0::/\n", {"cpu.max": "5000 100000\n"}, 1),
        ("0::/a/b:c\n", {"a/b:c/cpu.max": "max 100000\n", "a/cpu.max": "250000 100000\n"}, 3),
        ("0::/a/b\n", {"a/b/cpu.max": "400000 100000\n", "a/cpu.max": "800000 100000\n"}, 4),
        ("5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n0::/\n", {**V1, "cpu/cpu.cfs_quota_us": "200000\n"}, 2),
        ("4:cpu:/\n", {**V1, "cpu/cpu.cfs_quota_us": "-1\n"}, None),
    ],
)
def test_the_quota_of_control_groups(tmp_path, groups, files, quota):
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (tree | {"proc/self/cgroup": groups} if groups else tree).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpus.cpu_quota(tmp_path) == quota


@pytest.mark.parametrize(("affinity", "quota", "usable"), [(64, 2, 2), (3, None, 3), (3, 8, 3), (None, None, 64)])
def test_threads_keep_to_the_affinity_and_the_quota(monkeypatch, affinity, quota, usable):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(affinity)), raising=False)
    if affinity is None:
        monkeypatch.delattr(os, "sched_getaffinity")
    monkeypatch.setattr(cpus, "cpu_quota", lambda: quota)
    offered, workers = [], set()
    monkeypatch.setattr(threads._pool, "offer", offered.extend)
    threads.run_in_parts(lambda *_: workers.add(threading.get_ident()), 2**30, 2**30, 64)
    assert len(workers) + len(offered) == usable
