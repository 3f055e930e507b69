"""attach --shape: what it sets up, what it refuses, and what detach leaves."""
import pytest

from harness import frames
from harness.host import OWNER, wait_until
from harness.sandbox import POLICIES
from harness.units import restart, start

needs_fq = pytest.mark.fq
SHAPE = "--shape --flows 1024"


def steps_that_add_fq(traced):
    """Which calls of sendto, counted from 1, have "fq" in the bytes that strace printed."""
    messages = traced.stderr.split("sendto(")[1:]
    return [nth for nth, text in enumerate(messages, 1) if "66 71 00" in " ".join(text.split())]


def devices(host):
    """What an operator would compare. A veth reports its carrier a moment after it is made."""
    wait_until(lambda: "state DOWN" not in host.run("ip link show eth0").stdout)
    return host.run("tc qdisc show").stdout, host.run("ip link").stdout


def ifb_name(link):
    return f"lbctl{link.host.json(f'ip -j link show {link.dev}')[0]['ifindex']}"


def working(lbctl):
    shaping = lbctl.stats()["shaping"]
    return {way for way in ("ingress", "egress") if shaping[way]["working"]}


def warnings(lbctl):
    return " ".join(lbctl.stats()["warnings"])


def fqs(host):
    return [each for each in host.json("tc -s -j qdisc show") if each["kind"] == "fq"]


@needs_fq
def test_each_transmit_queue_paces_and_detach_puts_back_what_was_there(net):
    tap = net.tap(queues=4)
    before = devices(tap.host)
    tap.attach("set-rate total 1/s --burst 60 --delay --egress", options=SHAPE)
    tap.egress.send([frames.udp(sport=2000 + flow) for flow in range(60)])
    queues = [each for each in fqs(tap.host) if each["dev"] == tap.dev]
    assert len(queues) == 4 and all(each["qlen"] for each in queues)
    assert 30 < tap.lbctl.stats()["shaping"]["egress"]["backlog"] < 60
    assert ifb_name(tap) not in tap.host.run("ip -6 address").stdout
    tap.lbctl("detach eth0")
    assert devices(tap.host) == before


@needs_fq
def test_an_attach_that_fails_halfway_puts_back_what_was_there(net):
    """Also on a veth without a txqueuelen, which the kernel changes along with any qdisc."""
    veth = net.veth(options="txqueuelen 0")
    before = devices(veth.host)
    strace, attach = "strace -e trace=sendto", f"lbctl attach eth0 {SHAPE}"
    steps = steps_that_add_fq(veth.host.run(f"{strace} -e write=all {attach}"))
    assert working(veth.lbctl) == {"ingress", "egress"}
    veth.lbctl("detach eth0")
    assert devices(veth.host) == before

    # The ifb's fq and the device's: the first and the last step that shapes.
    for nth in (steps[0], steps[-1]):
        failed = veth.host.run(f"{strace} -e inject=sendto:error=ENOMEM:when={nth} {attach}",
                               status=1)
        assert "cannot set up fq" in failed.stderr
        assert devices(veth.host) == before


@pytest.mark.host_only
@pytest.mark.parametrize("what", ["eth0", "--zone empty"])
def test_a_kernel_without_fq_is_a_clear_error_and_one_with_it_shapes(tap, what):
    has_fq = tap.host.run("tc qdisc add dev eth0 root fq", status=None).returncode == 0
    if has_fq:
        tap.host.run("tc qdisc del dev eth0 root")
    before = devices(tap.host)
    attach = tap.lbctl(f"attach {what} --shape", status=0 if has_fq else 1)
    assert ("no fq qdisc" in attach.stderr) != has_fq
    assert (devices(tap.host) != before) == (has_fq and what == "eth0")
    tap.lbctl("show", status=0 if has_fq else 1)


@needs_fq
def test_an_empty_zone_is_shaped_only_if_its_members_could_be(tap):
    """Otherwise each interface that came to join it would be turned away."""
    before = devices(tap.host)
    strace, attach = "strace -e trace=sendto", f"lbctl attach --zone z {SHAPE}"
    tap.lbctl("attach --zone z --flows 1024")
    (step,) = steps_that_add_fq(tap.host.run(f"{strace} -e write=all {attach}"))
    assert devices(tap.host) == before
    tap.lbctl("detach --zone z")

    tap.lbctl("attach --zone z --flows 1024")
    failed = tap.host.run(f"{strace} -e inject=sendto:error=ENOENT:when={step} {attach}", status=1)
    assert "no fq qdisc" in failed.stderr and devices(tap.host) == before
    assert_refused(tap, "flow 5/s --delay", "--shape")

    tap.host.run(f"{strace} -e inject=sendto:signal=KILL:when={step} {attach}", status=None)
    assert devices(tap.host) != before
    tap.lbctl("detach --gone")
    assert devices(tap.host) == before


def test_the_operators_qdisc_is_not_replaced(tap):
    tap.host.run("tc qdisc add dev eth0 root tbf rate 1mbit burst 10k limit 10k")
    before = devices(tap.host)
    error = tap.lbctl("attach eth0 --shape", status=1).stderr
    assert "tbf" in error and "tc qdisc del dev eth0 root" in error
    assert devices(tap.host) == before


