"""The tests' count of the BPF stack, on programs whose frames are known."""
import subprocess

import pytest

from harness.lifecycle import built

pytestmark = pytest.mark.host_only

SOURCE = """
#define FUNCTION __attribute__((noinline)) int
#define PROGRAM __attribute__((section("xdp"))) int
#define FRAME(bytes) char frame[bytes]; asm volatile("" : : "r"(frame) : "memory")
static long (*helper)(void *) = (void *)1;

static FUNCTION leaf(void) { volatile char byte = 1; return byte; }
static FUNCTION callback(void) { FRAME(200); return frame[0]; }
FUNCTION by_address(void) { FRAME(128); return frame[0]; }
FUNCTION middle(void) { FRAME(100); return leaf(); }

PROGRAM empty(void) { return 0; }
PROGRAM forked(void) { by_address(); return middle(); }
PROGRAM lending(void) { return by_address(); }
PROGRAM looping(void) { return helper(callback); }
"""


@pytest.fixture(scope="module")
def stack_use(tmp_path_factory):
    tool, path = built("tests/stack_use"), tmp_path_factory.mktemp("stack") / "known.o"
    subprocess.run(["clang", "-target", "bpf", "-O2", "-xc", "-c", "-", "-o", path],
                   input=SOURCE, text=True, check=True)
    return lambda *most: subprocess.run([tool, path, *most], capture_output=True, text=True)


def test_each_program_s_longest_chain_is_counted_in_whole_32_bytes(stack_use):
    assert sorted(stack_use().stdout.splitlines()) == [
        "stack:  32 bytes = empty 32",
        "stack: 160 bytes = lending 32 + by_address 128",
        "stack: 192 bytes = forked 32 + middle 128 + leaf 32",
        "stack: 256 bytes = looping 32 + callback 224"]


def test_it_fails_only_past_a_given_limit(stack_use):
    assert stack_use().returncode == stack_use("256").returncode == 0
    result = stack_use("255")
    assert result.returncode == 1 and "takes 256 bytes of stack, and may take 255" in result.stderr
