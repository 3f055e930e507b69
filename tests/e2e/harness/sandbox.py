"""Cuts this process off from the machine's network, /run, bpffs and lbctl's own folders."""
import contextlib
import ctypes
import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("LBCTL_BUILD", ROOT / "build")).resolve()
BINARY = Path(os.environ.get("LBCTL_BINARY", BUILD / "lbctl")).resolve()
RELEASES = {version: Path(os.environ.get("LBCTL_RELEASED", BUILD / "released"), version,
                          "lbctl").resolve() for version in ("0.1", "0.2")}
LAST_RELEASE = [*RELEASES][-1]
RELEASED = RELEASES[LAST_RELEASE]
EMULATED = "LBCTL_EMULATED" in os.environ
# Where every user can run the binary from, wherever the checkout is.
INSTALLED = Path("/run/bin/lbctl")
STATE, POLICIES = Path("/var/lib/lbctl"), Path("/etc/lbctl")

CLONE_NEWNS, CLONE_NEWNET = 0x20000, 0x40000000
MS_REC, MS_PRIVATE, MS_SHARED = 0x4000, 0x40000, 0x100000
MNT_DETACH = 2

_libc = ctypes.CDLL(None, use_errno=True)


def libc(function, *arguments):
    if getattr(_libc, function)(*arguments) < 0:
        error = ctypes.get_errno()
        raise OSError(error, f"{function}{arguments}: {os.strerror(error)}")


def isolate():
    if os.geteuid() != 0:
        raise SystemExit("Making network namespaces needs root: run this with sudo.")
    libc("unshare", CLONE_NEWNS | CLONE_NEWNET)
    libc("mount", None, b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None)
    os.umask(0o022)
    for folder in (STATE, POLICIES):
        if not folder.exists():
            make_mount_point(folder)
    os.environ["PATH"] = f"{INSTALLED.parent}:/usr/sbin:/usr/bin:/sbin:/bin"
    for name in list(os.environ):
        if name.startswith(("SUDO_", "SSH_", "MAKE", "MFLAGS")):
            del os.environ[name]


@contextlib.contextmanager
def mounted(kind, path, options):
    libc("mount", kind, path, kind, ctypes.c_ulong(0), options)
    try:
        libc("mount", None, path, None, ctypes.c_ulong(MS_SHARED), None)
        yield
    finally:
        _libc.umount2(path, MNT_DETACH)


def make_mount_point(folder):
    """Makes the folder in a layer over its parent, which only this process and its children see."""
    with mounted(b"tmpfs", b"/run", b"mode=755"):
        Path("/run/upper", folder.name).mkdir(parents=True)
        Path("/run/work").mkdir()
        libc("mount", b"overlay", bytes(folder.parent), b"overlay", ctypes.c_ulong(0),
             b"lowerdir=%s,upperdir=/run/upper,workdir=/run/work" % bytes(folder.parent))


def install(binary, path):
    path.parent.mkdir(exist_ok=True)
    shutil.copyfile(binary, path)
    path.chmod(0o755)


@contextlib.contextmanager
def fresh_machine():
    """An empty /run, bpffs, STATE and POLICIES, and lbctl on the PATH."""
    with (mounted(b"tmpfs", b"/run", b"mode=755"), mounted(b"bpf", b"/sys/fs/bpf", b"mode=700"),
          mounted(b"tmpfs", bytes(STATE), b"mode=700"),
          mounted(b"tmpfs", bytes(POLICIES), b"mode=755")):
        INSTALLED.parent.mkdir()
        if BINARY.exists():
            install(BINARY, INSTALLED)
        yield
