"""`lbctl save`, and what `stats` says of the saved policy."""
import json
import stat
from pathlib import Path

import pytest

from harness import sandbox
from harness.host import OWNER
from harness.sandbox import POLICIES, STATE
from harness.units import SMALL, restart, start

pytestmark = pytest.mark.host_only

FILE = POLICIES / "eth0.conf"
BY_HAND = "# Ann's notes\r\nset-list drop drop.txt\nset-rate\ttotal 0/s --from @drop  # spam\n"


@pytest.fixture
def etc(net):
    """A throwaway layer over /etc, with an empty POLICIES."""
    for folder in ("upper", "work"):
        Path("/run/etc", folder).mkdir(parents=True)
    net.enter_context(sandbox.mounted(
        b"overlay", b"/etc", b"lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work"))


def test_save_writes_what_show_prints_and_says_how_to_enable_the_unit(etc, net):
    tap = net.tap(dev="br-lan").attach("set-rate src 5/s", options=f"{SMALL} --owner {OWNER}")
    assert "needs root" in tap.lbctl.as_user(OWNER)("save", status=1).stderr
    POLICIES.rmdir()
    unit = tap.host.run("systemd-escape --template lbctl@.service br-lan").stdout.strip()
    assert f"enable --now '{unit.removesuffix('.service')}'" in tap.lbctl("save", umask=0o77).stdout
    assert (POLICIES / "br-lan.conf").read_text() == tap.lbctl("show").stdout
    tap.lbctl.as_user(OWNER)(f"apply {POLICIES}/br-lan.conf")

    tap.host.run(["cp", sandbox.ROOT / "packaging/systemd/lbctl@.service", "/etc/systemd/system"])
    tap.host.run(["systemctl", "--root=/", "enable", unit])
    assert "enable" not in tap.lbctl("save").stdout
    assert tap.lbctl.json("save") == {
        "schema": 1, "interface": "br-lan", "changed": False, "file": f"{POLICIES}/br-lan.conf",
        "state": f"{STATE}/netns:{tap.host.name}/br-lan", "unit": "lbctl@br\\x2dlan",
        "enabled": True}


def test_several_interfaces_each_get_their_own_file(net):
    host = net.host()
    for number in (0, 1):
        net.tap(host, f"eth{number}").attach(f"set-rate src {number + 1}/s", options=SMALL)
    host.lbctl(f"attach --zone my-vms {SMALL}")
    assert host.lbctl.json("save --dev eth1")["changed"] and not FILE.exists()
    saved = [*map(json.loads, host.lbctl("save --json").stdout.splitlines())]
    assert [each["unit"] for each in saved] == ["lbctl-zone@my-vms", "lbctl@eth0", "lbctl@eth1"]
    for name in ("eth0", "eth1", "my-vms"):
        assert (POLICIES / f"{name}.conf").read_text() == host.lbctl(f"show --dev {name}").stdout


def test_a_file_written_by_hand_is_left_alone_or_kept(tap):
    (POLICIES / "drop.txt").write_text("10.0.0.1\n")
    FILE.write_bytes(BY_HAND.encode())
    FILE.chmod(0o640)
    start(tap)
    assert not tap.lbctl.json("save")["changed"] and FILE.read_bytes() == BY_HAND.encode()
    for rate in (5, 6, 7):
        tap.lbctl(f"set-rate src {rate}/s")
        assert tap.lbctl.json("save").get("former_file") == (f"{FILE}.1" if rate == 5 else None)
        restart(tap)
    assert Path(f"{FILE}.1").read_bytes() == BY_HAND.encode()
    assert "\nset-list drop drop.txt\n" in FILE.read_text() and "<<" not in FILE.read_text()
    assert stat.S_IMODE(FILE.stat().st_mode) == 0o640

    edited = FILE.read_text() + "set-rate dst 1/s\n"
    FILE.write_text(edited)
    assert f"kept as {FILE}.2" in tap.lbctl("save").stdout
    assert Path(f"{FILE}.2").read_text() == edited


