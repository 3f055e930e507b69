"""One TCP flow through a byte limit with the default burst."""
import json

from .host import wait_until

# (mode, direction): the three hooks that count super-packets right.
HOOKS = [("xdp", "ingress"), ("tc", "ingress"), ("tc", "egress")]


class LimitedTransfer:
    def __init__(self, network, mbit, mode, direction, offloads, seconds=10):
        link = network.veth()
        link.set_offloads(offloads)
        link.attach(f"set-rate flow {mbit}mbit --{direction}", mode=mode)
        sender, receiver, addresses = link.ends(direction)
        receiver.spawn("iperf3 --server --one-off")
        wait_until(lambda: receiver.run("ss -Hltn").stdout)
        self._mbit = mbit
        self._client = sender.spawn(
            f"iperf3 --client {addresses[4]} --time {seconds} --congestion cubic --json")

    def share_of_rate(self):
        """Waits for the end."""
        report = json.loads(self._client.communicate()[0])
        return report["end"]["sum_received"]["bits_per_second"] / (self._mbit * 1e6)
