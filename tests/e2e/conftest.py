import functools
import os
import platform
from pathlib import Path

import pytest

from harness import bpf, sandbox
from harness.network import fresh_network


def pytest_configure():
    sandbox.isolate()


def pytest_report_header():
    return f"{sandbox.BINARY} on Linux {platform.release()}"


def pytest_generate_tests(metafunc):
    """With LBCTL_BINARIES set, each test runs once with each of those, in one run of pytest."""
    binaries = [Path(each).resolve() for each in os.environ.get("LBCTL_BINARIES", "").split()]
    if binaries:
        metafunc.parametrize("binary_under_test", binaries, indirect=True, scope="session",
                             ids=lambda binary: binary.parent.name)


@pytest.fixture(scope="session", autouse=True)
def binary_under_test(request):
    sandbox.BINARY = getattr(request, "param", sandbox.BINARY)


def pytest_collection_modifyitems(config, items):
    """LBCTL_PART=2/3 runs the second of every three files, so that CI can share them out."""
    part, parts = map(int, os.environ.get("LBCTL_PART", "1/1").split("/"))
    files = sorted({item.fspath for item in items})[part - 1::parts]
    chosen = [item for item in items if item.fspath in files
              and not (sandbox.EMULATED and item.get_closest_marker("host_only"))]
    config.hook.pytest_deselected(items=list(set(items) - set(chosen)))
    items[:] = chosen


def has_fq(tap):
    return tap.host.run("tc qdisc add dev eth0 root fq", status=None).returncode == 0


def has_dispatcher(tap):
    tap.host.run("xdp-filter load eth0", status=None)
    return "xdp_dispatcher" in tap.host.run("xdp-loader status").stdout


def has_tcx(tap):
    return bpf.tcx_programs(tap, "egress") is not None


@functools.cache
def kernel_has(probe):
    with fresh_network() as network:
        return probe(network.tap())


def pytest_runtest_setup(item):
    """Debian's kernels have fq and the dispatcher, so under emulation those are never skipped."""
    for marker, probe in (("fq", has_fq), ("dispatcher", has_dispatcher)):
        if item.get_closest_marker(marker) and not sandbox.EMULATED and not kernel_has(probe):
            pytest.skip(f"this kernel has no {marker}: `make e2e KERNEL=6.12` runs it")
    if item.get_closest_marker("tcx") and not kernel_has(has_tcx):
        pytest.skip("tcx came with Linux 6.6")


@pytest.fixture
def net():
    with fresh_network() as network:
        yield network


@pytest.fixture
def veth(net):
    return net.veth()


@pytest.fixture
def tap(net):
    return net.tap()


@pytest.fixture
def tun(net):
    return net.tun()


@pytest.fixture(params=["xdp", "xdp-generic", "tc"])
def mode(request):
    return request.param


@pytest.fixture(params=[4, 6], ids=["ipv4", "ipv6"])
def family(request):
    return request.param


@pytest.fixture(params=sandbox.RELEASES)
def release(request):
    return request.param
