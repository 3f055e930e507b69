"""A network namespace, and the commands and sockets in it."""
import contextlib
import json
import os
import shlex
import signal
import socket
import subprocess
import time
from pathlib import Path

from .sandbox import CLONE_NEWNET, EMULATED, LAST_RELEASE, RELEASES, install, libc

OWNER, STRANGER = 60001, 60002  # users that need no account
CPUS = sorted(os.sched_getaffinity(0))
PATIENCE = 300 if EMULATED else 60  # seconds


def wait_until(condition, seconds=PATIENCE / 4):
    """Returns the first true value of condition(). A costly one is asked less often."""
    asked = time.monotonic()
    deadline = asked + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(min(0.01 + time.monotonic() - asked, 0.05))
        asked = time.monotonic()
    return value


def let_pass(seconds, so_that):
    """Only for time that is itself under test, as when a bucket leaks, or that paces a sender.
    `so_that` tells the reader which. Whatever can be seen to happen is for wait_until()."""
    time.sleep(seconds)


def sleep_until(moment):
    time.sleep(max(0, moment - time.monotonic()))


@contextlib.contextmanager
def on_cpu(cpu, realtime=False):
    """Runs this thread on one CPU for a while; if `realtime`, ahead of every ordinary process."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {cpu})
    try:
        if realtime:
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        os.sched_setaffinity(0, before)


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def zstd(data):
    return subprocess.run(["zstd", "-q"], input=data, capture_output=True, check=True).stdout


def words(command):
    return shlex.split(command) if isinstance(command, str) else [str(word) for word in command]


def _end(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)


class Host:
    def __init__(self, name, cleanup):
        self.name, self.cleanup = name, cleanup
        subprocess.run(["ip", "netns", "add", name], check=True)
        self._namespace = cleanup.enter_context(open(f"/run/netns/{name}"))
        self.lbctl = Lbctl(self)
        self.ip("link set lo up")
        self.sysctl("ipv4/ip_forward", 0)  # a new namespace takes the machine's setting

    def close(self):
        """Lets go of the namespace, which ends once it has no name, process or socket either."""
        self._namespace.close()

    @contextlib.contextmanager
    def entered(self):
        """Moves this thread into the namespace for a while, as `nsenter --net` would."""
        with open("/proc/thread-self/ns/net") as home:
            libc("setns", self._namespace.fileno(), CLONE_NEWNET)
            try:
                yield
            finally:
                libc("setns", home.fileno(), CLONE_NEWNET)

    def spawn(self, command, user=None, group=None, env=None, **options):
        """A Popen with text pipes, killed at the end of the test if it still runs."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                   "stderr": subprocess.PIPE, "text": True, **options}
        if user is not None:
            options.update(user=user, group=user if group is None else group, extra_groups=[])
        with self.entered():
            process = subprocess.Popen(words(command), env={**os.environ, **(env or {})},
                                       process_group=0, **options)
        self.cleanup.enter_context(process)
        self.cleanup.callback(_end, process)
        return process

    def run(self, command, status=0, input=None, timeout=PATIENCE, **options):
        """Runs a command to its end, and checks its exit status unless `status` is None."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.spawn(command, **options)
        stdout, stderr = process.communicate(input, timeout)
        assert status in (None, process.returncode), (
            f"{shlex.join(process.args)} exited with {process.returncode}\n{stdout}{stderr}")
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def ip(self, *commands):
        return self.run("ip -batch -", input="\n".join(commands) + "\n").stdout

    def json(self, command, **options):
        return json.loads(self.run(command, **options).stdout)

    def sysctl(self, name, value):
        """Sets one of this namespace's own settings, such as "ipv4/ip_forward"."""
        with self.entered():
            Path("/proc/sys/net", name).write_text(str(value))

    def snmp(self):
        """The kernel's protocol counters, under the names that nstat gives them."""
        with self.entered():
            ipv4 = Path("/proc/thread-self/net/snmp").read_text().splitlines()
            counters = dict(map(str.split, Path("/proc/thread-self/net/snmp6").read_text()
                                .splitlines()))
        for names, values in zip(ipv4[::2], ipv4[1::2]):
            group, *names = names.replace(":", "").split()
            counters.update(zip((group + name for name in names), values.split()[1:]))
        return {name: int(value) for name, value in counters.items()}

    def socket(self, *arguments):
        with self.entered():
            return self.cleanup.enter_context(socket.socket(*arguments))


class Lbctl:
    """Runs lbctl on a host. Calls take the options of Host.run()."""

    def __init__(self, host, prefix=(), program="lbctl", **options):
        self._host, self._prefix, self._program, self._options = host, prefix, program, options

    def _but(self, **changes):
        return Lbctl(self._host, **{"prefix": self._prefix, "program": self._program,
                                    **self._options, **changes})

    def other(self, binary):
        """Another binary, copied to where every user can run it."""
        installed = Path(f"/run/{binary.parent.name}-{binary.name}/lbctl")
        if not installed.exists():
            install(binary, installed)
        return self._but(program=installed)

    def released(self, version=LAST_RELEASE):
        """A release, as `make released` builds it."""
        return self.other(RELEASES[version])

    def under(self, *prefix):
        """Run by another command, such as strace or unshare."""
        return self._but(prefix=prefix)

    def as_user(self, user, group=None):
        return self._but(user=user, group=group)

    def through_sudo(self, user):
        """Root, with the environment that sudo leaves."""
        return self._but(env={"SUDO_UID": str(user), "SUDO_GID": str(user),
                              "SSH_CONNECTION": ""})  # or the guard finds the tester's

    def through_netns_exec(self):
        return self.under("ip", "netns", "exec", self._host.name)

    def _command(self, arguments):
        return words([*self._prefix, self._program, *words(arguments)])

    def __call__(self, arguments, **options):
        return self._host.run(self._command(arguments), **{**self._options, **options})

    def spawn(self, arguments, **options):
        return self._host.spawn(self._command(arguments), **{**self._options, **options})

    def json(self, arguments, **options):
        return json.loads(self([*words(arguments), "--json"], **options).stdout)

    def policy(self, dev=None):
        """What `show` prints, without its comments."""
        lines = self(f"show --dev {dev}" if dev else "show").stdout.splitlines(keepends=True)
        return "".join(line for line in lines if not line.startswith("#"))

    def stats(self, dev=None):
        """The statistics of the only interface, or of the one named."""
        (interface,) = self.json(f"stats --dev {dev}" if dev else "stats")["interfaces"]
        return interface

    def limit(self, name=None, dev=None):
        """The statistics of the only limit, or of the one named."""
        (limit,) = [each for each in self.stats(dev)["limits"] if name in (None, each["name"])]
        return limit

    def counts(self, name=None, dev=None, unit="packets"):
        """(passed, dropped)"""
        limit = self.limit(name, dev)
        return limit["passed"][unit], limit["dropped"][unit]
