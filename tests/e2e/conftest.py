import functools
import itertools
import os
import platform
from pathlib import Path

import pytest

from harness import bpf, sandbox
from harness.devices import IPSEC_CIPHER
from harness.host import CPUS
from harness.lifecycle import THOROUGH
from harness.network import fresh_network
from harness.reuse import TapKeeper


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


def parameter(item, name):
    return str(item.callspec.params.get(name, "")) if hasattr(item, "callspec") else ""


def by_file(items):
    return itertools.groupby(items, lambda item: (item.path, parameter(item, "binary_under_test")))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Tests of one mode follow each other, so that they can share an attachment."""
    if sandbox.EMULATED:
        config.hook.pytest_deselected(items=[item for item in items
                                             if item.get_closest_marker("host_only")])
        items[:] = [item for item in items if not item.get_closest_marker("host_only")]
    items[:] = [item for _, tests in by_file(items)
                for item in sorted(tests, key=lambda item: parameter(item, "mode"))]


def has_fq(tap):
    return tap.host.run("tc qdisc add dev eth0 root fq", status=None).returncode == 0


def has_dispatcher(tap):
    tap.host.run("xdp-filter load eth0", status=None)
    return "xdp_dispatcher" in tap.host.run("xdp-loader status").stdout


def has_ipsec(tap):
    return tap.host.run("ip xfrm state add src 192.0.2.1 dst 192.0.2.2 proto esp spi 1 "
                        f"{IPSEC_CIPHER}", status=None).returncode == 0


def has_tcx(tap):
    return bpf.tcx_programs(tap, "egress") is not None


@functools.cache
def kernel_has(probe):
    with fresh_network() as network:
        return probe(network.tap())


def pytest_runtest_setup(item):
    """Debian's kernels have the first three, so under emulation those are never skipped."""
    for marker, probe in (("fq", has_fq), ("dispatcher", has_dispatcher), ("ipsec", has_ipsec)):
        if item.get_closest_marker(marker) and not sandbox.EMULATED and not kernel_has(probe):
            pytest.skip(f"this kernel has no {marker}: `make e2e KERNEL=6.12` runs it")
    if item.get_closest_marker("tcx") and not kernel_has(has_tcx):
        pytest.skip("tcx came with Linux 6.6")
    if item.get_closest_marker("two_cpus") and len(CPUS) < 2:
        pytest.skip("this process may use only one CPU")


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def net():
    with fresh_network() as network:
        yield network


@pytest.fixture
def veth(net):
    return net.veth()


@pytest.fixture(scope="module")
def tap_keeper(binary_under_test):
    with TapKeeper() as keeper:
        yield keeper


@pytest.fixture
def tap(request):
    if (request.node.get_closest_marker("reuses_tap") and "net" not in request.fixturenames
            and not THOROUGH):
        with request.getfixturevalue("tap_keeper").lend() as tap:
            yield tap
    else:
        yield request.getfixturevalue("net").tap()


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
