"""What the tests of attach and detach ask of an interface: does it limit, and is it clean?"""
import fcntl
import functools
import itertools
import os
import subprocess
from pathlib import Path

from . import bpf
from .frames import CLIENT, ETHERNET_HEADER, SERVER, udp
from .sandbox import BUILD, ROOT

THOROUGH = "LBCTL_THOROUGH" in os.environ
RUN, PINS = Path("/run/lbctl"), Path("/run/lbctl/pins")
SHARED_BPFFS, LIBXDP_PINS = Path("/sys/fs/bpf"), Path("/sys/fs/bpf/xdp")
BURST, SENT = 10, 25
POLICY = f"""set-rate flow 1/hour --burst {BURST} --dport 9000 --name ingress
set-rate flow 1/hour --burst {BURST} --dport 9000 --name egress --egress
"""
BOTH = {"ingress", "egress"}

_ports = itertools.cycle(range(2000, 60000))


def make(*arguments):
    subprocess.run(["make", "--silent", f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments],
                   cwd=ROOT, check=True)


def built(name):
    """A file of the build folder, brought up to date. Runs that share the folder take turns."""
    with open(BUILD / "built.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        make(os.path.relpath(BUILD / name, ROOT))
    return BUILD / name


def attach_command(link, options=""):
    Path("/run/policy").write_text(POLICY)
    return f"attach {link.dev} --config /run/policy --flows 1000 {options}"


def attach(link, options=""):
    """Attaches with POLICY."""
    return link.lbctl(attach_command(link, options))


def new_flow(direction="ingress", **fields):
    ends = (CLIENT[4], SERVER[4]) if direction == "ingress" else (SERVER[4], CLIENT[4])
    return udp(*ends, sport=next(_ports), **fields)


def copies_of(packet, capture):
    """Not the ICMP errors and MLD reports that the host sends of its own accord."""
    return sum(frame[ETHERNET_HEADER:] == packet for _, frame in capture.arrivals())


@functools.cache
def _capture(path):
    return path.capture()


def passed_of_a_new_flow(link, direction, **fields):
    path, packet = getattr(link, direction), new_flow(direction, **fields)
    capture = _capture(path)
    path.send([packet] * SENT)
    return copies_of(packet, capture)


def passing(link, *sources):
    return [source for source in sources if link.ingress.passed([udp(source)])]


def limited(link):
    """The directions in which POLICY really holds, on a tap."""
    passed = {way: passed_of_a_new_flow(link, way) for way in BOTH}
    assert set(passed.values()) <= {BURST, SENT}, passed
    return {way for way in BOTH if passed[way] == BURST}


def reported_active(lbctl):
    """The limits that stats calls active; none if it fails."""
    if lbctl("stats", status=None).returncode:
        return set()
    return {limit["name"] for limit in lbctl.stats()["limits"] if limit["state"] == "active"}


def pins():
    """The folder of the only attachment."""
    (folder,) = PINS.glob("*-*")
    return folder


def egress_holds():
    """Root's pins of the egress links."""
    return list(SHARED_BPFFS.glob("lbctl-egress-*"))


def hooks_that_move():
    """A link goes along with its interface, as XDP does. The kernel removes tc filters."""
    return BOTH if egress_holds() else {"ingress"}


def remove_egress_hook(link):
    """As root could by hand, whichever kind it is."""
    if not egress_holds():
        link.host.run(f"tc qdisc delete dev {link.dev} clsact")
    for hold in egress_holds():
        link.host.run(["bpftool", "link", "detach", "pinned", hold])


def traces(host):
    """All that attach could leave on a host."""
    return {
        "links": host.json("ip -json link"),
        "qdiscs": host.json("tc -json qdisc"),
        "files": sorted(map(str, [*RUN.parent.glob(RUN.name), *RUN.glob("**/*"),
                                  *LIBXDP_PINS.glob("**/*"), *egress_holds()])),
        "mounts": Path("/proc/self/mounts").read_text(),
    }


def tc_programs(link, direction):
    """The ids of those on tcx links, and of those in filters."""
    filters = link.host.json(f"tc -json filter show dev {link.dev} {direction}")
    return ((bpf.tcx_programs(link, direction) or [])
            + [each["options"]["prog"]["id"] for each in filters if "options" in each])


def kernel_objects(link):
    """(kind, id) of each program on the interface, and of its maps."""
    (device,) = link.host.json(f"ip -json link show {link.dev}")
    programs = [device["xdp"]["prog"]["id"]] if "xdp" in device else []
    for way in BOTH:
        programs += tc_programs(link, way)
    return ({("prog", number) for number in programs}
            | {("map", each) for number in programs for each in bpf.maps_of_program(number)})
