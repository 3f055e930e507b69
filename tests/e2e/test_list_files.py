"""Lists as they are published, packed and downloaded. tests/unit/test_list_reader.c has the
lines."""
import gzip
import http.server
import lzma
import threading
import zlib

import pytest

from harness.host import zstd
from harness.lifecycle import passing
from harness.sandbox import ROOT

pytestmark = [pytest.mark.host_only, pytest.mark.reuses_tap]

BLOCK = "set-rate total 0/s --from @bad"
NETWORKS = ["198.51.100.0/24", "203.0.113.0/25"]
# Made-up entries, in the shapes of published lists.
FORMS = {
    "columns": "# DShield\n198.51.100.0\t198.51.100.255\t24\t94\tAS, Inc.\tUS\tabuse@example.org\n"
               "203.0.113.0\t203.0.113.127\t25\t7\t-\t-\t-\n",
    "netmasks": "198.51.100.0 255.255.255.0\n203.0.113.0 255.255.255.128\n",
    "json": "".join(f'{{"cidr":"{each}","sblid":"SBL1","rir":"arin"}}\n' for each in NETWORKS)
            + '{"type":"metadata","timestamp":1,"size":2,"records":2}\n',
    "csv": '"first_seen","dst_ip","note"\n'
           + "".join(f'"2030-01-31 10:00:00","{each}","a, b"\n' for each in NETWORKS),
    "ipset": "create bad hash:net family inet hashsize 1024 maxelem 65536\n"
             + "".join(f"add bad {each}\n" for each in NETWORKS),
}


def listed(tap):
    return tap.lbctl.json("lists bad")["addresses"]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_loads_whole_however_it_is_saved_or_packed(tap, tmp_path, form):
    tap.attach(BLOCK)
    text, path = FORMS[form].encode(), tmp_path / "list"
    for data in (text, b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n"), zstd(text),
                 gzip.compress(text[:20]) + gzip.compress(text[20:])):
        path.write_bytes(data)
        tap.lbctl("unset-list bad --if-exists")
        with path.open() as piped:
            assert tap.lbctl("set-list bad -", stdin=piped).stderr == ""
        assert listed(tap) == NETWORKS
    assert passing(tap, "198.51.100.200", "203.0.113.127", "203.0.113.128") == ["203.0.113.128"]


def test_one_file_that_is_not_whole_keeps_the_old_list(tap, tmp_path):
    (v4, v6), many = (tmp_path / "v4", tmp_path / "v6"), b"192.0.2.77\n" * 9999
    v4.write_text("198.51.100.0/24\n")
    v6.write_text("2001:db8:bad::/48\n")
    tap.attach().lbctl(f"set-list bad {v4} {v6}")
    packed = gzip.compress(many)
    for data, cause in [(b"", "v4 is empty"), (b"\r\n \n", "v4 is empty"),
                        (b"Too many requests from this IP\n", "v4: no entry follows"),
                        (gzip.compress(b""), "v4 is empty"), (packed[:-4], "cut short"),
                        (zstd(many)[:-1], "cut short"), (lzma.compress(many), "with xz"),
                        (packed[:-8] + bytes(4) + packed[-4:], "damaged")]:
        v4.write_bytes(data)
        assert cause in tap.lbctl(f"set-list bad {v4} {v6}", status=2).stderr
        assert listed(tap) == ["198.51.100.0/24", "2001:db8:bad::/48"]
    v4.write_text("# nothing today\n")
    tap.lbctl(f"set-list bad {v4} {v6}")
    assert listed(tap) == ["2001:db8:bad::/48"]


@pytest.mark.parametrize("filling, cause", [(b"#", "128 MiB"), (b"\n", "4,000,000 lines"),
                                            (b"10.0.0.1\n", "1,000,000 entries")])
def test_a_file_that_unpacks_past_a_limit_is_refused_under_a_cap_on_memory(tap, tmp_path, filling,
                                                                           cause):
    packer = zlib.compressobj(wbits=31)
    member = packer.compress(filling * ((8 << 20) // len(filling))) + packer.flush()
    (tmp_path / "bomb").write_bytes(member * 256)
    capped = tap.attach().lbctl.under("prlimit", f"--data={100 << 20}")
    assert cause in capped(f"set-list bad {tmp_path}/bomb", status=2).stderr


def test_every_list_that_is_not_loaded_is_named(tap):
    policy = "set-rate total 0/s --from @one\nset-rate total 0/s --to @two\nallow --from @three\n"
    for said in (tap.attach().lbctl("apply -", input=policy).stderr,
                 tap.lbctl("stats --check", status=1).stdout):
        assert "the lists @one, @three and @two are not loaded" in said


class Publisher(http.server.BaseHTTPRequestHandler):
    """Path, then status, body and the length that is announced."""
    PAGES = {"/v4": (200, "198.51.100.0/24\n", 16), "/v6": (200, "2001:db8:bad::/48\n", 18),
             "/other": (200, "203.0.113.0/24\n", 15), "/cut": (200, "203.0.113.0/24\n", 99),
             "/gone": (404, "203.0.113.9\n", 12), "/page": (200, "<html>\n", 7),
             "/empty": (200, "", 0)}

    def do_GET(self):
        status, body, length = self.PAGES[self.path]
        self.send_response(status)
        self.send_header("Content-Length", length)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def test_a_failed_download_changes_nothing(tap):
    with tap.attach().host.entered():
        server = http.server.HTTPServer(("127.0.0.1", 8000), Publisher)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    tap.host.cleanup.callback(server.server_close)
    tap.host.cleanup.callback(server.shutdown)

    def fetch(*paths, status):
        tap.host.run([ROOT / "packaging/lbctl-fetch-list", "bad",
                      *(f"http://127.0.0.1:8000/{path}" for path in paths), "--", "--dev", "eth0"],
                     status=status, env={"no_proxy": "*"})

    fetch("v4", "v6", status=0)
    for path, status in {"cut": 1, "gone": 1, "page": 2, "empty": 2}.items():
        fetch("other", path, status=status)
        assert listed(tap) == ["198.51.100.0/24", "2001:db8:bad::/48"]
    fetch("other", status=0)
    assert listed(tap) == ["203.0.113.0/24"]
