"""The state on disk: whole whatever happens to a save, checked when read, and no bar to a start."""
import contextlib
import ctypes
import random
import shutil
import signal
import stat
from pathlib import Path

import pytest
from pytest import approx

from harness import sandbox
from harness.frames import udp
from harness.lifecycle import THOROUGH, passing
from harness.sandbox import STATE
from harness.twins import stored_files

pytestmark = pytest.mark.host_only

PARTS = ["options", "policy", "lists", "bans", "usage", "counters", "levels", "regulars"]
WRITING = ("write,fsync,fchmod,openat,mkdir,mkdirat,link,linkat,symlink,symlinkat,rename,renameat,"
           "unlink,unlinkat,rmdir,flock").replace(",", ",?")
MS_RDONLY, MS_REMOUNT = 1, 32
SAVE = "save --state"


def set_up(tap):
    tap.attach("set-rate src 1/hour --burst 3 --ban 10d --name all",
               "set-rate src 1/hour --burst 500 --name all --for 192.0.2.1 --label alice",
               options="--flows 1000")
    advance(tap, 1)
    tap.lbctl("detach eth0 --keep")
    tap.lbctl("attach eth0")


def advance(tap, step):
    """Changes every part but the options and the regulars, in a way that tells the step."""
    tap.lbctl("set-list step -", input=f"10.0.0.{step}")
    tap.lbctl(f"set-rate total {step}/hour --from @step --name step")
    tap.lbctl(f"ban 10.1.0.{step}")
    tap.ingress.send([udp()] + [udp(f"10.2.0.{step}")] * 4)


def steps_in(lbctl):
    """The step that each part says that it is from."""
    causes = [ban["cause"] for ban in lbctl.json("bans")["bans"]]
    return {"policy": round(lbctl.limit("step")["rate"]["per_second"] * 3600),
            "lists": int(lbctl.json("lists step")["addresses"][0].rpartition(".")[2]),
            "bans": causes.count("manual"), "levels": causes.count("limit"),
            "usage": lbctl.json("usage")["customers"][0]["passed"]["packets"],
            "counters": lbctl.counts("all")[1]}


def folder_of(host):
    return STATE / f"netns:{host.name}" / "eth0"


def step_on_disk(tap, spare):
    """Starts another host from a copy of the disk, which must be of one step."""
    shutil.rmtree(folder_of(spare.host), ignore_errors=True)
    shutil.copytree(folder_of(tap.host), folder_of(spare.host), symlinks=True)
    assert spare.lbctl("attach eth0").stderr == ""
    (step,) = set(steps_in(spare.lbctl).values())
    spare.lbctl("detach eth0")
    return step


def test_the_files_are_roots_alone_and_only_those_that_changed_are_written(tap):
    set_up(tap)
    tap.lbctl(SAVE)
    for path in [*STATE.glob("**/*")]:
        assert path.is_symlink() or (path.stat().st_uid, stat.S_IMODE(path.stat().st_mode)) == (
            0, 0o700 if path.is_dir() else 0o600), path
    before = stored_files(STATE)
    assert sorted(before) == sorted(PARTS)

    def written_by_a_save():
        earlier = stored_files(STATE)
        tap.lbctl(SAVE)
        # The host's own MLD reports can move a counter at any time.
        return {name for name, file in stored_files(STATE).items() if file != earlier[name]} - {
            "counters"}

    assert written_by_a_save() == set()
    tap.lbctl("ban 10.9.9.9 --expire 1h")
    assert written_by_a_save() == {"bans"}
    assert written_by_a_save() == set()
    tap.ingress.send([udp()])
    assert written_by_a_save() == {"usage", "levels"}


