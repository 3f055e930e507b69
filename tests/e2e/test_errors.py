"""A mistake gets one message that names its cause, the right exit status, and changes nothing."""
import re
from pathlib import Path

import pytest

from harness.frames import udp
from harness.host import OWNER
from harness.lifecycle import egress_holds

pytestmark = [pytest.mark.host_only, pytest.mark.reuses_tap]


def state(link):
    commands = ("ip -details link show", "tc qdisc show", "lbctl show",
                f"tc filter show dev {link.dev} ingress", f"tc filter show dev {link.dev} egress")
    return ([link.host.run(command, status=None).stdout for command in commands],
            sorted(Path("/run/lbctl").glob("pins/*/*")), sorted(Path("/sys/fs/bpf").glob("*/*")),
            egress_holds())


def assert_refused(link, command, status, *patterns, **options):
    before = state(link)
    refusal = link.host.run(command, status=status, **options)
    assert refusal.stdout == ""
    assert re.fullmatch(r"lbctl: [^\n]+\n", refusal.stderr), refusal.stderr
    for pattern in patterns:
        assert re.search(pattern, refusal.stderr), refusal.stderr
    assert state(link) == before


@pytest.mark.parametrize("arguments, patterns", [
    ("flow 5mbps", ["5mbit", "5MB/s"]),
    ("flow 10Mb/s", ["10mbit", "10MB/s"]),
    ("flow 600", ["600/s"]),
    ("flow 1,5/s", ["1,5"]),
    ("flow fast", ["fast"]),
    ("flow 5/s --burst 64KB", ["burst"]),
    ("flow 999999G/s", ["999999G/s"]),
    ("flw 5/s", ["flw", "flow"]),
])
def test_a_wrong_rate_leaves_the_old_one_in_force(tap, arguments, patterns):
    tap.attach("set-rate flow 1/hour")
    assert tap.ingress.passed([udp()] * 11) == 10
    assert_refused(tap, f"lbctl set-rate {arguments}", 2, *patterns)
    assert tap.ingress.passed([udp()]) == 0


@pytest.mark.parametrize("command", ["attach eth9", "detach eth9", "stats --dev eth9",
                                     "set-rate flow 5/s --dev eth9"])
def test_an_unknown_interface(tap, command):
    tap.attach()
    assert_refused(tap, f"lbctl {command}", 2, "eth9")


@pytest.mark.parametrize("command", ["stats eth0", "set-rate eth0 flow 5/s"])
def test_an_interface_without_its_option(tap, command):
    assert_refused(tap.attach(), f"lbctl {command}", 2, "usage: .*--dev DEV", "write --dev eth0")


@pytest.mark.parametrize("command, pattern", [
    ("stats flow", "unexpected 'flow'"),
    ("attach --dev eth0", "write 'lbctl attach eth0'"),
    ("detach --dev eth0", "write 'lbctl detach eth0'"),
    ("status", "did you mean stats"),
    ("set_rate flow 5/s", "did you mean set-rate"),
    ("list", "lists"),
    ("overview", "lbctl help"),
    ("stats -i eth0", "did you mean --dev"),
    ("set-rate src 5/s --src 192.0.2.1", "did you mean --from"),
    ("set-rate src 5/s --protocol=tcp", "did you mean --proto"),
])
def test_a_slip_gets_the_right_spelling(tap, command, pattern):
    assert_refused(tap.attach(), f"lbctl {command}", 2, pattern)


@pytest.mark.parametrize("command", ["stats", "stats --dev eth0", "set-rate flow 5/s",
                                     "unset-rate flow", "show"])
@pytest.mark.parametrize("user", [None, OWNER])
def test_nothing_attached(tap, command, user):
    assert_refused(tap, f"lbctl {command}", 1, "lbctl attach", user=user)


def test_attach_without_root(tap):
    assert_refused(tap, "lbctl attach eth0", 1, "sudo", user=OWNER)


def test_attach_as_root_without_capabilities(tap):
    assert_refused(tap, "setpriv --bounding-set -all --inh-caps -all lbctl attach eth0", 1,
                   "CAP_|privilege|capabilit")


@pytest.mark.parametrize("zone", ["", "--zone z"])
@pytest.mark.parametrize("kernel, cause", [
    ("strace -o /dev/null -e inject=bpf:error=ENOSYS", "CONFIG_BPF_SYSCALL"),
    ("setarch --uname-2.6 strace -o /dev/null -e inject=bpf:error=EINVAL", "this is Linux 2.6")])
def test_a_kernel_that_lacks_something(tap, kernel, cause, zone):
    assert_refused(tap, f"{kernel} lbctl attach eth0 {zone}", 1, cause)


def test_native_xdp_on_a_device_without_it(tun):
    assert_refused(tun, "lbctl attach tun0 --mode xdp", 1, "XDP", "--mode")


@pytest.mark.parametrize("options, pattern", [
    ("--mode fast", "xdp-generic"),
    ("--flows 0", "flows"),
    ("--flows 99999999", "flows"),
    ("--owner no-such-user", "no-such-user"),
])
def test_a_wrong_attach_option(tap, options, pattern):
    assert_refused(tap, f"lbctl attach eth0 {options}", 2, pattern)


def test_writing_with_several_attached_lists_them(net):
    first = net.tap().attach()
    net.tap(first.host, "eth1").attach()
    assert_refused(first, "lbctl set-rate flow 5/s", 2, "eth0", "eth1", "--dev")
    assert len(first.lbctl.json("stats")["interfaces"]) == 2
