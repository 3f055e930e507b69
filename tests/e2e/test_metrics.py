"""lbctl metrics, held against the real promtool and Prometheus."""
import contextlib
import http.client
import json
import re
import socket
import time
import urllib.parse

import pytest

from harness import reference
from harness.fleet import Fleet
from harness.frames import udp
from harness.host import PATIENCE, cpu_seconds, wait_until
from harness.sandbox import ROOT

pytestmark = pytest.mark.host_only

LIMIT = "set-rate flow 1/h --burst 10"
DROPPED = 'lbctl_packets_total{interface="eth0",limit="flow",verdict="dropped"}'
ALERTS = ROOT / "packaging/prometheus/lbctl-alerts.yml"
DASHBOARD = ROOT / "packaging/grafana/lbctl-dashboard.json"
# Only the first limit matches the test's packets.
EVERY_FEATURE = f"""{LIMIT}
set-parent link 1mbit
set-rate dst 1mbit --egress --under link --drop early
set-rate src 1000/s --syn --ban 1min --name banning
set-rate dst 1mbit --egress --for 198.51.100.7 --label customer
set-rate src 5/s --syn --dry-run
set-rate total 5/s --syn --drop fair --shared web --name packets
set-rate total 1mbit --syn --shared bulk --name bytes
"""
# The running kernel may have no fq, so queries of these must run but need not find anything.
NEEDS_FQ = re.compile("lbctl_(delay|queue)_")
NOT_FROM_STATS = ["unreadable_interfaces", "build_info", "customer_packets_total",
                  "customer_bytes_total"]


def defined():
    return {f"lbctl_{name}" for name in reference.rows()["metrics"] + NOT_FROM_STATS}


def serve(lbctl, address="0"):
    """(process, host, port)"""
    server = lbctl.spawn(f"metrics --listen {address}")
    url = urllib.parse.urlsplit(server.stdout.readline().split()[-1])
    return server, url.hostname, url.port


