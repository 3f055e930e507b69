"""make install, the Debian package and the systemd units."""
import os
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest

from harness import sandbox
from harness.frames import SYN, tcp, udp
from harness.host import OWNER, wait_until
from harness.lifecycle import RUN, make

pytestmark = pytest.mark.host_only

UNITS = ["lbctl@eth0.service", "lbctl-metrics.service", "lbctl-sync.service",
         "lbctl-events.service", "lbctl-zone@vms.service", "lbctl-save.service"]
USERS_PATH = {"PATH": "/usr/local/bin:/usr/bin:/bin"}
# Any of these would hide attach's mounts from the rest of the machine.
PRIVATE_MOUNTS = re.compile(r"Private|Protect|DynamicUser|Paths|MountFlags|ProcSubset|Root")


@pytest.fixture
def system(net, monkeypatch):
    """Lays a throwaway layer over /usr, /etc and /var, in this process's own mount namespace."""
    for folder in ("usr", "etc", "var"):
        upper, work = Path("/run/layers", folder), Path("/run/layers/work", folder)
        upper.mkdir(parents=True)
        work.mkdir(parents=True)
        net.enter_context(sandbox.mounted(
            b"overlay", f"/{folder}".encode(),
            f"lowerdir=/{folder},upperdir={upper},workdir={work}".encode()))
    sandbox.INSTALLED.unlink()
    monkeypatch.setenv("PATH", "/usr/local/bin", prepend=":")


@pytest.fixture(scope="module")
def package():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CFLAGS", raising=False)  # or it would take the place of Debian's
        make("deb", f"DEB_BUILD_OPTIONS=parallel={os.cpu_count()}")
    (deb,) = (sandbox.BUILD / "deb").glob("lbctl_*.deb")
    return deb


def run_the_headline_commands(tap):
    """And then the README's other limits."""
    tap.host.run("lbctl attach eth0", env={"SUDO_UID": str(OWNER)}, cwd="/")
    as_user = {"user": OWNER, "env": USERS_PATH, "cwd": "/"}
    tap.host.run("lbctl set-rate flow 5/s", **as_user)
    passed = tap.ingress.passed([udp()] * 100)
    assert 10 <= passed < 50
    assert re.search(rf"flow .* {passed} .* {100 - passed} ",
                     tap.host.run("lbctl stats", **as_user).stdout)
    others = re.search(r"```sh\n(lbctl .*?)```", (sandbox.ROOT / "README.md").read_text(), re.S)[1]
    tap.host.run(["sh", "-ec", others], **as_user)


def test_install_stays_within_destdir_and_uninstall_undoes_it(tmp_path):
    root = tmp_path / "a folder"
    make("install", f"DESTDIR={root}", "PREFIX=/opt/lbctl")
    prefix = root / "opt/lbctl"
    files = {str(path.relative_to(prefix)) for path in root.rglob("*") if path.is_file()}
    assert files > {"bin/lbctl", "share/man/man8/lbctl.8", "share/man/man5/lbctl.conf.5",
                    "lib/cni/lbctl", "share/bash-completion/completions/lbctl",
                    "share/doc/lbctl/examples/example.conf"}
    for unit in UNITS:
        text = (prefix / "lib/systemd/system" / re.sub(r"@\w+", "@", unit)).read_text()
        assert "ExecStart=/opt/lbctl/bin/lbctl " in text
    make("uninstall", f"DESTDIR={root}", "PREFIX=/opt/lbctl")
    assert not [path for path in root.rglob("*") if not path.is_dir()]


def test_what_make_installs_runs_the_headline_commands(system, tap):
    make("install")
    run_the_headline_commands(tap)