@pytest.mark.host_only
@pytest.mark.parametrize("command", ["attach eth0", "detach eth0"])
def test_any_attach_or_detach_removes_the_ifb_of_a_deleted_interface(tap, command):
    """These are made by hand as --shape makes them, since that needs fq."""
    tap.attach()
    tap.host.ip("link add gone index 77 type veth peer name far0", "link add lbctl78 type ifb",
                "link add lbctl77 address 6e:62:00:00:00:4d type ifb",
                "link add kept index 79 type veth peer name far1",
                "link add lbctl79 address 6e:62:00:00:00:4f type ifb", "link delete gone")
    tap.lbctl(command)
    assert [ifb["ifname"] for ifb in tap.host.json("ip -j link show type ifb") if ifb] == [
        "lbctl78", "lbctl79"]


@pytest.mark.host_only
def test_a_device_with_the_ifbs_name_is_left_alone(tap):
    tap.host.ip(f"link add {ifb_name(tap)} type ifb")
    before = devices(tap.host)
    assert ifb_name(tap) in tap.lbctl("attach eth0 --shape", status=1).stderr
    tap.attach()
    tap.lbctl("detach eth0")
    assert devices(tap.host) == before


@pytest.mark.host_only
@pytest.mark.parametrize("options, named", [
    ("--shape --mode xdp", "--shape"),
    ("--queue 100", "--shape"),
    ("--shape --horizon 2h", "--horizon"),
    ("--shape --queue 0", "--queue"),
    ("--shape --queue 100000001", "--queue"),
])
def test_wrong_options_change_nothing(tap, options, named):
    before = devices(tap.host)
    assert named in tap.lbctl(f"attach eth0 {options}", status=2).stderr
    assert devices(tap.host) == before


def assert_refused(link, limit, remedy):
    assert remedy in link.lbctl(f"set-rate {limit}", status=2).stderr
    assert link.lbctl.stats()["limits"] == []


@pytest.mark.host_only
def test_delay_without_shape_is_refused(tap):
    assert_refused(tap.attach(), "flow 5/s --delay", "--shape")


@needs_fq
def test_fq_is_sized_as_asked_and_resized_with_packets_waiting(tap):
    tap.attach(options=f"{SHAPE} --queue 100 --horizon 10min")
    assert_refused(tap, "flow 100/s --burst 101 --delay", "--queue")
    assert_refused(tap, "flow 1/min --burst 11 --delay", "--horizon")
    tap.lbctl("set-rate flow 12/h --burst 2 --delay")
    tap.ingress.send([frames.udp()] * 2)

    tap.attach("set-rate flow 1/s --burst 200 --delay --egress", options="--queue 200 --horizon 1h")
    assert [(each["options"]["flow_limit"], each["options"]["horizon"])
            for each in fqs(tap.host)] == [(200, 3_600_000_000)] * 2
    assert "--queue" in tap.lbctl("attach eth0 --queue 100", status=2).stderr

    tap.host.run(f"tc qdisc change dev {ifb_name(tap)} root handle 6c62: fq flow_limit 1")
    tap.lbctl("set-rate flow 12/h --burst 5 --delay")
    tap.ingress.send([frames.udp()] * 3)
    assert tap.lbctl.stats()["shaping"]["ingress"] == {"working": True, "backlog": 1, "drops": 3}

    tap.host.run("tc qdisc replace dev eth0 root handle 1: tbf rate 1mbit burst 10k limit 10k")
    tap.lbctl("detach eth0")
    assert [each["kind"] for each in tap.host.json("tc -j qdisc show dev eth0")] == ["tbf"]


def assert_limited_but_not_cut_off(tap):
    capture = tap.ingress.capture()
    tap.ingress.traffic(frames.udp(), count=30, cpu=0).wait()
    assert capture.count() == 9


@needs_fq
def test_damage_is_seen_costs_one_packet_and_is_repaired(tap):
    before, ifb, owner = devices(tap.host), ifb_name(tap), tap.lbctl.as_user(OWNER)
    tap.attach("set-rate total 10/min --delay", options=f"{SHAPE} --owner {OWNER}")

    tap.host.ip(f"link set {ifb} down")
    assert working(owner) == {"egress"} and "ifb" in warnings(owner)
    assert_limited_but_not_cut_off(tap)
    tap.host.run("tc qdisc del dev eth0 root")
    assert working(owner) == set() and "pace egress" in warnings(owner)
    assert "attach" in owner("set-rate flow 5/s --delay --egress", status=1).stderr

    tap.attach("unset-rate total", "set-rate flow 10/min --delay")
    assert working(owner) == {"ingress", "egress"} and warnings(owner) == ""
    tap.host.ip(f"link del {ifb}")
    assert working(tap.lbctl) == {"egress"}
    assert_limited_but_not_cut_off(tap)
    tap.lbctl("detach eth0")
    assert devices(tap.host) == before


@needs_fq
@pytest.mark.parametrize("rate, stays", [("5mbit", False), ("5mbit --delay", True)])
def test_shaping_goes_with_its_option_unless_the_policy_needs_it(tap, rate, stays):
    (POLICIES / "eth0.conf").write_text(f"set-rate src {rate}\n")
    start(tap, "--shape")
    assert ("--shape" in restart(tap)) == stays == ("shaping" in tap.lbctl.stats())
