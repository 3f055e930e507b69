"""Two hosts with the same random history. One is then taken through something, and has to stay
equal to the other. Rates are so slow that it does not matter when a packet is sent."""
import collections
import random
from pathlib import Path

from pytest import approx

from .frames import udp
from .host import OWNER, let_pass

SCOPES = ["src", "src/24,48", "flow", "total", "dst+dport", "src+sport"]
SOURCES = [f"198.51.{network}.{host}" for network in (100, 101, 102) for host in (1, 2, 200)] + [
    f"2001:db8:{network}::{host}" for network in (1, 2) for host in (1, 2)]
LABELS = ["alice", "'Bob & Sons, Ltd'", "'=1+1'", "x" * 60]
CUSTOMERS = ["198.51.100.0/25,2001:db8:1::/48", "198.51.101.0/24", "198.51.102.200"]
PLANS, LISTED, OFFICE, FAIR, BANNING = range(9100, 9105)
PORTS = [*range(9000, 9006), PLANS, LISTED, OFFICE, BANNING]
# What goes on changing as time passes, and by how much two looks may differ.
DRIFTING = {"level": 0.2, "fill": 0.1, "seconds_left": 10, "ban_seconds_left": 10, "factor": 1,
            "use": 1}
# These say when or where, and what the hosts sent of their own accord.
INCIDENTAL = {"loaded", "until", "from", "to", "exempt", "table", "unnamed", "saved", "notes"}


def random_limit(chance, port, scopes, trials=()):
    options = chance.choice(["", "", "--ban 1h", "--ban 30d", "--count-dropped", *trials])
    rate = chance.choice([f"1/hour --burst {chance.randint(1, 30)}",
                          f"{chance.randint(1, 9)}/day --burst {chance.randint(1, 20)}",
                          f"1mbit --burst {chance.randint(2, 4)}MB"])
    return f"set-rate {chance.choice(scopes)} {rate} --dport {port} --name p{port} {options}"


def random_list(chance):
    return "\n".join([*chance.sample(SOURCES, 4), "192.0.2.100-192.0.2.177", *(
        f"10.{chance.randrange(256)}.{chance.randrange(256)}.0/{chance.randint(24, 32)}"
        for _ in range(chance.choice([1, 3000]))), *(
        f"2001:db8:f:{chance.randrange(65536):x}::/64" for _ in range(chance.choice([0, 500])))])


def steady(value, key=None):
    """A report, as far as it is the same on both hosts, to compare another with."""
    if isinstance(value, dict):
        return {name: steady(each, name) for name, each in value.items() if name not in INCIDENTAL}
    if isinstance(value, list):
        return [steady(each) for each in value]
    return approx(value, abs=DRIFTING[key]) if key in DRIFTING else value


def in_order(rows):
    return sorted(rows, key=lambda row: str(sorted(
        item for item in row.items() if item[0] not in DRIFTING)))