def test_a_clone_runs_the_demo_and_installs_on_a_machine_without_apt(system, tap, tmp_path):
    """The clone has what is committed. It is built without optimization, to save time."""
    for tool in ("apt-get", "apt-cache", "dpkg-query"):
        Path("/usr/bin", tool).unlink()
    clone, settings = tmp_path / "clone", tmp_path / "gitconfig"
    settings.write_text("[safe]\ndirectory = *\n")
    tap.host.run(["git", "clone", sandbox.ROOT.as_uri(), clone],
                 env={"GIT_CONFIG_GLOBAL": str(settings)})
    in_clone = {"cwd": clone, "timeout": 600, "env": {"CFLAGS": "-O0"}}
    demo = tap.host.run("make demo", **in_clone)
    assert "missing" not in demo.stderr and re.search(r"flow .* 45 .* 53 ", demo.stdout)
    tap.host.run("make install", **in_clone)
    Path("/usr/bin/scdoc").unlink()
    assert "from here: scdoc." in tap.host.run("tests/install-packages demo", cwd=clone).stderr
    shutil.rmtree(clone)
    run_the_headline_commands(tap)


def test_the_package_is_built_with_lto_and_needs_no_glibc_past_2_34(package, tmp_path):
    (symbols,) = package.parent.glob("lbctl-dbgsym_*.deb")
    for each in (package, symbols):
        subprocess.run(["dpkg-deb", "--extract", each, tmp_path], check=True)
    needs = subprocess.check_output(["objdump", "-T", tmp_path / "usr/bin/lbctl"], text=True)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 34
    (debug,) = tmp_path.glob("usr/lib/debug/.build-id/*/*")
    assert ".lto_priv." in subprocess.check_output(["nm", debug], text=True)


def test_the_package_is_clean_and_has_the_version_of_the_program(package):
    subprocess.run(["lintian", "--allow-root", "--fail-on", "error,warning", package], check=True)
    version = subprocess.check_output([sandbox.BINARY, "version"], text=True).split()[1]
    assert package.name.startswith(f"lbctl_{version}_")


def test_the_package_runs_the_headline_commands_and_enables_nothing(package, system, tap):
    tap.host.run(["dpkg", "--install", package])
    assert not list(Path("/etc/systemd/system").rglob("lbctl*"))
    run_the_headline_commands(tap)
    assert "1.0.0" in tap.host.run("/usr/lib/cni/lbctl", env={"CNI_COMMAND": "VERSION"}).stdout
    tap.host.run("dpkg --purge lbctl")
    assert not Path("/usr/bin/lbctl").exists()


def test_the_package_upgrades_the_release_while_it_limits(package, system, tap, tmp_path):
    """The release's binary, in the smallest package that dpkg takes."""
    (tmp_path / "old/DEBIAN").mkdir(parents=True)
    (tmp_path / "old/DEBIAN/control").write_text(
        "Package: lbctl\nVersion: 0.2.0\nArchitecture: all\nMaintainer: none\nDescription: old\n")
    tap.host.run(["install", "-D", sandbox.RELEASED, tmp_path / "old/usr/bin/lbctl"])
    tap.host.run(["dpkg-deb", "--build", tmp_path / "old", tmp_path / "old.deb"])
    tap.host.run(["dpkg", "--install", tmp_path / "old.deb"])
    tap.host.run(f"lbctl attach eth0 --owner {OWNER}")
    tap.host.run("lbctl set-rate flow 1/hour --burst 10")
    assert tap.ingress.passed([udp()] * 4) == 4
    assert "Upgraded eth0" in tap.host.run(["dpkg", "--install", package]).stdout
    assert tap.ingress.passed([udp()] * 10) == 6
    stats = tap.host.run("lbctl stats", user=OWNER, env=USERS_PATH, cwd="/").stdout
    assert re.search(r"flow .* 10 .* 4 ", stats)


def test_systemd_accepts_the_units(system, tap):
    make("install")
    result = tap.host.run(["systemd-analyze", "verify", "--man=no", *UNITS,
                           "lbctl-save.timer", "lbctl-save.path", "lbctl-list@drop.timer",
                           "lbctl-list@drop.service"])
    assert "lbctl" not in result.stdout + result.stderr
    for attaching in (UNITS[0], UNITS[4]):
        assert not any(map(PRIVATE_MOUNTS.search, Unit(tap.host, attaching).settings))