def test_a_link_stays_a_link_and_a_full_disk_leaves_the_file_whole(tap):
    (POLICIES / "real").write_text("set-rate src 1/s\n")
    FILE.symlink_to("real")
    tap.attach("set-rate src 2/s", options=SMALL)
    full = tap.lbctl.under("strace", "-o", "/run/trace", "-e", "inject=write:error=ENOSPC:when=1")
    assert "No space left" in full("save", status=1).stderr
    assert FILE.read_text() == "set-rate src 1/s\n" and len([*POLICIES.iterdir()]) == 2
    tap.lbctl("save")
    assert FILE.is_symlink() and "src 2/s" in FILE.read_text()


def test_another_namespace_does_not_get_the_hosts_file(etc, tap):
    tap.attach("set-rate src 2/s", options=SMALL)
    (STATE / "eth0/state").mkdir(parents=True)
    assert "--netns" in tap.lbctl("save", status=2).stderr
    assert "--saved" in tap.lbctl(f"save --netns {tap.host.name}").stdout and not FILE.exists()
    assert Path("/etc/netns", tap.host.name, "lbctl/eth0.conf").exists()
    tap.lbctl("detach eth0")
    start(tap)
    assert tap.lbctl.stats()["saved"]


@pytest.mark.parametrize("change, undo", [
    ("set-rate dst 1/s", "unset-rate dst"),
    ("set-rate src 8/s --for 10.0.0.1 --label b", "set-rate src 9/s --for 10.0.0.1 --label a"),
    ("set-rate src 9/s --for 10.0.0.1 --label b", "set-rate src 9/s --for 10.0.0.1 --label a"),
    ("set-rate src 99/s --for 10.0.0.1 --expire 1h", "unset-rate src --for 10.0.0.1 --boost"),
    ("allow --from 10.9.0.0/16", "unallow --from 10.9.0.0/16"),
    ("allow --proto tcp", "unallow --proto tcp"), ("set-parent site 9/s", "unset-parent site")])
def test_stats_tells_an_owner_whether_the_policy_is_the_saved_one(tap, change, undo):
    tap.attach("set-rate src 5/s", "set-rate src 9/s --for 10.0.0.1 --label a",
               options=f"{SMALL} --owner {OWNER}")
    owner = tap.lbctl.as_user(OWNER)
    assert "saved" not in owner.stats()
    tap.lbctl("save")
    owner(change)
    assert "differs from the saved one" in owner("stats --check").stdout
    owner(undo)
    assert owner.stats()["saved"] and "differs" not in owner("stats").stdout
    owner(change)
    tap.lbctl("save")
    restart(tap)
    assert owner.stats()["saved"]


def test_stats_follows_edits_of_the_file(tap):
    FILE.write_text("set-rate src 5/s --expire 1h\n")
    start(tap, f"--owner {OWNER}")
    owner = tap.lbctl.as_user(OWNER)
    restart(tap, f"--owner {OWNER}")
    assert owner.stats()["saved"] and not tap.lbctl.json("save")["changed"]
    for text, saved in [("set-rate src 6/s\n", False), ("nonsense\n", False), ("", False),
                        (tap.lbctl("show").stdout, True)]:
        FILE.write_text(text)
        assert owner.stats()["saved"] == saved and owner("stats").stderr == ""
    FILE.unlink()
    assert not owner.stats()["saved"]


def test_the_timer_stores_only_what_has_a_state_and_stats_warns_if_it_cannot(net, tap):
    tap.lbctl("save --refresh")
    tap.attach(options=SMALL)
    net.tap(tap.host, "eth1").attach(options=SMALL)
    tap.lbctl("save --state --dev eth0")
    tap.lbctl("ban 10.0.0.1 --dev eth0")
    (folder,) = STATE.glob("*/*")
    folder.chmod(0o777)
    assert "eth0" in tap.lbctl("save --refresh", status=1).stderr
    assert "could not be stored" in tap.lbctl("stats --check", status=1).stderr
    folder.chmod(0o700)
    assert tap.lbctl("save --refresh").stdout == ""
    tap.lbctl("stats --check")
    assert [*STATE.glob("*/*")] == [folder] and not FILE.exists()
