"""Members for a zone, by the handful or by the thousand."""
import random
import signal
import struct
from pathlib import Path

from . import bpf
from .frames import udp
from .host import let_pass
from .lifecycle import PINS, RUN

INDEX_AT, WANTED_MODE_AT = 16, 31  # in struct lb_member
SLOW = "1/hour --burst"


def taps(net, *names):
    """Taps on one host."""
    host = net.host()
    return [net.tap(host, name) for name in names]


def zone_of(net, *names, options="", policy=()):
    links = taps(net, *names)
    links[0].lbctl(f"attach {' '.join(names)} --zone z --flows 1000 {options}")
    for command in policy:
        links[0].lbctl(command)
    return links


def own_rates(lbctl):
    return sorted(line.split("--for ")[1] for line in lbctl("show").stdout.splitlines()
                  if "--for" in line)


def policy_file(*lines):
    Path("/run/policy.conf").write_text("".join(f"{line}\n" for line in lines))
    return "/run/policy.conf"


def passed(*links, way="ingress", count=30, **fields):
    """How many of `count` equal packets get through each link, one link after the other."""
    return [getattr(link, way).passed([udp(**fields)] * count) for link in links]


def add_veths(host, peer, names, index=None):
    """With `index`, they take the indexes from there on, as deleted ones may have had."""
    host.ip(*(f"link add {name} {f'index {index + number}' if index else ''} group 7 type veth "
              f"peer name {name} netns {peer.name}" for number, name in enumerate(names)))


def delete_veths(host):
    host.ip("link delete group 7")


def slots():
    """Those in use, by their number."""
    (table,) = PINS.glob("*--*/lb_members")
    return {slot: value for slot, value in enumerate(bpf.values(table))
            if any(value[INDEX_AT:INDEX_AT + 4])}


def slots_in_use():
    return len(slots())


def write_slot(slot, value):
    (table,) = PINS.glob("*--*/lb_members")
    with bpf.opened("bpf_obj_get", bytes(table)) as descriptor:
        bpf.call("bpf_map_update_elem", descriptor, struct.pack("I", slot), value, 0)


def files():
    return sorted(map(str, RUN.glob("**/*")))


def run_together(lbctl, commands, chance):
    """Starts them all, and kills about one in three at some point of its run. Returns how many of
    the kills came in time."""
    processes = [lbctl.spawn(command) for command in commands]
    for process in processes:
        if chance.random() < 1 / 3:
            let_pass(chance.uniform(0, 0.012), "the kill comes at any point of the command")
            process.kill()
    for process in processes:
        _, errors = process.communicate()
        assert process.returncode in (0, -signal.SIGKILL), (process.args, errors)
    return sum(process.returncode != 0 for process in processes)


def churn(host, peer, zone, count, together=5, seed=1):
    """Makes, attaches and deletes `count` veths, under the same few names and indexes. The zone has
    the limit `from-container`, whose rates go with their members. Returns how many commands were
    killed."""
    chance, lbctl, killed = random.Random(seed), host.lbctl, 0
    names = [f"veth{number}" for number in range(together)]
    for _ in range(count // together):
        chance.shuffle(names)
        add_veths(host, peer, names, index=500)
        killed += run_together(lbctl, [f"attach {name} --zone {zone}" for name in names], chance)
        lbctl(f"attach {' '.join(names)} --zone {zone}")
        assert "--for" not in lbctl(f"show --dev {zone}").stdout, "a rate was inherited"
        killed += run_together(
            lbctl, [f"set-rate dev 7/s --name from-container --for {name} --dev {zone}"
                    for name in names[1:]]
            + [f"detach {names[0]}"], chance)
        delete_veths(host)
    return killed
