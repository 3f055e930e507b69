"""A change typed over SSH does not limit that connection. SSH_CONNECTION stands in for sshd."""
from pathlib import Path

import pytest

from harness.frames import CLIENT, SERVER, tcp
from harness.host import OWNER

pytestmark = [pytest.mark.host_only, pytest.mark.reuses_tap]

OVER_SSH = {"SSH_CONNECTION": "192.0.2.1 50000 192.0.2.2 22"}
ALLOW = "allow --proto tcp --from 192.0.2.1 --to 192.0.2.2 --dport 22"
BLOCK = "set-rate total 0/s"


def shown(link):
    return link.lbctl.policy().splitlines()


@pytest.mark.parametrize("direction", ["ingress", "egress"])
def test_the_connection_is_exempted_and_nothing_else_is(tap, family, direction):
    client, server = CLIENT[family], SERVER[family]
    lbctl = tap.attach(options=f"--owner {OWNER}").lbctl.as_user(OWNER)
    said = lbctl(f"{BLOCK} --{direction}", env={"SSH_CONNECTION": f"{client} 50000 {server} 22"})
    assert "SSH connection" in said.stdout and shown(tap)[0] in said.stdout

    def passed(port):
        if direction == "ingress":
            return tap.ingress.passed([tcp(client, server, 50000, port)])
        return tap.egress.passed([tcp(server, client, port, 50000)])

    assert (passed(22), passed(23)) == (1, 0)


@pytest.mark.parametrize("options", ["--no-ssh-guard", "--proto udp", "--dry-run", "--syn"])
def test_nothing_is_added_when_declined_or_needless(tap, options):
    said = tap.attach().lbctl(f"{BLOCK} {options}", env=OVER_SSH)
    assert "SSH" not in said.stdout
    assert len(shown(tap)) == 1


def test_a_limit_that_held_the_connection_before_is_left_to_do_so(tap):
    tap.attach("set-rate flow 1000/s")
    tap.lbctl("apply -", input=tap.lbctl.policy(), env=OVER_SSH)
    tap.lbctl("set-rate flow 5/s --proto udp", env=OVER_SSH)
    assert ALLOW not in shown(tap)
    tap.lbctl("set-rate flow 5/s", env=OVER_SSH)
    assert ALLOW in shown(tap)


def test_apply_keeps_the_connection_exempt(tap):
    tap.attach()
    for _ in range(2):
        assert ALLOW in tap.lbctl("apply -", input=BLOCK, env=OVER_SSH).stdout
        assert shown(tap) == [ALLOW, BLOCK]


def test_attach_guards_the_policy_that_it_loads(tap):
    Path("/run/eth0.conf").write_text(BLOCK)
    assert ALLOW in tap.lbctl("attach eth0 --config /run/eth0.conf", env=OVER_SSH).stdout
    assert shown(tap) == [ALLOW, BLOCK]


def test_removing_an_exemption_is_guarded_too(tap):
    tap.attach("allow --from 192.0.2.0/24", BLOCK)
    tap.lbctl("unallow --from 192.0.2.0/24", env=OVER_SSH)
    assert "--no-ssh-guard" in tap.lbctl(f"un{ALLOW}", env=OVER_SSH, status=2).stderr
    assert shown(tap) == [ALLOW, BLOCK]
    tap.lbctl(f"un{ALLOW} --no-ssh-guard", env=OVER_SSH)
    assert shown(tap) == [BLOCK]


def test_under_sudo_the_connection_comes_from_the_calling_shell(tap):
    as_sudo_would = f"env -u SSH_CONNECTION SUDO_UID={OWNER} sh -c 'lbctl {BLOCK}; exit $?'"
    tap.attach().host.run(["sh", "-c", f"{as_sudo_would}; exit $?"], env=OVER_SSH)
    assert shown(tap) == [ALLOW, BLOCK]


@pytest.mark.parametrize("connection, allow", [
    ("::ffff:192.0.2.1 50000 ::ffff:192.0.2.2 22", ALLOW),
    ("fe80::1%eth0 1 fe80::2%eth0 22", "allow --proto tcp --from fe80::1 --to fe80::2 --dport 22"),
])
def test_addresses_are_read_as_sshd_writes_them(tap, connection, allow):
    tap.attach().lbctl(BLOCK, env={"SSH_CONNECTION": connection})
    assert shown(tap) == [allow, BLOCK]


def test_an_unreadable_connection_draws_a_warning(tap):
    said = tap.attach().lbctl(BLOCK, env={"SSH_CONNECTION": "UNKNOWN 65535 UNKNOWN 65535"})
    assert "not guarded" in said.stderr
    assert shown(tap) == [BLOCK]


def test_a_change_is_refused_when_there_is_no_room_to_exempt_the_connection(tap):
    allows = "".join(f"allow --dport {port}\n" for port in range(100, 164))
    tap.attach().lbctl("apply -", input=allows)
    assert "--no-ssh-guard" in tap.lbctl(BLOCK, env=OVER_SSH, status=2).stderr
    assert BLOCK not in shown(tap)