def test_a_save_syncs_the_files_and_their_folder_before_it_moves_the_link(tap):
    set_up(tap)
    advance(tap, 2)
    tap.lbctl.under("strace", "-y", "-o", "/run/trace", "-e",
                    "trace=write,fsync,?rename,?renameat")(SAVE)
    calls = [line for line in Path("/run/trace").read_text().splitlines() if str(STATE) in line]
    (moved,) = [at for at, call in enumerate(calls) if call.startswith("rename")]
    written, synced = ({call.partition("<")[2].partition(">")[0] for call in calls[:moved]
                        if call.startswith(name)} for name in ("write", "fsync"))
    assert len(written) >= 6 and written | {str(Path(path).parent) for path in written} <= synced
    assert calls[moved + 1].startswith("fsync") and f"<{folder_of(tap.host)}>" in calls[moved + 1]


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
def test_a_save_that_is_stopped_at_any_call_leaves_the_old_state_or_the_new(net, tap, fault):
    set_up(tap)
    spare, seen, faults = net.tap(), {}, []

    def traced(*options):
        return tap.lbctl.under("strace", "-y", "-o", "/run/trace", "-e", f"trace={WRITING}",
                               *options)(SAVE, status=None)

    shutil.copytree(STATE, "/run/before", symlinks=True)
    advance(tap, 2)
    assert traced().returncode == 0
    for line in Path("/run/trace").read_text().splitlines()[:-1]:
        call = line.partition("(")[0]
        seen[call] = seen.get(call, 0) + 1
        if str(STATE) in line:
            faults.append(f"inject={call}:{fault}:when={seen[call]}")
    outcomes = set()
    for each in faults if THOROUGH else [*random.Random(1).sample(faults, 12), faults[-1]]:
        shutil.rmtree(folder_of(tap.host))
        shutil.copytree("/run/before", STATE, symlinks=True, dirs_exist_ok=True)
        result = traced("-e", each)
        step = step_on_disk(tap, spare)
        print(each, result.returncode, step, result.stderr)
        assert result.returncode in (0, 1, -signal.SIGKILL) and (step == 2 or result.returncode)
        outcomes.add(step)
        tap.lbctl(SAVE)
    assert outcomes == {1, 2} and step_on_disk(tap, spare) == 2


def remount(options, flags=0):
    sandbox.libc("mount", None, bytes(STATE), None, ctypes.c_ulong(MS_REMOUNT | flags), options)


@contextlib.contextmanager
def full_disk(pages_left=2):
    remount(b"size=%d" % (shutil.disk_usage(STATE).used + 4096 * pages_left))
    yield "No space left"
    remount(b"size=64m")


@contextlib.contextmanager
def read_only_disk():
    remount(b"", MS_RDONLY)
    yield "Read-only"
    remount(b"")


@pytest.mark.parametrize("bad_disk", [full_disk, read_only_disk])
def test_a_disk_that_takes_nothing_keeps_the_old_state_and_the_limits(net, tap, bad_disk):
    set_up(tap)
    advance(tap, 2)
    with bad_disk() as cause:
        for command in [SAVE, "detach eth0 --keep", "detach eth0"]:
            assert cause in tap.lbctl(command, status=1).stderr
        assert set(steps_in(tap.lbctl).values()) == {2}
        assert cause in tap.lbctl("detach eth0 --keep --force").stderr
        tap.lbctl("attach eth0")
        assert set(steps_in(tap.lbctl).values()) == {1}


def test_a_warning_under_a_lock_comes_when_the_lock_is_let_go(tap):
    tap.attach()
    with read_only_disk():
        both = tap.lbctl.under("sh", "-c", '"$@" 2>&1', "sh")("detach eth0 --keep --force").stdout
    assert both.index("is not kept") < both.index("Detached")


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[random.Random(path.name).randrange(len(data))] ^= 4
    path.write_bytes(data)


DAMAGE = [flip_a_bit, lambda path: path.write_bytes(path.read_bytes()[:-1]),
          lambda path: path.write_bytes(b""),
          lambda path: shutil.copy(path.with_name("bans"), path)]


