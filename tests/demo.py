"""Limits real packets between two throwaway namespaces, and shows what each second lost."""
import itertools
import os

from harness import sandbox, worked_example
from harness.frames import udp
from harness.host import OWNER
from harness.network import fresh_network


def show(lbctl, arguments, prompt="$"):
    print(f"\n{prompt} lbctl {arguments}", flush=True)
    lbctl(arguments, stdout=None, stderr=None)


def play(link):
    print("\nOne UDP flow sends a burst each second. The receiver counts what arrives.\n")
    print("second  incoming  sent  dropped")
    seconds = itertools.count()

    def report(incoming, sent):
        dropped = incoming - sent
        print(f"{next(seconds):6}  {incoming:8}  {sent:4}  {dropped:7}  "
              + "#" * sent + "." * dropped, flush=True)

    link.ingress.play(udp(), worked_example.SCHEDULE, report)


def main():
    user = int(os.environ.get("SUDO_UID", 0)) or OWNER
    sandbox.isolate()
    with fresh_network() as network:
        link = network.veth(network.host("server"), peer=network.host("client"))
        print("Two network namespaces, client and server, are joined by eth0. On the server:")
        show(link.lbctl.through_sudo(user), "attach eth0", "$ sudo")
        show(link.lbctl.as_user(user), "set-rate flow 5/s")
        play(link)
        show(link.lbctl.as_user(user), "stats")


if __name__ == "__main__":
    main()
