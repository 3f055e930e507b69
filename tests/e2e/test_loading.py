"""The verifier accepts every program, and a refusal is explained. The verifier skips code that an
attachment's settings rule out, so each kind of attachment is a program of its own to it."""
import os
import re

import pytest

from harness import sandbox
from harness.frames import udp
from harness.host import wait_until

POLICY = """set-rate flow 1/hour --burst 3 --dport 9000
set-rate flow 1/hour --burst 3 --dport 9000 --egress --name out
"""
CALL_MAP_LOOKUP = bytes.fromhex("8500000001000000")
# Instructions that the verifier refuses, each with another error number.
REFUSED = {"read-above-the-stack": bytes.fromhex("79a0080000000000"),
           "call-of-no-helper": bytes.fromhex("85000000ffff0000")}


@pytest.mark.datapath
@pytest.mark.parametrize("device, hook", [("tap", "xdp"), ("tun", "xdp-generic"), ("tap", "tc")])
def test_the_programs_load_and_limit(net, device, hook):
    link = getattr(net, device)()
    link.lbctl(f"attach {link.dev} --mode {hook} --flows 1000 --config -", input=POLICY)
    assert link.ingress.passed([udp()] * 5) == 3
    link.egress.send([udp(sport=1)] * 7)
    assert link.lbctl.counts("out") == (3, 4)


@pytest.mark.datapath
@pytest.mark.fq
def test_the_programs_of_a_shaped_interface_load_and_delay(tap):
    tap.lbctl("attach eth0 --shape --flows 1000 --config -",
              input="set-rate flow 10/s --burst 5 --delay\n")
    capture, arrivals = tap.ingress.capture(), []
    tap.ingress.send([udp()] * 4)
    wait_until(lambda: arrivals.extend(capture.arrivals()) or len(arrivals) == 4)
    assert arrivals[-1].time - arrivals[0].time > 0.15


@pytest.mark.datapath
@pytest.mark.host_only
def test_every_program_loads_on_a_kernel_that_cannot_shape(tap):
    """Without fq, no attach gets as far as lbctl_detour."""
    beside = sandbox.BINARY.with_name("lbctl.bpf.o")
    tap.host.run(["bpftool", "prog", "loadall",
                  beside if beside.exists() else sandbox.BUILD / beside.name, "/sys/fs/bpf/all"])
    assert set(os.listdir("/sys/fs/bpf/all")) >= {"lbctl_xdp", "lbctl_tc", "lbctl_detour"}


@pytest.mark.host_only
@pytest.mark.parametrize("instruction", REFUSED)
@pytest.mark.parametrize("hook", ["auto", "xdp", "tc"])
def test_a_refused_program_names_its_compiler(tap, hook, instruction):
    binary = sandbox.INSTALLED.read_bytes()
    for name in ("lbctl.bpf.o", "tracking.bpf.o"):
        sound = (sandbox.BUILD / name).read_bytes()
        broken = sound.replace(CALL_MAP_LOOKUP, REFUSED[instruction])
        assert broken != sound and sound in binary
        binary = binary.replace(sound, broken)
    sandbox.INSTALLED.write_bytes(binary)

    message = tap.lbctl(f"attach eth0 --mode {hook} --flows 1000", status=1).stderr
    assert re.search(r"as clang \d+\.\d+\.\d+ compiled it", message)
    assert "make CLANG=" in message and "lbctl needs Linux" not in message
