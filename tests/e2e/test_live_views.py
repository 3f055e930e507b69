"""stats --watch and flows --watch in a real terminal."""
import re

import pytest

from harness.frames import udp
from harness.host import wait_until

pytestmark = pytest.mark.host_only


class Terminal:
    """One command in a tmux server of its own, followed by its exit status."""

    def __init__(self, host, command, columns=120, rows=24, locale="C.UTF-8"):
        self._host = host
        host.spawn("tmux -u -D -S /run/tmux -f /dev/null", env={"LC_ALL": "C.UTF-8"})
        wait_until(lambda: host.run("tmux -N -S /run/tmux info", status=None).stderr.startswith(
            "no current"))
        self.tmux("new-session", "-d", "-x", columns, "-y", rows,
                  f"LC_ALL={locale} {command}; echo status $?; stty -a; sleep 600")

    def tmux(self, *words):
        return self._host.run(["tmux", "-u", "-N", "-S", "/run/tmux", *words]).stdout

    def wait_for(self, pattern):
        """Returns the screen once it matches."""
        def screen():
            self.last = self.tmux("capture-pane", "-p")
            return re.search(pattern, self.last, re.MULTILINE)

        try:
            wait_until(screen)
        except AssertionError:
            pytest.fail(f"the screen never matched {pattern!r}:\n{self.last}")
        return self.last

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)


@pytest.fixture
def flooded(tap):
    tap.attach("set-rate flow 100/s --burst 100").ingress.traffic(udp(), rate=1000, seconds=60)
    return tap


def test_stats_shows_rates_bars_and_history_and_q_restores_the_terminal(flooded):
    terminal = Terminal(flooded.host, "lbctl stats --watch --interval 200ms")
    terminal.wait_for(r"^flow +100/s +(9\d|10\d)\S* +\S+k +[89]\d\d +█{7}· +(89|9\d)% +[▁-█]{3,} ")
    terminal.tmux("send-keys", "q")
    screen = terminal.wait_for(r"(?s)status 0.* icanon .*echo ")
    assert "DROP/S" not in screen


def test_flows_shows_fill_and_history_and_ends_on_ctrl_c(flooded):
    terminal = Terminal(flooded.host, "sh -c 'trap : INT; lbctl flows --watch --interval 200ms; "
                        "echo ended $?; sleep 600'")
    terminal.wait_for(r"^udp 192.0.2.1:1000 > 192.0.2.2:9000 +flow .* █{8} .* [89]\d\d +[▁-█]{3,}")
    terminal.tmux("send-keys", "C-c")
    terminal.wait_for("ended 0")


@pytest.mark.parametrize("command, narrow", [
    ("stats", r"^LIMIT +PASS/S +DROP/S *\nflow +\S+ +\d+ *$"),
    ("flows", r"^FLOW +DROPPED *\nudp 192\S+ +\d+ *$")])
def test_columns_give_way_as_the_terminal_narrows_and_come_back(flooded, command, narrow):
    terminal = Terminal(flooded.host, f"lbctl {command} --watch --interval 200ms")
    terminal.wait_for("DROP-HISTORY")
    terminal.resize(24, 12)
    terminal.wait_for(narrow)
    terminal.resize(2, 2)
    terminal.wait_for(r"\Alb$")
    terminal.resize(130, 30)
    terminal.wait_for("DROP-HISTORY")


def test_keys_and_resizes_act_at_once_however_long_the_interval(tap):
    tap.attach().lbctl("apply -", input="".join(
        f"set-rate flow 5/s --name n{number:02}\n" for number in range(40)))
    terminal = Terminal(tap.host, "lbctl stats --watch --interval 1h", rows=12)
    assert "n39" not in terminal.wait_for(r"(?s)arrows scroll.*n00")
    terminal.tmux("send-keys", *["NPage"] * 9)
    assert "n00" not in terminal.wait_for("n39")
    terminal.tmux("send-keys", "Home")
    terminal.wait_for("n00")
    terminal.tmux("send-keys", "End")
    terminal.wait_for("n39")
    terminal.resize(120, 50)
    assert "arrows" not in terminal.wait_for(r"(?s)n00.*n39")


def test_bars_are_ascii_outside_a_utf8_locale(flooded):
    terminal = Terminal(flooded.host, "lbctl flows --watch --interval 200ms", locale="C")
    assert terminal.wait_for(r" #{8} .* [_.:=+*#-]{2,}").isascii()


def test_an_error_is_left_on_the_restored_screen(tap):
    terminal = Terminal(tap.attach().host, "lbctl stats --watch --interval 100ms")
    terminal.wait_for("no limits")
    tap.lbctl("detach eth0")
    terminal.wait_for(r"(?s)\Albctl: .*attach.*status 1")


@pytest.mark.parametrize("command, message", [
    ("TERM=dumb lbctl stats --watch", r"(?s)cannot draw.*status 1"),
    ("TERM=unheard-of lbctl flows --watch", r"(?s)cannot draw.*status 1"),
    ("lbctl monitor --write -", r"(?s)to the terminal.*status 2")])
def test_an_unfit_terminal_is_refused(tap, command, message):
    Terminal(tap.attach().host, command).wait_for(message)