def get(host, port, path="/metrics", method="GET", address="127.0.0.1"):
    with host.entered(), contextlib.closing(
            http.client.HTTPConnection(address, port, timeout=PATIENCE)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def connect(host, port, first_bytes=b""):
    client = host.socket()
    client.settimeout(PATIENCE)
    client.connect(("127.0.0.1", port))
    client.sendall(first_bytes)
    return client


def test_promtool_accepts_the_metrics_of_odd_names_and_many_features(net, tap):
    tap.attach(LIMIT, "set-rate src 1mbit --dry-run --expire 1h --ban 1min --drop early",
               "set-rate total 5/s --shared web --syn", "set-rate dst unlimited",
               "set-rate total 0/s --egress --dport 7")
    net.tap(tap.host, dev="odd")
    tap.host.run(["ip", "link", "set", "odd", "name", 'a"b\\c'])
    tap.lbctl(["attach", 'a"b\\c'])
    tap.ingress.send([udp()] * 25)
    text = tap.lbctl("metrics").stdout
    assert f"{DROPPED} 15\n" in text and 'lbctl_warnings{interface="a\\"b\\\\c"} 0' in text
    tap.host.run("promtool check metrics", input=text)


def test_the_alerts_are_valid_and_fire(net):
    host = net.host()
    host.run(f"promtool check rules {ALERTS}")
    host.run(f"promtool test rules {ROOT}/tests/e2e/alerts.yml")


def test_alerts_dashboard_and_manual_use_the_metrics_that_exist():
    def names(path):
        return set(re.findall(r"lbctl_\w+", path.read_text()))

    assert names(ALERTS) and names(DASHBOARD) and names(ALERTS) | names(DASHBOARD) <= defined()
    assert names(ROOT / "docs/metrics.md") == defined()


def start_prometheus(host, port, folder):
    """Scrapes that port. Returns a function that runs a query, and gives None until it is ready."""
    def query(expression):
        with contextlib.suppress(ConnectionError):
            status, body = get(host, 9090, "/api/v1/query?"
                               + urllib.parse.urlencode({"query": expression}))
            assert status in (200, 503), body
            if status == 200:
                return json.loads(body)["data"]["result"]

    (folder / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "1s"}, "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": "lbctl",
                            "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}]}))
    host.spawn(f"prometheus --config.file={folder}/prometheus.yml --log.level=error "
               f"--storage.tsdb.path={folder}/data --web.listen-address=127.0.0.1:9090")
    return query


def test_prometheus_scrapes_the_drops_and_each_query_of_the_dashboard_finds_data(net, tmp_path):
    fleet = Fleet(net)
    fleet.redis.start()
    member = fleet.add()
    member.lbctl("apply -", input=EVERY_FEATURE)
    member.start_sync().await_lease(hosts=1, name="packets")
    member.tap.ingress.send([udp()] * 63)
    _, _, port = serve(member.lbctl, "0 --customers")
    query = start_prometheus(member.tap.host, port, tmp_path)
    assert wait_until(lambda: query(DROPPED), PATIENCE)[0]["value"][1] == "53"
    wait_until(lambda: query(f"rate({DROPPED}[1m])"))

    def run(expression):
        return query(re.sub(r"\$\w+", ".*", expression.replace("$__rate_interval", "1m")))

    dashboard = json.loads(DASHBOARD.read_text())
    wanted = [(target["expr"], re.findall(r"{{(\w+)}}", target["legendFormat"]))
              for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"]:
        if menu := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
            wanted.append((menu[1], [menu[2]]))
    for expression, labels in wanted:
        series = run(expression)
        assert series or (series == [] and NEEDS_FQ.search(expression)), expression
        assert all(label in each["metric"] for each in series for label in labels), expression


def test_it_listens_on_loopback_unless_told_otherwise(tap):
    tap.attach()
    for given, address in [("0", "127.0.0.1"), (":0", "127.0.0.1"), ("[::1]:0", "::1"),
                           ("192.0.2.2:0", "192.0.2.2")]:
        server, bound, port = serve(tap.lbctl, given)
        assert bound == address and get(tap.host, port, address=address)[0] == 200
        server.terminate()
        assert server.wait() == 0


def test_a_wrong_address_is_refused(tap):
    for address in ("http", "65536", "::1", "127.0.0.1", "127.0.0.1:", "[::1:80"):
        assert "ADDR:PORT" in tap.lbctl(f"metrics --listen {address}", status=2).stderr
    assert "eth9" in tap.lbctl("metrics --listen 0 --dev eth9", status=2).stderr
    _, _, port = serve(tap.lbctl)
    assert "in use" in tap.lbctl(f"metrics --listen {port}", status=1).stderr


def test_each_scrape_sees_what_is_attached_then(tap):
    _, _, port = serve(tap.lbctl)
    status, body = get(tap.host, port)
    assert status == 503 and "attach" in body
    tap.attach(LIMIT).ingress.send([udp()] * 11)
    assert f"{DROPPED} 1\n" in get(tap.host, port)[1]
    assert get(tap.host, port, method="HEAD") == (200, "")
    assert get(tap.host, port, "/")[0] == 404
    tap.lbctl("detach eth0")
    assert get(tap.host, port)[0] == 503


def test_slow_and_malformed_clients_do_not_stall_it(tap):
    server, _, port = serve(tap.attach(LIMIT).lbctl)
    request = b"GET /metrics HTTP/1.1\r\nHost: lbctl\r\n\r\n"
    silent = [connect(tap.host, port) for _ in range(100)]
    halfway = connect(tap.host, port, request[:-10])
    connect(tap.host, port, request * 200)  # and never reads
    connect(tap.host, port, request).close()
    for wrong in (b"\x00\xff nonsense\r\n\r\n", request.replace(b"GET", b"POST"),
                  request[:-2] + b"Padding: " + b"x" * 10_000 + b"\r\n\r\n",
                  request[:-2] + b"Content-Length: 99999999\r\n\r\n"):
        assert re.match(rb"HTTP/1.. (4..|501) ", connect(tap.host, port, wrong).recv(100))
    assert DROPPED in get(tap.host, port)[1]
    halfway.sendall(request[-10:])  # still open, so the scrape did not wait for a timeout
    assert halfway.recv(100).startswith(b"HTTP/1.1 200")
    assert silent[0].recv(1, socket.MSG_WAITALL) == b"" and server.poll() is None


def test_new_connections_push_out_the_oldest(tap):
    _, _, port = serve(tap.attach(LIMIT).lbctl)
    request = b"GET /metrics HTTP/1.1\r\nHost: lbctl\r\n\r\n"
    clients = [connect(tap.host, port) for _ in range(256 + 2)]
    clients[1].settimeout(5)  # less than its own timeout
    assert clients[0].recv(1) == clients[1].recv(1) == b""
    for client in clients[2], clients[-1]:
        client.sendall(request)
        assert client.recv(100).startswith(b"HTTP/1.1 200")


def test_a_client_that_asks_and_never_reads_is_not_buffered(tap):
    for buffer in "ipv4/tcp_rmem", "ipv4/tcp_wmem":
        tap.host.sysctl(buffer, "4096 16384 16384")
    _, _, port = serve(tap.attach(LIMIT, options="--flows 100").lbctl)
    client = connect(tap.host, port)
    client.settimeout(1)
    with pytest.raises(TimeoutError):
        client.sendall(b"GET /metrics HTTP/1.1\r\nHost: lbctl\r\n\r\n" * 50_000)
    assert DROPPED in get(tap.host, port)[1]


def test_idle_clients_cannot_use_up_its_descriptors(tap):
    server, _, port = serve(tap.attach(LIMIT).lbctl)
    tap.host.run(f"prlimit --nofile=100 --pid {server.pid}")
    clients = [connect(tap.host, port, b"GET /met") for _ in range(200)]
    start = time.monotonic()
    assert get(tap.host, port)[0] == 200
    assert time.monotonic() - start < 8, "it waited for the idle clients' timeout of 10 s"
    clients[-1].sendall(b"rics HTTP/1.0\r\n\r\n")
    assert clients[-1].recv(100).startswith(b"HTTP/1.0 200")


# As on a host so busy that the server spends most of its time waiting for a CPU.
SLOWED = ("strace", "-D", "-o", "/dev/null", "-e", "trace=bpf", "-e", "inject=bpf:delay_enter=2ms")


@pytest.mark.parametrize("prefix", [(), SLOWED], ids=["unhindered", "slowed"])
def test_busy_clients_share_pages_and_do_not_hold_up_a_scrape(tap, prefix):
    server, _, port = serve(tap.attach(LIMIT, options="--flows 2M").lbctl.under(*prefix))
    for _ in range(10):
        get(tap.host, port)
    ten_pages = cpu_seconds(server)
    for _ in range(250):
        connect(tap.host, port, b"GET /metrics HTTP/1.1\r\nHost: lbctl\r\n\r\n" * 5)
    assert DROPPED in get(tap.host, port)[1]
    assert cpu_seconds(server) < 8 * ten_pages + 0.5
    tap.ingress.send([udp()] * 11)
    wait_until(lambda: f"{DROPPED} 1\n" in get(tap.host, port)[1])


def test_it_recovers_from_running_out_of_descriptors(tap):
    server, _, port = serve(tap.attach(LIMIT).lbctl)
    tap.host.run(f"prlimit --nofile=4: --pid {server.pid}")
    clients = [connect(tap.host, port) for _ in range(80)]
    tap.host.run(f"prlimit --nofile=1024: --pid {server.pid}")
    for client in clients:
        client.close()
    wait_until(lambda: get(tap.host, port)[0] == 200)
