"""sync on one or two hosts: logging in, what it says, and a policy that changes under it."""
import os
import shutil
from pathlib import Path

import pytest

from harness.fleet import REDIS_ADDRESS, REDIS_SOCKET, REDIS_URL, Fleet
from harness.frames import udp
from harness.host import OWNER, STRANGER, let_pass, wait_until
from harness.lifecycle import PINS

pytestmark = pytest.mark.host_only

PASSWORD = "correct horse %s"


@pytest.fixture
def fleet(net):
    fleet = Fleet(net)
    fleet.redis.start()
    return fleet


def await_log(member, text):
    wait_until(lambda: text in member.log())


@pytest.mark.parametrize("arguments, cause", [
    ("sync", "--redis URL"),
    (f"sync --redis redis://:secret@{REDIS_ADDRESS}", "--password-file"),
    (f"sync --redis rediss://{REDIS_ADDRESS}", "TLS"),
    (f"sync --redis redis://user@{REDIS_ADDRESS}", "needs a password"),
    (f"sync --redis {REDIS_URL} --password-file /run/missing", "No such file"),
    (f"sync --redis {REDIS_URL} --node ''", "--node"),
    ("set-rate src 5/s --shared web", "total"),
])
def test_wrong_input_is_refused(tap, arguments, cause):
    error = tap.attach(options="--flows 1000").lbctl(arguments, status=2).stderr
    assert cause in error and "secret" not in error


def test_it_needs_an_interface_of_its_own(fleet):
    fleet.add().tap.lbctl.as_user(STRANGER)(f"sync --redis {REDIS_URL}", status=1)
    assert "attach" in fleet.redis.host.lbctl(f"sync --redis {REDIS_URL}", status=1).stderr


def test_passwords_come_from_a_file_or_the_environment_and_are_never_printed(net):
    fleet = Fleet(net)
    fleet.redis.start(f"--requirepass '{PASSWORD}'")
    by_file, by_variable = fleet.add(), fleet.add()
    command = f"sync --redis {REDIS_URL} --verbose"
    assert "wants a password" in by_file.lbctl(command, status=1).stderr
    refused = by_file.lbctl(command, status=1, env={"LBCTL_REDIS_PASSWORD": "wrong horse"})
    assert "refused the password" in refused.stderr

    Path("/run/password").write_text(PASSWORD + "\r\n")
    by_file.start_sync(f"--redis {REDIS_URL}/2 --password-file /run/password")
    by_variable.start_sync(f"--redis unix://{REDIS_SOCKET} --verbose",
                           env={"LBCTL_REDIS_PASSWORD": PASSWORD})
    by_file.await_lease(hosts=1)  # each in a database of its own
    by_variable.await_lease(hosts=1)
    assert "horse" not in refused.stderr + by_file.log() + by_variable.log()


def test_the_manuals_redis_user_has_all_that_it_needs(fleet):
    manual = Path(__file__).parents[2].joinpath("docs/fleet.md").read_text()
    rules = manual[manual.index("ACL SETUSER"):].split("```")[0].replace("\\\n", "")
    assert fleet.redis.cli(rules) == "OK\n"
    member = fleet.add().start_sync(f"--redis redis://lbctl@{REDIS_ADDRESS}/1",
                                    env={"LBCTL_REDIS_PASSWORD": "PASSWORD"})
    member.await_lease(hosts=1)
    fleet.redis.cli("-n 1 del lbctl:1:{web}:packets:due")
    wait_until(lambda: fleet.redis.cli("-n 1 dbsize") == "5\n")
    member.lbctl("unset-rate total")
    await_log(member, "left")
    assert fleet.redis.cli("acl log").strip() == ""


def test_a_password_for_a_redis_without_one_is_named_as_the_cause(fleet):
    refused = fleet.add().lbctl(f"sync --redis {REDIS_URL}", status=1,
                                env={"LBCTL_REDIS_PASSWORD": PASSWORD})
    assert "has no password set" in refused.stderr and "horse" not in refused.stderr


def test_it_reconnects_after_a_failover_whatever_its_password(net):
    """The refusal is not shown, since it happens to hold the password."""
    fleet = Fleet(net)
    fleet.redis.start(f"--requirepass replica --replicaof {REDIS_ADDRESS} 1")
    member = fleet.add().start_sync(env={"LBCTL_REDIS_PASSWORD": "replica"})
    await_log(member, "trying again")
    fleet.redis.cli("-a replica replicaof no one")
    member.await_lease(hosts=1)
    assert "replica" not in member.log()


def test_it_waits_for_redis_and_stops_cleanly(net):
    fleet = Fleet(net)
    member = fleet.add().start_sync()
    await_log(member, "Connection refused")
    fleet.redis.start()
    member.await_lease(hosts=1)
    fleet.redis.cli("script flush")
    await_log(member, "NOSCRIPT")
    wait_until(lambda: member.log().count("answers again") == 2)
    member.sync.terminate()
    assert member.sync.wait() == 0


