"""Four boots of systemd from one disk image, with a reboot and two power cuts between them.
harness/booted.py is what runs in each, and has the checks."""
import os
import subprocess

import pytest

from harness.lifecycle import make
from harness.sandbox import ROOT

pytestmark = [pytest.mark.host_only, pytest.mark.skipif(
    "LBCTL_REBOOT" not in os.environ, reason="it takes minutes: `make reboots` runs it")]


def test_all_holds_after_a_restart_a_reboot_and_a_power_cut(tmp_path):
    files, disk, notes = tmp_path / "files", tmp_path / "disk", tmp_path / "notes"
    make("--assume-old=all", "install", f"DESTDIR={files}")
    subprocess.run(["mkfs.ext4", "-q", disk, "64M"], check=True)
    notes.mkdir()
    for boot in range(4):
        subprocess.run(
            [ROOT / "tests/vm/run", os.environ["LBCTL_REBOOT"], ROOT / "tests/vm/boot-systemd",
             files, "/usr/bin/python3", "-B", "-m", "harness.booted", str(boot), notes],
            env={**os.environ, "VM_DISK": str(disk), "VM_OUTPUT": str(notes), "VM_INIT": "1"},
            cwd=ROOT / "tests/e2e", check=True)
