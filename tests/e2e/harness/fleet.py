"""Hosts that run sync as an ordinary user, and a Redis in a namespace of its own."""
import time
from pathlib import Path

from .frames import udp
from .host import OWNER, let_pass, wait_until

REDIS_ADDRESS = "198.51.100.1"
REDIS_URL = f"redis://{REDIS_ADDRESS}"
REDIS_SOCKET = "/run/redis.sock"


class Redis:
    def __init__(self, net):
        self.host = net.host("redis")
        self.host.ip(f"address add {REDIS_ADDRESS}/32 dev lo")

    def start(self, options=""):
        self.process = self.host.spawn(
            f"redis-server --bind {REDIS_ADDRESS} --protected-mode no --save '' --dir /run "
            f"--unixsocket {REDIS_SOCKET} --unixsocketperm 777 --logfile /dev/null {options}")
        wait_until(lambda: self.cli("ping", status=None))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def cli(self, command, **options):
        return self.host.run(f"redis-cli -s {REDIS_SOCKET} {command}", **options).stdout


class Member:
    """A host with a tap for traffic, and a veth to Redis."""

    def __init__(self, net, redis, number, limit, released):
        self.tap = net.tap()
        if released:
            self.tap.lbctl = self.tap.lbctl.released()
        self.tap.attach(limit, options=f"--flows 1000 --owner {OWNER}")
        self.lbctl = self.tap.lbctl.as_user(OWNER)
        self.capture = self.tap.ingress.capture()
        self._redis, self._address = redis, f"198.51.100.{10 + number}"
        self._log = Path(f"/run/sync{number}.log")
        self._traffic = None
        self.tap.host.ip(
            f"link add redis type veth peer name to{number} netns {redis.host.name}",
            "link set redis up", f"address add {self._address} peer {REDIS_ADDRESS} dev redis")
        redis.host.ip(f"link set to{number} up",
                      f"route add {self._address} dev to{number} metric 10")

    def start_sync(self, options=f"--redis {REDIS_URL}", env=None):
        with self._log.open("a") as log:
            self.sync = self.lbctl.spawn(f"sync {options}", stdout=log, stderr=log, env=env)
        return self

    def log(self):
        return self._log.read_text()

    def pool(self, name=None, dev=None):
        return self.lbctl.limit(name, dev)["pool"]

    def await_lease(self, hosts, name=None, dev=None):
        """Returns the pool's statistics once there is a lease among so many hosts."""
        def leased():
            assert self.sync.poll() is None, self.log()
            pool = self.pool(name, dev)
            return pool["lease"] == "held" and pool["hosts"] == hosts and pool
        return wait_until(leased)

    def offer(self, rate):
        """Replaces its traffic with so many packets a second."""
        if self._traffic:
            self._traffic.stop()
        self._traffic = self.tap.ingress.traffic(udp(), rate=rate, seconds=60) if rate else None

    def cut_off(self):
        self._redis.host.ip(f"route add blackhole {self._address} metric 1")

    def reconnect(self):
        self._redis.host.ip(f"route del blackhole {self._address} metric 1")


class Fleet:
    def __init__(self, net):
        self._net = net
        self.redis = Redis(net)
        self.members = []

    def add(self, limit="set-rate total 1000/s --shared web", released=False):
        self.members.append(Member(self._net, self.redis, len(self.members), limit, released))
        return self.members[-1]

    def measure(self, seconds):
        """Packets a second that each host passes from now on, counted behind the limiter."""
        start = time.monotonic()
        for member in self.members:
            member.capture.count()
        let_pass(seconds, "the rates are measured")
        counts = [member.capture.count() for member in self.members]
        elapsed = time.monotonic() - start
        return [count / elapsed for count in counts]
