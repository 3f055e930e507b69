"""Just enough of libbpf to play a neighbouring program, or an owner who writes into the maps."""
import contextlib
import ctypes
import errno
import functools
import mmap
import os
import socket
import struct
from collections import namedtuple

PROG_TYPE_SCHED_CLS = 3
HASH, ARRAY, PER_CPU_ARRAY = 1, 2, 6
MMAPABLE = 1 << 10
TCX = {"ingress": 46, "egress": 47, "netkit peer": 55}
FIRST = 1 << 3  # BPF_F_BEFORE
CONTINUE, ACCEPT, DROP = -1, 0, 2  # for tc and tcx alike

MapInfo = namedtuple("MapInfo", "type id key_size value_size entries flags")

_libbpf = ctypes.CDLL("libbpf.so.1")


def call(function, *arguments):
    result = getattr(_libbpf, function)(*arguments)
    if result < 0:
        raise OSError(-result, f"{function}: {os.strerror(-result)}")
    return result


@contextlib.contextmanager
def opened(function, *arguments):
    descriptor = call(function, *arguments)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def exists(kind, number):
    """Whether the kernel still has the "prog" or "map" with that id."""
    with contextlib.suppress(FileNotFoundError), opened(f"bpf_{kind}_get_fd_by_id", number):
        return True
    return False


def _fill_info(descriptor, info):
    call("bpf_obj_get_info_by_fd", descriptor, info, ctypes.byref(ctypes.c_uint32(len(info))))
    return info


def map_info(descriptor):
    return MapInfo(*struct.unpack("6I", _fill_info(descriptor, ctypes.create_string_buffer(24))))


def keys_of(descriptor):
    key, previous = ctypes.create_string_buffer(map_info(descriptor).key_size), None
    with contextlib.suppress(FileNotFoundError):
        while True:
            call("bpf_map_get_next_key", descriptor, previous, key)
            previous = key.raw
            yield previous


def room_for_value(info):
    if info.type != PER_CPU_ARRAY:
        return info.value_size
    return (info.value_size + 7) // 8 * 8 * call("libbpf_num_possible_cpus")


def restorer(pin):
    """Returns a function that puts back what a pinned map holds now, if the map can be written."""
    with opened("bpf_obj_get", bytes(pin)) as descriptor:
        info = map_info(descriptor)
        if info.type not in (HASH, ARRAY, PER_CPU_ARRAY) or _fact(descriptor, "frozen"):
            return lambda: None
        if info.flags & MMAPABLE:
            with mmap.mmap(descriptor, (info.value_size + 7) // 8 * 8 * info.entries) as memory:
                return functools.partial(_restore_memory, pin, memory[:])
        most = len([*keys_of(descriptor)]) if info.type == HASH else info.entries
        keys, values = (ctypes.create_string_buffer(most * size)
                        for size in (info.key_size, room_for_value(info)))
        count = ctypes.c_uint32(most)
        with contextlib.suppress(FileNotFoundError):  # which says that there are no more
            call("bpf_map_lookup_batch", descriptor, None, ctypes.byref(ctypes.c_uint64()), keys,
                 values, ctypes.byref(count), None)
        assert count.value == most
        return functools.partial(_restore_entries, pin, keys, values, most)


def _restore_memory(pin, content):
    with opened("bpf_obj_get", bytes(pin)) as descriptor:
        with mmap.mmap(descriptor, len(content)) as memory:
            memory[:] = content


def _restore_entries(pin, keys, values, count):
    with opened("bpf_obj_get", bytes(pin)) as descriptor:
        for key in [*keys_of(descriptor)] if map_info(descriptor).type == HASH else []:
            call("bpf_map_delete_elem", descriptor, key)
        call("bpf_map_update_batch", descriptor, keys, values, ctypes.byref(ctypes.c_uint32(count)),
             None)


def values(pin):
    """Every value of a pinned map that is not per-CPU."""
    with opened("bpf_obj_get", bytes(pin)) as descriptor:
        value, found = ctypes.create_string_buffer(map_info(descriptor).value_size), []
        for key in keys_of(descriptor):
            call("bpf_map_lookup_elem", descriptor, key, value)
            found.append(value.raw)
        return found


def _fact(descriptor, name):
    with open(f"/proc/self/fdinfo/{descriptor}") as facts:
        return int(facts.read().split(f"{name}:")[1].split()[0])


def memory_of_map(number):
    with opened("bpf_map_get_fd_by_id", number) as descriptor:
        return _fact(descriptor, "memlock")


def maps_of_program(number):
    ids, info = (ctypes.c_uint32 * 64)(), ctypes.create_string_buffer(64)
    struct.pack_into("=IQ", info, 52, len(ids), ctypes.addressof(ids))
    with opened("bpf_prog_get_fd_by_id", number) as descriptor:
        _fill_info(descriptor, info)
    return [each for each in ids if each]


def verdict(program, frame):
    """Runs a program on a frame that no device has, with BPF_PROG_TEST_RUN."""
    data = ctypes.create_string_buffer(frame)
    options = ctypes.create_string_buffer(
        struct.pack("NP8xI36x", 64, ctypes.addressof(data), len(frame)))
    call("bpf_prog_test_run_opts", program, options)
    return struct.unpack_from("i", options, 56)[0]


def is_for_cookies(program):
    info = ctypes.create_string_buffer(80)  # bpf_prog_info, as far as the end of the name
    with opened("bpf_prog_get_fd_by_id", program) as descriptor:
        call("bpf_obj_get_info_by_fd", descriptor, info, ctypes.byref(ctypes.c_uint32(len(info))))
    return info[64:].rstrip(b"\0") in (b"lbctl_accept", b"lbctl_learn")


def tcx_programs(link, direction, with_cookies=False):
    """Their ids in the order that they run, or None on a kernel without tcx."""
    ids, count = (ctypes.c_uint32 * 64)(), ctypes.c_uint32(64)
    try:
        with link.host.entered():
            call("bpf_prog_query", socket.if_nametoindex(link.dev), TCX[direction], 0, None, ids,
                 ctypes.byref(count))
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return None
    return [each for each in ids[:count.value] if with_cookies or not is_for_cookies(each)]


def add_tcx(link, direction, program, first=False):
    """Puts a program on a tcx link, until the end of the test."""
    options = struct.pack("NI4x", 16, FIRST * first)
    with link.host.entered():
        link.host.cleanup.enter_context(opened(
            "bpf_link_create", program, socket.if_nametoindex(link.dev), TCX[direction], options))


def classifier(drops_size, otherwise=CONTINUE):
    """Loads a tc program that drops the frames of one size."""
    code = b"".join(struct.pack("BBhi", *instruction) for instruction in [
        (0x61, 0x12, 0, 0),           # r2 = skb->len
        (0xB7, 0x00, 0, otherwise),   # r0 = otherwise
        (0x55, 0x02, 1, drops_size),  # if r2 != drops_size, skip one
        (0xB7, 0x00, 0, DROP),        # r0 = DROP
        (0x95, 0x00, 0, 0)])          # return r0
    return opened("bpf_prog_load", PROG_TYPE_SCHED_CLS, b"neighbour", b"MIT", code,
                  ctypes.c_size_t(len(code) // 8), None)