class Twins:
    def __init__(self, net, seed, is_zone, release=None):
        self.net, self.chance, self.is_zone = net, random.Random(seed), is_zone
        self.has_holders = release not in ("0.1", "0.2")
        self.name = "guests" if is_zone else "eth0"
        self.devs = ["eth0", "eth1"] if is_zone else ["eth0"]
        self.host, self.control = net.host(), net.host()
        self.taps = {host: [net.tap(host, dev) for dev in self.devs]
                     for host in (self.host, self.control)}
        self.lbctl = self.host.lbctl.released(release) if release else self.host.lbctl
        self.both(f"attach {' '.join(self.devs)} {'--zone guests' * is_zone} --flows 2000 "
                  f"--mode {self.chance.choice(['xdp', 'tc'])} --owner {OWNER}")
        self._set_up_policy()
        self._gain_regulars()
        for _ in range(3):
            self.live()

    def both(self, command, **options):
        for lbctl in (self.lbctl, self.control.lbctl):
            lbctl(command, **options)

    def _set_up_policy(self):
        chance = self.chance
        self.scopes = SCOPES + ["dev", "dev+src"] * 2 * self.is_zone
        for name in ("listed", "office"):
            self.both(f"set-list {name} -", input=random_list(chance))
        self.both("apply -", input="\n".join([
            *(random_limit(chance, port, self.scopes, ["--dry-run", "--expire 2h"])
              for port in PORTS[:6]),
            "set-parent site 1000000/s",
            f"set-rate src 1/hour --burst 5 --dport {PLANS} --name plans",
            *(f"set-rate src 1/hour --burst {chance.randint(5, 90)} --name plans --for {prefixes} "
              f"--label {label} {chance.choice(['', '--each', '--under site'])}"
              for prefixes, label in zip(CUSTOMERS, chance.sample(LABELS, 3))),
            *(f"set-rate src 2/hour --name plans --for 198.19.{number}.0/24 --label c{number}"
              for number in range(chance.choice([1, 250]))),
            f"set-rate total 0/s --dport {LISTED} --from @listed --name listed",
            f"set-rate total 0/s --dport {OFFICE} --not-from @office --name office",
            f"set-rate total 100000/s --dport {FAIR} --drop fair --name fair",
            f"set-rate {'dev+' * self.is_zone}src 1/hour --burst 3 --dport {BANNING} --ban 2h "
            "--name banning",
            *["set-rate dev 1/hour --burst 9 --dport 9006 --name members",
              "set-rate dev 1/hour --burst 70 --name members --for eth1 --label guest"]
            * self.is_zone,
            f"allow --from {chance.choice(SOURCES)}", "allow --proto udp --sport 22"]))
        self.both("ban 192.0.2.64/28 2001:db8:bad::/48")
        if self.has_holders:
            self.both("ban 192.0.2.64/28 192.0.2.99 --by jail --expire 3h")
            self.both("ban 192.0.2.99 2001:db8:bad::/64 --by 'the other'")

    def _gain_regulars(self):
        self._send_regulars()
        let_pass(2.8, "those who come again count as regulars")
        self._send_regulars()
        assert self.lbctl.limit("fair")["fair"]["regulars"] == 40

    def _send_regulars(self):
        for taps in self.taps.values():
            taps[0].ingress.send(udp(f"203.0.113.{host}", dport=FAIR) for host in range(40))

    def send(self):
        """The same packets to both, which must judge them alike."""
        chance = self.chance
        for port in PORTS + [9006] * self.is_zone:
            for _ in range(3):
                packets = [udp(chance.choice(SOURCES), dport=port, size=200,
                               sport=chance.choice([22, 1000, 1000, 1001]))] * chance.randint(2, 6)
                dev = chance.randrange(len(self.devs))
                ours, theirs = (taps[dev].ingress.passed(packets) for taps in self.taps.values())
                assert ours == theirs, f"{packets[0]} to port {port}"
        self._send_regulars()

    def live(self):
        chance = self.chance
        self.send()
        for command in chance.sample([
                "stats --reset", "usage --reset",
                f"ban 192.0.2.{chance.randrange(200, 250)} --expire {chance.randint(1, 99)}h",
                f"ban {chance.choice(SOURCES)} --expire 1d",
                "set-rate src 5/hour --name plans --for 198.19.0.0/24 --expire 1h",
                f"unset-rate plans --for {CUSTOMERS[2]} --if-exists",
                random_limit(chance, chance.choice(PORTS[:6]), self.scopes)], 3):
            self.both(command)
        self.send()

    def make_again(self):
        """Deletes the first host's interfaces, and makes others of the same names."""
        self.host.ip(*(f"link delete {dev}" for dev in self.devs))
        self.taps[self.host] = [self.net.tap(self.host, dev) for dev in self.devs]

    def assert_equal(self, after_release=False):
        def reports(lbctl):
            found = {command: lbctl.json(command) for command in (
                "show", "stats", "usage", "bans", "flows --top all", "lists", "lists listed",
                "lists office")}
            found["bans"] = in_order(found["bans"]["bans"])
            found["flows --top all"] = in_order(
                flow for flow in found["flows --top all"]["flows"]
                if flow["level"] and flow["limit"] != "fair")
            if after_release:  # which kept neither of these
                del found["usage"]["readings"], found["stats"]["interfaces"][0]["received"]
            return found

        def plain(value):
            return ({key: plain(each) for key, each in value.items() if key not in INCIDENTAL}
                    if isinstance(value, dict) else [*map(plain, value)]
                    if isinstance(value, list) else value)

        ours, theirs = (reports(lbctl.as_user(OWNER)) for lbctl in (self.lbctl, self.control.lbctl))
        for command in theirs:
            assert plain(ours[command]) == steady(theirs[command]), command
        causes = collections.Counter(ban["cause"] for ban in ours["bans"])
        assert causes["manual"] and causes["limit"] and ours["flows --top all"]


def stored_files(folder):
    """The inode and the contents of each part of the only state in the folder."""
    (link,) = Path(folder).glob("**/state")
    return {part.name: (part.stat().st_ino, part.read_bytes()) for part in link.iterdir()}