def test_limits_are_ordered_before_the_network_and_have_a_time_limit(system, tap):
    """As systemd itself works the order out. test_boot.py has a real boot."""
    make("install")

    def facts(unit):
        dump = tap.host.run(["systemd-analyze", "verify", "--man=no", unit],
                            env={"SYSTEMD_LOG_LEVEL": "debug"}).stdout
        return set(re.findall(r"^\s*(\w+: \S+)", dump, re.M))

    *limiters, waiter = map(facts, [UNITS[0], "lbctl-zone@vms.service", "lbctl-wait.service"])
    for unit in (*limiters, waiter):
        assert unit > {"Before: network-pre.target", "Wants: network-pre.target"}
        assert "After: sysinit.target" not in unit
    assert all("TimeoutStartSec: 1min" in unit for unit in limiters)
    assert "Wants: lbctl-wait.service" in facts("sysinit.target")


class Unit:
    """Runs an installed unit's commands with the environment and the privileges that it sets."""

    def __init__(self, host, name):
        self._host, self.settings = host, {}
        instance = "".join(re.findall(r"@(.*)\.", name))
        path = Path("/usr/local/lib/systemd/system", name.replace(f"@{instance}", "@"))
        text = path.read_text().replace("%I", instance).replace("%i", instance)
        self._lines = re.findall(r"^(\w+)=(.*)", text, re.M)
        for key, value in self._lines:
            self.settings[key] = f"{self.settings.get(key, '')} {value}".strip()

    def _environment(self):
        file = Path(self.settings.get("EnvironmentFile", "/dev/null").lstrip("-"))
        lines = self.settings.get("Environment", "").split()
        lines += file.read_text().splitlines() if file.exists() else []
        return dict(line.split("=", 1) for line in lines)

    def spawn(self, setting, command=None):
        command = command or self.settings[setting]
        kept = self.settings["CapabilityBoundingSet"].lower().replace("cap_", ",+").split()
        limits = ["--no-new-privs", "--bounding-set=-all" + "".join(kept)]
        if "DynamicUser" in self.settings:
            limits += [f"--reuid={OWNER}", f"--regid={OWNER}",
                       f"--groups={self.settings['SupplementaryGroups']}"]
        return self._host.spawn(["setpriv", *limits, "sh", "-c", f"exec {command}"],
                                env=self._environment(), umask=int(self.settings["UMask"], 8))

    def run(self, setting, status=0):
        for command in (value.lstrip("-") for key, value in self._lines if key == setting):
            process = self.spawn(setting, command)
            assert process.wait() == status, process.stderr.read()
            if status:
                break


def test_the_unit_of_a_list_loads_it_without_root(system, tap):
    make("install")
    tap.attach(options="--group lbctl")
    Path("/etc/lbctl/lists").mkdir(parents=True, exist_ok=True)
    Path("/etc/lbctl/lists/drop.conf").write_text("LBCTL_URLS=file:///run/v4 file:///run/v6\n")
    Path("/run/v4").write_text("198.51.100.0/24\n")
    Path("/run/v6").write_text("2001:db8:bad::/48\n")
    Unit(tap.host, "lbctl-list@drop.service").run("ExecStart")
    assert tap.lbctl("lists drop").stdout == "198.51.100.0/24\n2001:db8:bad::/48\n"


