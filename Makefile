VERSION := 0.3.0
BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(firstword $(wildcard /usr/sbin/bpftool) bpftool)
CFLAGS ?= -O2 -g

LIBRARIES := libbpf libxdp libmnl json-c libpcap libevent ncursesw hiredis zlib libzstd
# WERROR=1 is for development and CI. A newer compiler's warning must not stop a user's build.
WARNINGS := -Wall -Wextra -Wconversion $(if $(WERROR),-Werror)
INCLUDES := -Iinclude -Iuser -I. -isystem $(BUILD)
USER_FLAGS = -std=gnu11 -D_GNU_SOURCE -DLBCTL_VERSION='"$(VERSION)"' $(INCLUDES) \
	$(patsubst -I%,-isystem %,$(filter -I%,$(shell pkg-config --cflags $(LIBRARIES))))
USER_LIBS = $(shell pkg-config --libs $(LIBRARIES)) -lm
BPF_HEADERS ?= /usr/include/$(shell $(CC) -print-multiarch)
BPF_FLAGS = -std=gnu11 -target bpf -mcpu=v3 -O2 -g -Iinclude -I. -idirafter $(BPF_HEADERS)

SOURCES := $(wildcard user/*.c user/*/*.c user/*/*/*.c)
SKELETONS := $(BUILD)/lbctl.skel.h $(BUILD)/accept.skel.h $(BUILD)/tracking.skel.h
BPF_SOURCES := $(sort $(wildcard bpf/*.bpf.c bpf/*.h bpf/*/*.h include/*.h include/*/*.h))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

.PHONY: all libraries clean
.DELETE_ON_ERROR:

all: $(BUILD)/lbctl

libraries:
	@pkg-config --print-errors --short-errors --exists $(LIBRARIES) || { \
		echo "With apt, 'sudo tests/install-packages build' installs it. See docs/operating.md." >&2; \
		exit 1; }

$(OBJECTS) $(BUILD)/lbctl.bpf.o $(BUILD)/accept.bpf.o $(BUILD)/tracking.bpf.o: | libraries

$(BUILD)/lbctl: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(USER_LIBS)

$(BUILD)/user/%.o: user/%.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/user/state/maps/program.o: $(SKELETONS)
$(BUILD)/user/fleet/pool.o: $(BUILD)/pool.lua.h

$(BUILD)/pool.lua.h: user/fleet/pool.lua
	@mkdir -p $(@D)
	od -An -v -td1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

define compile_bpf
@mkdir -p $(@D)
$(CLANG) $(BPF_FLAGS) $(WARNINGS) -fdebug-prefix-map=$(CURDIR)=. -c -o $@.debug $<
$(BPFTOOL) gen object $@ $@.debug
endef

# These rules are patterns, since the tests build with each clang in a folder of its own.
%/lbctl.bpf.o: bpf/hooks.bpf.c $(BPF_SOURCES)
	$(compile_bpf)

%/accept.bpf.o: bpf/accept.bpf.c $(BPF_SOURCES)
	$(compile_bpf)

# The datapath again, with the lookups in conntrack: see bpf/standing/tracked.h.
%/tracking.bpf.o: bpf/conntrack.bpf.c %/lbctl.bpf.o
	$(CLANG) $(BPF_FLAGS) $(WARNINGS) -fdebug-prefix-map=$(CURDIR)=. -c -o $@.debug $<
	$(BPFTOOL) gen object $@ $*/lbctl.bpf.o $@.debug

%/tracking.skel.h: %/tracking.bpf.o
	$(BPFTOOL) gen skeleton $< name tracking_bpf > $@

%/accept.skel.h: %/accept.bpf.o
	$(BPFTOOL) gen skeleton $< name accept_bpf > $@

%/lbctl.skel.h: %/lbctl.bpf.o
	$(BPFTOOL) gen skeleton $< name lbctl_bpf > $@
	@echo "#define LBCTL_BPF_COMPILER \"clang $$($(CLANG) -dumpversion)\"" >> $@
	@echo "#define LBCTL_BUILD 0x$$(cat $(BPF_SOURCES) | sha256sum | cut -c1-16)" >> $@

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
-include tests/tests.mk packaging/packaging.mk
