"""What the units run, without systemd."""
import shutil

from .sandbox import STATE

SMALL = "--flows 1000"


def start(link, options="", status=0):
    """Returns what the journal would get of warnings and errors."""
    return link.lbctl(f"attach {link.dev} --saved {SMALL} {options}", status=status).stderr


def stop(link):
    link.lbctl(f"detach --keep {link.dev}")


def restart(link, options=""):
    stop(link)
    return start(link, options)


def cut_power(link):
    """Loses the attachment, and leaves the disk as it is."""
    shutil.copytree(STATE, "/run/disk", symlinks=True)
    link.lbctl(f"detach {link.dev}")
    for folder in STATE.iterdir():
        shutil.rmtree(folder)
    shutil.copytree("/run/disk", STATE, symlinks=True, dirs_exist_ok=True)
    shutil.rmtree("/run/disk")
