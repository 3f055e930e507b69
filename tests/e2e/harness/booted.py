"""What each boot of test_reboot.py does, as a service of the guest's systemd. Notes go from one
boot to the next by way of the host, so that a power cut does not take them."""
import fcntl
import json
import os
import shlex
import struct
import subprocess
import sys
import time
from pathlib import Path

from . import frames
from .billing import Biller
from .host import OWNER, let_pass
from .network import IFF_NO_PI, IFF_TAP, TUNSETIFF
from .sandbox import EMULATED

ALICE, LISTED, BANNED, BRIEFLY, OFFENDER, UNSAVED, OTHER = (f"10.0.0.{n}" for n in range(1, 8))
REGULARS = [f"10.1.0.{n}" for n in range(20)]
BRIEF_BAN, MINUTE = 240, 60  # seconds


def run(command, **options):
    return subprocess.run(shlex.split(command), check=True, stdout=subprocess.PIPE, text=True,
                          **options).stdout


def report(command):
    return json.loads(run(f"lbctl {command} --json"))


def say(text):
    print(f"boot {sys.argv[1]}: {text}", flush=True)


def send(*sources):
    with open("/dev/net/tun", "r+b", buffering=0) as tap:
        fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", b"eth0", IFF_TAP | IFF_NO_PI))
        for source in sources:
            tap.write(frames.ether(frames.udp(source)))


def limit(name):
    (found,) = [each for each in report("stats")["interfaces"][0]["limits"] if each["name"] == name]
    return found


def passing(*sources):
    """How many get as far as being passed by the limit that all of them meet."""
    before = limit("fair")["passed"]["packets"]
    send(*sources)
    return limit("fair")["passed"]["packets"] - before


def ends_of_bans():
    """Each as the earliest and the latest moment that the report allows."""
    before, bans = time.time(), report("bans")["bans"]
    return {ban["src"]: [before + ban["seconds_left"], time.time() + ban["seconds_left"]]
            for ban in bans}


def unread():
    return report("usage alice")["customers"][0]["passed"]["packets"]


def bill(notes):
    """As an owner, who cannot write to the disk."""
    start = time.monotonic()
    notes["readings"].append(run("lbctl usage --reset --json", user=OWNER, group="lbctl"))
    say(f"an owner's reading took {time.monotonic() - start:.1f} s")


def check_that_all_holds(notes):
    run("systemctl is-active lbctl@eth0 lbctl-save.timer lbctl-save.path")
    run("lbctl stats --check")
    assert report("show") == notes["shown"]
    assert limit("fair")["fair"]["regulars"] >= len(REGULARS)
    assert (passing(LISTED, BANNED, OFFENDER, UNSAVED), passing(OTHER)) == (0, 1)
    ends = ends_of_bans()
    for source in (BANNED, OFFENDER):
        (earliest, latest), due = ends[source], notes["ends"][source]
        off = max(earliest - due[1], due[0] - latest, 0)
        say(f"the ban on {source} ends within {off:.1f} s of when it was due")
        assert off < 1


def set_up_restart_and_reboot(notes):
    run("lbctl attach eth0 --flows 1000")
    run("lbctl apply -", input=f"""set-rate src 1/hour --burst 30 --ban 2h --name plans
        set-rate src 9000/s --name plans --for {ALICE} --label alice
        set-rate total 100000/s --drop fair --name fair""")
    command = run("lbctl save").rpartition("sudo ")[2]
    say(f"save advises: {command.strip()}")
    run(command)

    run("lbctl set-list drop -", input=LISTED)
    run("lbctl set-rate total 0/s --from @drop")
    run(f"lbctl set-rate total 0/s --from {UNSAVED}")
    run(f"lbctl ban {BANNED} --expire 1h")
    send(*REGULARS, *[OFFENDER] * 31, *[ALICE] * 100)
    let_pass(3, "those who come again count as regulars")
    send(*REGULARS)
    notes.update(shown=report("show"), ends=ends_of_bans(), readings=[])
    run("systemctl restart lbctl@eth0")
    check_that_all_holds(notes)
    assert unread() == 100
    run(f"lbctl ban {BRIEFLY} --expire {BRIEF_BAN}s")
    send(*[ALICE] * 20)
    notes["ends"] = ends_of_bans()
    return "systemctl reboot"


def brief_ban_holds(notes):
    """Checks it against the clock, since a busy host may take longer to boot than it lasts."""
    earliest, latest = notes["ends"][BRIEFLY]
    before = time.time()
    holds = not passing(BRIEFLY)
    assert before < latest + 1 if holds else time.time() > earliest - 1
    return holds


def count_on_and_lose_power(notes):
    """Nothing but the timer stores the state here."""
    assert unread() == 120
    check_that_all_holds(notes)
    say(f"the brief ban has {notes['ends'][BRIEFLY][0] - time.time():.0f} s left")
    notes["sent"], start = [], time.monotonic()
    while brief_ban_holds(notes) or time.monotonic() < start + 1.5 * MINUTE:
        send(ALICE)
        notes["sent"].append(time.time())
        let_pass(1, "a packet is billed each second")
    notes["cut"] = time.time()


def bill_and_lose_power(notes):
    kept = unread() - 120
    missing = notes["cut"] - [*notes["sent"], notes["cut"]][kept]
    say(f"{kept} of {len(notes['sent'])} packets are kept; the last {missing:.0f} s are missing")
    assert kept > 0 and missing <= MINUTE
    check_that_all_holds(notes)
    send(*[ALICE] * 7)
    bill(notes)
    notes["billed"] = 120 + kept + 7


def bill_again(notes):
    send(*[ALICE] * 3)
    biller = Biller()
    for _ in range(2):
        bill(notes)
    for reading in notes["readings"]:
        biller.take(reading)
    say(f"{biller.packets['alice']} packets are billed, of {notes['billed'] + 3}")
    assert biller.packets["alice"] == notes["billed"] + 3
    run("systemctl reload lbctl@eth0")
    assert report("stats")["interfaces"][0]["saved"]
    run("systemctl stop lbctl@eth0")
    assert not run("systemctl list-units --no-legend --state=active,failed lbctl-save* lbctl@*")


def main():
    assert EMULATED, "this cuts the power of the machine that it runs on"
    boot = [set_up_restart_and_reboot, count_on_and_lose_power, bill_and_lose_power,
            bill_again][int(sys.argv[1])]
    earlier = Path(sys.argv[2], "notes")
    notes = json.loads(earlier.read_text()) if earlier.exists() else {}
    try:
        ending = boot(notes)
    except Exception:
        os.system("journalctl --no-pager --boot --lines=60")
        raise
    Path("/vm/out/notes").write_text(json.dumps(notes))
    Path("/vm/status").write_text("0")
    if ending:
        run(ending)
    else:
        Path("/proc/sysrq-trigger").write_text("b")  # at once, with nothing synced


if __name__ == "__main__":
    main()
