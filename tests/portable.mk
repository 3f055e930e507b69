# lbctl on other systems than Debian 12. docs/testing.md describes the targets.

DISTROS ?= trixie forky

.PHONY: musl distros

# Debian has only the C library for musl, so nothing is linked. The other headers are the usual ones.
musl: $(SKELETONS) $(BUILD)/pool.lua.h
	@musl-gcc -fsyntax-only $(USER_FLAGS) $(WARNINGS) -idirafter /usr/include \
		-idirafter $(BPF_HEADERS) $(SOURCES)

distros:
	@command -v debootstrap >/dev/null || { echo 'Install debootstrap first.' >&2; exit 1; }
	for release in $(DISTROS); do tests/on-release $$release make -j$$(nproc) demo || exit; done

# A libxdp whose dispatcher is of a later version than Debian 12's, with its tools and libraries.
NEWER_LIBXDP := $(CACHE)/libxdp-forky
export LBCTL_NEWER_LIBXDP := $(NEWER_LIBXDP)

$(NEWER_LIBXDP):
	RELEASE=forky tests/fetch-sysroot amd64 $@ libxdp1 xdp-tools

REDIS_6 := $(CACHE)/redis-6/bin/redis-server
export LBCTL_REDIS_6 := $(REDIS_6)

$(REDIS_6):
	micromamba create --yes --quiet --channel conda-forge --prefix $(dir $(@D)) 'redis-server=6'

# The tests have no network of their own to fetch these with, and skip what they do not find.
.PHONY: neighbours
neighbours: $(NEWER_LIBXDP) $(REDIS_6)