def test_hosts_that_disagree_are_told_and_the_lowest_rate_holds(fleet):
    high = fleet.add().start_sync()
    low = fleet.add("set-rate total 400/s --shared web")
    low.start_sync(f"--redis {REDIS_URL} --node 'low\x1b[2J\r\n%n'")
    await_log(high, r"1000/s here, 400/s on low\x1b[2J")
    await_log(low, "400/s here, 1000/s on")
    assert "\x1b" not in high.log() + low.log()
    assert high.await_lease(hosts=2)["hosts_disagree"]
    wait_until(lambda: high.pool()["share_per_second"] == pytest.approx(200, rel=0.01))
    assert "disagree" in high.lbctl("stats").stdout
    assert "lbctl_pool_hosts{" in high.lbctl("metrics").stdout

    low.lbctl("set-rate total 1000/s --shared web")
    await_log(high, "agree on the rate again")
    low.lbctl("set-rate total 10mbit --shared web")
    for member in high, low:
        await_log(member, "disagree about the unit")
    assert low.await_lease(hosts=1)["share_per_second"] == pytest.approx(1_250_000)


def test_every_interface_counts_as_a_host_whatever_the_names(fleet, net):
    twin, member = fleet.add(), fleet.add()
    net.tap(member.tap.host, dev="eth1").attach(
        "set-rate total 1000/s --shared web --name out --egress",
        "set-rate total 5/s --shared other --name other", options=f"--flows 1000 --owner {OWNER}")
    for each in twin, member:
        each.start_sync(f"--redis {REDIS_URL} --node localhost")
    twin.await_lease(hosts=3)
    member.await_lease(hosts=3, name="out", dev="eth1")
    member.await_lease(hosts=1, name="other", dev="eth1")


def test_an_error_in_one_pool_spares_the_others(fleet):
    fleet.redis.cli("set lbctl:1:{web}:packets:state occupied")
    member = fleet.add()
    member.lbctl("set-rate total 5/s --shared other --name z")
    member.start_sync().await_lease(hosts=1, name="z")
    assert member.log().count("WRONGTYPE") == 1
    assert member.pool("total")["lease"] == "none"


def test_it_follows_resets_removals_and_attachments(fleet):
    other, member = fleet.add().start_sync(), fleet.add().start_sync()
    member.offer(100)
    member.await_lease(hosts=2)
    member.lbctl("stats --reset")
    member.tap.attach(options="--flows 2000")
    let_pass(3.5, "a lease that is not renewed would lapse")
    assert member.pool()["lease"] == "held" and "left" not in member.log()

    member.lbctl("unset-rate total")
    other.await_lease(hosts=1)
    member.lbctl("set-rate total 1000/s --shared web")
    other.await_lease(hosts=2)
    member.tap.lbctl("detach eth0")
    other.await_lease(hosts=1)
    member.tap.attach("set-rate total 1000/s --shared web", options=f"--owner {OWNER}")
    member.await_lease(hosts=2)


@pytest.mark.parametrize("mode, end", [
    ("xdp", "lbctl detach eth0"), ("tc", "lbctl detach eth0"), ("xdp", "ip link delete eth0")])
def test_a_limit_that_it_can_no_longer_read_keeps_its_place_in_the_pool(fleet, mode, end):
    other, member = fleet.add().start_sync(), fleet.add().start_sync()
    member.await_lease(hosts=2)
    member.tap.attach(mode=mode, options=f"--owner {STRANGER}")
    await_log(member, "can no longer read")
    wait_until(lambda: member.tap.lbctl.limit()["pool"]["lease"] == "lapsed")
    assert other.pool()["hosts"] == 2 and "left" not in member.log()
    member.tap.host.run(end)
    other.await_lease(hosts=1)


def test_a_limit_whose_pins_are_lost_keeps_its_place_in_the_pool(fleet):
    member = fleet.add().start_sync()
    member.await_lease(hosts=1)
    member.tap.host.run(["umount", "--lazy", PINS])
    await_log(member, "can no longer read")
    assert "left" not in member.log()
    member.tap.lbctl("detach eth0")
    await_log(member, "left")


def test_a_second_sync_on_one_host_is_pointed_out(fleet):
    member = fleet.add().start_sync().start_sync()
    await_log(member, "another sync")
    assert member.pool()["hosts"] == 1


def test_the_burst_is_shared_and_a_new_share_does_not_refill_it(fleet):
    limit = "set-rate total 1/h --burst 100 --shared web"
    member, other = fleet.add(limit).start_sync(), fleet.add(limit).start_sync()
    member.await_lease(hosts=2)
    assert member.tap.ingress.passed([udp()] * 200) == pytest.approx(50, abs=1)
    other.lbctl("unset-rate total")
    member.await_lease(hosts=1)
    assert member.tap.ingress.passed([udp()] * 200) <= 2


@pytest.mark.parametrize("server", ["redis-server", os.environ.get("LBCTL_REDIS_6", "/redis-6")],
                         ids=["debian", "redis-6"])
def test_sync_leaves_a_redis_that_was_demoted_for_the_new_primary(net, server):
    def cli(name, command):
        return tap.host.run(f"redis-cli -s /run/{name}.sock {command}", status=None).stdout

    if not shutil.which(server):
        pytest.skip("`make neighbours` fetches Redis 6, with micromamba")
    tap = net.tap().attach("set-rate total 1000/s --shared web", options="--flows 1000")
    for name in ("old", "new"):
        tap.host.spawn(f"{server} --port 0 --unixsocket /run/{name}.sock --save '' --dir /run")
        wait_until(lambda: cli(name, "ping"))
    primary = Path("/run/primary.sock")
    primary.symlink_to("old.sock")
    tap.lbctl.spawn(f"sync --redis unix://{primary}")
    wait_until(lambda: "lbctl" in cli("old", "keys *"))
    primary.unlink()
    primary.symlink_to("new.sock")
    assert "OK" in cli("old", "replicaof 127.0.0.1 1")
    wait_until(lambda: "lbctl" in cli("new", "keys *"))
