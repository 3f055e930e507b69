"""Runs `lbctl simulate`, and has the traffic that its tests share."""
import json
import shlex
import subprocess

from . import sandbox
from .frames import ether, udp
from .worked_example import INCOMING

ARRIVALS = "--arrivals " + ",".join(map(str, INCOMING))
START = 1_700_000_000
FRAME = ether(udp())
WORKED = [(START + second, FRAME) for second, count in enumerate(INCOMING) for _ in range(count)]


def run(arguments, capture=None, status=0):
    """A capture is piped in."""
    command = [sandbox.BINARY, "simulate", *shlex.split(arguments)]
    result = subprocess.run(command + ["--pcap", "-"] * (capture is not None),
                            input=capture or b"", capture_output=True, timeout=120)
    assert result.returncode == status, result.stderr
    return result.stdout.decode(), result.stderr.decode()


def simulate(arguments, capture=None):
    return json.loads(run(f"{arguments} --json", capture)[0])


def column(result, key):
    return [interval[key] for interval in result["intervals"]]


def counts(result, unit="packets"):
    return {limit["name"]: (limit["passed"][unit], limit["dropped"][unit])
            for limit in result["limits"]}


def crowd(number):
    return ether(udp(f"198.{18 + number // 65536}.{number // 256 % 256}.{number % 256}"))
