"""scripts/arm-root gives apt the right sources, whatever the machine's are. apt-get and dpkg are fakes."""

import os
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.host

SCRIPT = Path(__file__).parents[2] / "scripts/arm-root"
UBUNTU = "ID=ubuntu\nVERSION_CODENAME=noble\nUBUNTU_CODENAME=noble\n"
DEBIAN = "ID=debian\nVERSION_CODENAME=bookworm\n"
PORTS = "http://ports.ubuntu.com/ubuntu-ports"
KEYRING = "/usr/share/keyrings/ubuntu-archive-keyring.gpg"

# As the real one does, `update` fails if a source lacks the architecture.
APT_GET = """#!/bin/sh
case "$*" in *" update") exit 100 ;; esac
echo "$@" >root.apt/cache/archives/python3.deb
"""
DPKG = """#!/bin/sh
if [ "$1" = -x ]; then cp "$2" "$3/unpacked"; else echo "$HOST_ARCH"; fi
"""


def stanza(mirror, fields=""):
    return f"Types: deb\nURIs: {mirror}\nSuites: noble\nComponents: main\n{fields}Signed-By: {KEYRING}\n"


def ports_lines(mirror=PORTS):
    suites = "noble", "noble-updates", "noble-security"
    return "".join(f"deb [signed-by={KEYRING}] {mirror} {suite} main universe\n" for suite in suites)


@pytest.fixture(params=["arm64", "armhf"])
def arch(request):
    return request.param


@pytest.fixture
def sources_for(tmp_path):
    """Runs the script on a machine with one file of sources, and gives all that apt would read, in its order."""

    def run(file, text, arch, host="amd64", system=UBUNTU, **variables):
        files = {"etc/os-release": system, f"etc/apt/{file}": text, "bin/apt-get": APT_GET, "bin/dpkg": DPKG}
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
            (tmp_path / name).chmod(0o755)
        variables |= {"PATH": f"{tmp_path}/bin:{os.defpath}", "ETC": "etc", "HOST_ARCH": host, "DEBIAN_ARCH": arch}
        subprocess.run([SCRIPT, "root", "python3"], cwd=tmp_path, env=variables, check=True)

        folder = tmp_path.resolve() / "root.apt/sources"
        arguments = (tmp_path / "root/unpacked").read_text().split()
        assert {f"-oAPT::Architectures={arch}", f"-oDir::Etc::SourceParts={folder}", "python3"} <= set(arguments)
        assert (tmp_path / "etc/apt" / file).read_text() == text
        return "".join(path.read_text() for path in sorted(folder.iterdir()))

    return run


@pytest.mark.parametrize(
    "mirror",
    ["http://archive.ubuntu.com/ubuntu/", "https://mirror.example/pub/linux", "mirror+file:/etc/apt/mirrors.txt"],
)
def test_any_mirror_is_kept_and_the_ports_come_after_it(sources_for, mirror, arch):
    line = f"deb {mirror} noble main\n# deb {PORTS} noble main\n"
    assert sources_for("sources.list", line, arch) == line + ports_lines()


@pytest.mark.parametrize("field", ["", "Architectures: amd64 i386\n", "architectures-remove: arm64 armhf\n"])
def test_a_stanza_loses_its_architectures(sources_for, field, arch):
    mirror = "http://mirror.example/ubuntu"
    assert sources_for("sources.list.d/ubuntu.sources", stanza(mirror, field), arch) == stanza(mirror) + ports_lines()


@pytest.mark.parametrize("options", ["[arch={}]", "[ trusted=yes arch={} lang=en ]"])
def test_a_line_gets_the_wanted_architecture(sources_for, options, arch):
    line = f"deb {options} http://mirror.example/ubuntu noble main\n"
    assert sources_for("sources.list", line.format("amd64,i386"), arch) == line.format(arch) + ports_lines()


def test_an_arm64_host_does_not_get_its_ports_twice(sources_for, arch):
    line = f"deb {PORTS}/ noble main\n"
    assert sources_for("sources.list", line, arch, host="arm64") == line


def test_an_arm64_host_on_another_mirror_needs_the_ports_only_for_armhf(sources_for, arch):
    text = stanza("http://mirror.example/ubuntu")
    added = ports_lines() if arch == "armhf" else ""
    assert sources_for("sources.list.d/ubuntu.sources", text, arch, host="arm64") == text + added


def test_a_mirror_of_the_ports(sources_for):
    line, mirror = "deb http://mirror.example/ubuntu noble main\n", "http://mirror.example/ubuntu-ports"
    assert sources_for("sources.list", line, "arm64", UBUNTU_PORTS=mirror) == line + ports_lines(mirror)


def test_debian_needs_no_ports_and_can_take_another_suite(sources_for):
    line = "deb http://mirror.example/debian {}-updates main\n"
    given = line.format("bookworm")
    assert sources_for("sources.list", given, "arm64", system=DEBIAN, DEBIAN_SUITE="trixie") == line.format("trixie")
