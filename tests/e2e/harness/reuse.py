"""Lets tests take over one another's attachment, since verifying its programs takes longer than
most tests do. Each test finds every map as `attach` left it, byte for byte."""
import contextlib
import os
import re
import socket
from pathlib import Path

from . import bpf
from .host import Host, words
from .lifecycle import SHARED_BPFFS, pins
from .network import Tap, fresh_network
from .sandbox import POLICIES, STATE

CHANGE_HOOKS = {"attach", "detach", "upgrade"}
LEAVE_THE_HOST_ALONE = {"traffic", "tcpdump", "jq", "grep", "head", "sort", "cat", "echo", "printf"}


def touches_only_maps(program, *arguments):
    """Or files, which are compared afterwards. When in doubt, it says no."""
    program = Path(program).name
    if program in ("sh", "bash") and arguments[-2:-1] in [("-c",), ("-ec",)]:
        commands = map(str.split, re.split(r"[\n|;&(`]", arguments[-1].replace("\\\n", "")))
        return all(touches_only_maps(*command) for command in commands if command)
    if program in ("ip", "tc"):
        return "show" in arguments
    if program == "lbctl":
        return not CHANGE_HOOKS.intersection(arguments)
    return program in LEAVE_THE_HOST_ALONE


def files():
    paths = (Path(folder, name) for top in ("/run", SHARED_BPFFS, STATE, POLICIES)
             for folder, folders, names in os.walk(top) for name in folders + names)
    return {path: (facts.st_ino, facts.st_mode, facts.st_uid, facts.st_size)
            for path in paths for facts in [path.lstat()]}


class WatchedHost(Host):
    """Notices what could change it, and hides an attachment that the test has not asked for."""

    is_changed = has_leftover = _is_harmless = False

    @contextlib.contextmanager
    def harmless(self, is_harmless=True):
        before, self._is_harmless = self._is_harmless, self._is_harmless or is_harmless
        try:
            yield
        finally:
            self._is_harmless = before

    def remove_leftover(self):
        if self.has_leftover:
            self.has_leftover = False
            with self.harmless():
                self.lbctl("detach eth0")

    def entered(self):
        if not self._is_harmless:
            self.remove_leftover()
            self.is_changed = True
        return super().entered()

    def spawn(self, command, **options):
        self.remove_leftover()
        with self.harmless(touches_only_maps(*words(command))):
            return super().spawn(command, **options)

    def socket(self, *arguments):
        with self.harmless(arguments[1:2] in [(socket.SOCK_RAW,), (socket.SOCK_DGRAM,)]):
            return super().socket(*arguments)


class ReusedTap(Tap):
    def __init__(self, network):
        super().__init__(WatchedHost("host1", network), "eth0", ethernet=True, queues=1)
        self.host.is_changed = False
        self._arguments, self._restorers, self._files = None, [], files()
        self._has_attached = False

    def _attach(self, arguments):
        if self._has_attached or self.host.is_changed:
            return super()._attach(arguments)
        self._has_attached = True
        if self.host.has_leftover and arguments == self._arguments:
            self.host.has_leftover = False
            for restore in self._restorers:
                restore()
            return
        if "--zone" in arguments or not self.has_only_maps_changed():
            return super()._attach(arguments)
        with self.host.harmless():
            super()._attach(arguments)
        self._arguments, self._files = arguments, files()
        self._restorers = [bpf.restorer(pin) for pin in pins().glob("lb_*")]

    def has_only_maps_changed(self):
        return not self.host.is_changed and files() == self._files

    @contextlib.contextmanager
    def lent(self):
        """For one test, whose processes, sockets and files in /run end with it."""
        self.host.has_leftover, self._has_attached = self._arguments is not None, False
        self.ingress = self.queues[0] = self._way_in(self.ingress.descriptor)
        vars(self).pop("egress", None)
        with contextlib.suppress(BlockingIOError):
            while os.read(self.ingress.descriptor, 1 << 16):
                pass
        with contextlib.ExitStack() as self.host.cleanup:
            yield self
        for path in set(Path("/run").iterdir()) - set(self._files):
            if path.is_file():
                path.unlink()


class TapKeeper(contextlib.ExitStack):
    """Keeps a tap from one test to the next, unless a test changes more than lbctl's maps."""

    _tap = None

    @contextlib.contextmanager
    def lend(self):
        self._tap = self._tap or ReusedTap(self.enter_context(fresh_network()))
        with self._tap.lent() as tap:
            yield tap
        if not tap.has_only_maps_changed():
            self._tap = None
            self.close()