@pytest.mark.parametrize("part", PARTS)
def test_a_damaged_part_is_set_aside_and_named_and_the_rest_holds(tap, part):
    set_up(tap)
    policy = tap.lbctl.policy()
    tap.lbctl("detach eth0 --keep")
    path = folder_of(tap.host) / "state" / part
    DAMAGE[PARTS.index(part) % 3 if part != "regulars" else 3](path)
    damaged = path.read_bytes()
    aside = folder_of(tap.host) / f"damaged-{part}"
    assert str(aside) in tap.lbctl("attach eth0").stderr and aside.read_bytes() == damaged
    assert passing(tap, "10.1.0.1") == ["10.1.0.1"] * (part == "bans")
    assert passing(tap, "10.2.0.1") == ["10.2.0.1"] * (part in ("policy", "counters", "levels"))
    assert len(tap.lbctl.json("lists")["lists"]) == (part != "lists")
    if part not in ("policy", "lists"):
        assert tap.lbctl.policy() == policy
    if part != "policy":
        assert tap.ingress.passed([udp("10.3.0.1")] * 9) == 3
    tap.lbctl("detach eth0 --keep")
    assert "damaged" not in tap.lbctl("attach eth0").stderr


def test_a_folder_that_others_can_write_is_not_believed(tap):
    set_up(tap)
    tap.lbctl("detach eth0 --keep")
    folder_of(tap.host).chmod(0o777)
    assert "only root can write" in tap.lbctl("attach eth0").stderr
    assert tap.lbctl.stats()["limits"] == []


def seconds_left(lbctl):
    return {ban["src"]: ban.get("seconds_left") for ban in lbctl.json("bans")["bans"]}


@pytest.mark.parametrize("days, left", [(15, 5), (19.99, 0.01), (21, None), (-9000, 20)])
def test_bans_end_when_they_were_due_however_long_the_machine_was_down(tap, days, left):
    """The ban has then begun before the kernel's clock did, and its level outlasts it. A clock
    that comes back in the past is taken to have stood still."""
    tap.attach("set-rate src 1/day --burst 30 --ban 20d", "ban 10.0.0.1 --expire 20d")
    tap.ingress.send([udp()] * 31)
    tap.lbctl("detach eth0 --keep")
    later = tap.lbctl.under("faketime", "--exclude-monotonic", "-f", f"{days * 86400:+.0f}s")
    later("attach eth0")
    due = {} if left is None else approx(dict.fromkeys(["10.0.0.1", "192.0.2.1"], left * 86400),
                                         abs=30)
    assert seconds_left(later) == due
    assert passing(tap, "10.0.0.1", "192.0.2.1") == ["10.0.0.1", "192.0.2.1"] * (left is None)


def test_detach_keeps_only_unread_usage_and_the_next_attach_takes_it_up_once(tap):
    set_up(tap)
    tap.lbctl("detach eth0")
    tap.lbctl("attach eth0")
    assert tap.lbctl.stats()["limits"] == [] and tap.lbctl.json("bans")["bans"] == []
    assert tap.lbctl.json("usage")["customers"][0]["passed"]["packets"] == 1
    assert not folder_of(tap.host).exists()


def test_detach_forgets_a_state_that_is_only_on_disk(tap):
    tap.attach("set-rate src 0/s")
    tap.lbctl("detach eth0 --keep")
    tap.lbctl("detach eth0")
    assert [*STATE.iterdir()] == []
    tap.lbctl("detach eth0", status=1)


def test_a_deleted_interfaces_usage_is_kept_when_it_is_forgotten(net, tap):
    set_up(tap)
    tap.host.ip("link delete eth0")
    tap.lbctl("detach --gone")
    net.tap(tap.host).lbctl("attach eth0")
    assert tap.lbctl.json("usage")["customers"][0]["passed"]["packets"] == 1


def test_namespaces_keep_their_states_apart(net, tap):
    set_up(tap)
    other = net.tap().attach()
    assert other.lbctl.stats()["limits"] == []
    other.lbctl("detach eth0")
    assert step_on_disk(tap, other) == 1