def test_the_commands_of_the_units(system, tap):
    make("install")
    limiter, metrics, sync, events = (Unit(tap.host, name) for name in UNITS[:4])
    policy = Path("/etc/lbctl/eth0.conf")
    tap.host.run(["install", "-D", "/usr/local/share/doc/lbctl/examples/example.conf", policy])
    Path("/etc/default/lbctl@eth0").write_text("LBCTL_OPTIONS=--mode tc --flows 1000\n")
    Path("/etc/default/lbctl-sync").write_text("LBCTL_REDIS=redis://127.0.0.1:6379\n")

    limiter.run("ExecStart")
    assert tap.lbctl.stats()["mode"] == "tc"
    # SYNs that are not proved get half of the burst.
    assert 50 <= tap.ingress.passed([tcp(flags=SYN, dport=443)] * 1000) < 100

    journal = events.spawn("ExecStart")
    assert "listening" in journal.stderr.readline()
    policy.write_text("set-rate total 1/hour --burst 3 --shared web\n")
    limiter.run("ExecReload")
    assert "eth0 policy: user 0 ran: apply /etc/lbctl/eth0.conf" in journal.stdout.readline()
    policy.write_text("set-rate total 5mbps\n")
    limiter.run("ExecReload", status=2)
    assert tap.ingress.passed([udp()] * 10) == 3

    tap.host.spawn("redis-server --bind 127.0.0.1 --dir /run")
    servers = [metrics.spawn("ExecStart"), sync.spawn("ExecStart")]
    wait_until(lambda: tap.lbctl.limit()["pool"]["lease"] == "held")
    wait_until(lambda: ":9762" in tap.host.run("ss -ltn").stdout)
    with tap.host.entered():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        page = opener.open("http://127.0.0.1:9762/metrics").read().decode()
    assert 'lbctl_packets_total{interface="eth0",limit="total",verdict="dropped"} 7' in page
    for server in [*servers, journal]:
        server.terminate()
        assert server.wait() == 0

    tap.lbctl("ban 10.0.0.1")
    Unit(tap.host, "lbctl-save.service").run("ExecStart")
    limiter.run("ExecStop")
    assert tap.ingress.passed([udp()] * 10) == 10 and not RUN.exists()
    limiter.run("ExecStart")
    assert tap.lbctl.stats()["manual_bans"] == 1 and tap.lbctl.counts() == (3, 7)


def commands_of_udev(link, action="add"):
    """What udev's rules would run as the interface appears. `ip netns exec` gives it its /sys."""
    log = link.host.run(["ip", "netns", "exec", link.host.name, "udevadm", "test",
                         f"--action={action}", f"/sys/class/net/{link.dev}"])
    return re.findall(r"^run: '(.*/lbctl .*)'", log.stdout + log.stderr, re.M)


def triggered_by(unit, host):
    """The interfaces for which the unit has udev run its rules again."""
    (trigger,) = re.findall(r"udevadm trigger(?: --\S+)*", unit.settings["ExecStartPost"])
    # In a chroot, udevadm would refuse even a dry run.
    paths = host.run(f"ip netns exec {host.name} {trigger.replace(' --settle', '')} "
                     "--dry-run --verbose", env={"SYSTEMD_IGNORE_CHROOT": "1"}).stdout
    return [Path(path).name for path in paths.split()]


def test_udev_puts_running_and_new_interfaces_of_a_pattern_in_a_zone(system, net):
    make("install")
    host = net.host()
    shipped = Path("/usr/local/lib/udev/rules.d/90-lbctl.rules").read_text()
    Path("/etc/udev/rules.d/80-lbctl-zones.rules").write_text(
        re.search(r"^#   (SUBSYSTEM.*\n)", shipped, re.M)[1])
    Path("/etc/lbctl").mkdir(exist_ok=True)
    Path("/etc/lbctl/vms.conf").write_text("set-rate dev 1/hour --burst 5\n"
                                           "set-rate dev 1/hour --burst 9 --for vnet1\n")
    zone, early = Unit(host, UNITS[4]), net.tap(host, "vnet0")
    assert "vnet0" in triggered_by(zone, host) and not commands_of_udev(early)

    Path("/run", zone.settings["RuntimeDirectory"]).mkdir()
    zone.run("ExecStart")
    links = [early, net.tap(host, "vnet1"), net.tap(host, "eth0")]
    for link in links:
        for command in commands_of_udev(link, "change" if link is early else "add"):
            host.run(["unshare", "--mount", "--propagation", "slave", *command.split()])
    assert [link.ingress.passed([udp()] * 30) for link in links] == [5, 9, 30]
    zone.run("ExecReload")
    zone.run("ExecStop")
    assert early.ingress.passed([udp()] * 30) == 30 and not RUN.exists()
