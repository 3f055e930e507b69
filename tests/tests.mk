# Tests and benchmarks. docs/testing.md describes the targets.

PYTHON := /usr/bin/python3
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/lbctl
export PYTHONDONTWRITEBYTECODE := 1

.PHONY: sanitized unit unit-build

# --- The build under AddressSanitizer and UndefinedBehaviorSanitizer ---

SANITIZED := $(BUILD)/sanitized
SANITIZE := -O1 $(or $(filter -g%,$(CFLAGS)),-g) -fno-omit-frame-pointer \
	-fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZED_OBJECTS := $(SOURCES:%.c=$(SANITIZED)/%.o)

sanitized: $(SANITIZED)/lbctl

$(SANITIZED)/lbctl: $(SANITIZED_OBJECTS)
	$(CC) $(SANITIZE) -o $@ $^ $(USER_LIBS)

$(SANITIZED)/user/%.o: user/%.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(WARNINGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(SANITIZED)/user/state/maps/program.o: $(SKELETONS)
$(SANITIZED)/user/fleet/pool.o: $(BUILD)/pool.lua.h

# --- Unit tests: `make unit` runs all, `make unit-NAME` runs tests/unit/test_NAME.c ---

UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNIT_OBJECTS := $(UNIT_SOURCES:%.c=$(SANITIZED)/%.o)
UNIT_NAMES := $(patsubst tests/unit/test_%.c,%,$(filter tests/unit/test_%,$(UNIT_SOURCES)))
UNIT_PROGRAMS := $(UNIT_NAMES:%=$(SANITIZED)/test_%)
UNIT_TARGETS := $(UNIT_NAMES:%=unit-%)
TEST_WARNINGS := -Wall -Wextra -Wno-unused-parameter $(if $(WERROR),-Werror)

.PHONY: $(UNIT_TARGETS)

unit: $(UNIT_TARGETS)

unit-build: $(UNIT_PROGRAMS)

$(UNIT_TARGETS): unit-%: $(SANITIZED)/test_%
	$(EMULATOR) $<

$(UNIT_PROGRAMS): $(SANITIZED)/%: $(SANITIZED)/tests/unit/%.o $(SANITIZED)/libunit.a
	$(CC) $(SANITIZE) -o $@ $^ $(USER_LIBS) -lcmocka -pthread

# An archive, so that a test links only what it uses: the tests' helpers, and user/ without main().
$(SANITIZED)/libunit.a: $(filter-out $(SANITIZED)/tests/unit/test_% $(SANITIZED)/user/main.o, \
		$(UNIT_OBJECTS) $(SANITIZED_OBJECTS))
	@rm -f $@
	@$(AR) qcs $@ $^

$(SANITIZED)/tests/%.o: tests/%.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(TEST_WARNINGS) $(SANITIZE) -MMD -MP -c -o $@ $<

-include $(SANITIZED_OBJECTS:.o=.d) $(UNIT_OBJECTS:.o=.d)

# --- End-to-end tests: `make e2e [KERNEL=6.1|6.12|rt] [TESTS="pytest arguments"]` ---

TESTS ?= tests/e2e
PYTEST := env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(PYTHON) -B -m pytest
# A test waits for a third of its time, so two of them share a CPU.
WORKERS ?= $(shell echo $$((2 * $$(nproc))))
IN_PARALLEL = -p xdist --numprocesses=$(WORKERS) --dist=loadfile
TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tests/%,$(wildcard tests/tools/*.c))
export LBCTL_BUILD := $(abspath $(BUILD))

.PHONY: tools released e2e

tools: $(TOOLS)

$(filter-out %/print_rows,$(TOOLS)): $(BUILD)/tests/%: tests/tools/%.c $(BUILD)/user/util/base.o
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(TEST_WARNINGS) $(CFLAGS) -o $@ $^ -lbpf

$(BUILD)/tests/print_rows: tests/tools/print_rows.c $(filter-out $(BUILD)/user/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(TEST_WARNINGS) $(CFLAGS) -o $@ $^ $(USER_LIBS)

.PHONY: reference
reference: all $(BUILD)/tests/print_rows
	PYTHONPATH=tests/e2e $(PYTHON) -m harness.reference

# It takes libcni from Debian's package, and fetches nothing.
$(BUILD)/tests/cni_client: tests/tools/cni_client.go
	GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE=$(abspath $(BUILD))/go go build -o $@ $<

KNOW_THE_LAYOUT = $(shell grep -l LB_LAYOUT_VERSION $(SOURCES))

$(BUILD)/tests/lbctl-other-layout: tests/tools/other_layout.h $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) -include $< -o $@ $(KNOW_THE_LAYOUT) \
		$(filter-out $(KNOW_THE_LAYOUT:%.c=$(BUILD)/%.o),$(OBJECTS)) $(USER_LIBS)

# A stand-in for another build of this layout, such as the next version.
$(BUILD)/tests/lbctl-other-build: $(OBJECTS)
	@mkdir -p $(@D)/other-build
	sed 's/^#define LBCTL_BUILD .*/#define LBCTL_BUILD 1/' $(SKELETONS) \
		>$(@D)/other-build/lbctl.skel.h
	$(CC) -isystem $(@D)/other-build $(USER_FLAGS) -o $@ user/state/maps/program.c \
		$(filter-out %/state/maps/program.o,$(OBJECTS)) $(USER_LIBS)

# Each release, built from git as its users built it, whichever compilers this build uses.
RELEASES := 0.1 0.2
COMMIT_OF_0.1 := 5cdfaa6
COMMIT_OF_0.2 := cf0acbd
RELEASED ?= $(CACHE)/released
export LBCTL_RELEASED := $(abspath $(RELEASED))

released: $(RELEASES:%=$(RELEASED)/%/lbctl)

$(RELEASED)/%/lbctl:
	@mkdir -p $(@D)/source
	@git --git-dir=.git archive --output=$(@D)/source.tar $(COMMIT_OF_$*) || { \
		echo "The tests build the releases from git, so they need a full clone." >&2; \
		exit 1; }
	tar -xf $(@D)/source.tar -C $(@D)/source
	cd $(@D)/source && $(MAKE) --silent BUILD=build CC=cc CLANG=clang CFLAGS=-O2 WARNINGS= all
	mv $(@D)/source/build/lbctl $@
	rm -r $(@D)/source $(@D)/source.tar

.PHONY: record-layout
record-layout:
	PYTHONPATH=tests/e2e $(PYTHON) -m harness.layout

e2e: all tools released
	$(if $(KERNEL),tests/vm/run $(KERNEL)) $(PYTEST) $(TESTS)

# Every kind of device, with qemu's network cards, and then a boot of systemd.
.PHONY: devices
devices: man
	VM_CARDS=1 VM_TIMEOUT=3600 $(MAKE) e2e KERNEL=$(or $(KERNEL),6.12) \
		TESTS="tests/e2e/test_every_device.py tests/e2e/test_boot.py \
		$(filter-out tests/e2e,$(TESTS))"

# A restart, a reboot and two power cuts under systemd, with a disk image.
.PHONY: reboots
reboots: man
	LBCTL_REBOOT=$(or $(KERNEL),6.12) $(MAKE) e2e KERNEL= TESTS="tests/e2e/test_reboot.py -s"

# --- What a newcomer runs with sudo ---

HARNESS := PYTHONPATH=tests/e2e $(PYTHON)

.PHONY: demo test bench demo-ready test-ready bench-ready

# Each installs what it lacks, and afterwards hands what root built to the checkout's owner.
demo test bench:
	@tests/install-packages $(if $(filter demo,$@),demo,test)
	@mkdir -p $(BUILD)
	@[ -e $(BUILD)/lbctl ] || echo "Building $(BUILD)/lbctl"
	@trap 'chown -Rf --reference=. $(BUILD)' EXIT; trap 'exit 130' INT TERM; \
		$(MAKE) --no-print-directory --silent $@-ready

demo-ready: all
	$(HARNESS) tests/demo.py

test-ready:
	$(MAKE) --jobs=$$(nproc) --output-sync --keep-going all tools released sanitized unit
	$(PYTEST) $(IN_PARALLEL) --durations=20 $(TESTS)

# `make bench BENCH=--help` lists the options.
bench-ready: all tools released $(BUILD)/tests/bare.bpf.o
	LBCTL_BPF_COMPILER='$(CLANG) $(BPF_FLAGS) $(WARNINGS)' $(HARNESS) tests/bench/datapath $(BENCH)

.PHONY: bench-zones
bench-zones: all tools $(BUILD)/tests/bare.bpf.o
	$(HARNESS) tests/bench/datapath/zones.py $(BENCH)

.PHONY: bench-state
bench-state: all tools
	$(HARNESS) tests/bench/state.py

.PHONY: bench-policy
bench-policy: all
	$(HARNESS) tests/bench/policy.py

.PHONY: bench-flood bench-flood-simulated bench-flood-table
bench-flood: all tools
	$(HARNESS) tests/bench/flood $(BENCH)

FLOODS := headers no-calm courses many hour retries
FIRST_SEED := 1
SEEDS := 3
bench-flood-simulated: $(BUILD)/tests/bench-flood
	for part in $(FLOODS); do $< $$part $(FIRST_SEED) $(SEEDS) || exit; done

bench-flood-table: all tools
	$(HARNESS) tests/bench/flood/table.py

$(BUILD)/tests/bench-flood: tests/bench/flood/simulated.c $(wildcard tests/unit/flood_*) \
		$(filter-out $(BUILD)/user/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(TEST_WARNINGS) $(CFLAGS) -o $@ $(filter-out %.h,$^) $(USER_LIBS)

.PHONY: bench-protect
bench-protect: all tools $(BUILD)/tests/bare.bpf.o
	$(HARNESS) tests/bench/protect.py $(BENCH)

.PHONY: bench-goodput
bench-goodput: all
	$(HARNESS) tests/bench/goodput.py

.PHONY: bench-devices
bench-devices: all tools
	$(if $(KERNEL),VM_CARDS=1 tests/vm/run $(KERNEL)) env $(HARNESS) -B tests/bench/devices.py $(BENCH)

.PHONY: bench-shaping bench-one-flow
bench-shaping: bench-one-flow bench-calls bench-sharing

bench-one-flow: all tools
	$(if $(KERNEL),tests/vm/run $(KERNEL)) env $(HARNESS) -B tests/bench/shaping.py $(BENCH)

.PHONY: bench-calls bench-sharing bench-parents
# With two CPUs the kernel itself reorders packets on their way from a qdisc through a veth.
bench-calls: all tools
	$(if $(KERNEL),VM_CPUS=1 tests/vm/run $(KERNEL)) env $(HARNESS) -B tests/bench/calls.py $(BENCH)

bench-sharing: all tools
	$(if $(KERNEL),tests/vm/run $(KERNEL)) env $(HARNESS) -B tests/bench/sharing.py $(BENCH)

bench-parents: all tools $(BUILD)/tests/bare.bpf.o
	$(HARNESS) tests/bench/parents.py

$(BUILD)/tests/%.bpf.o: tests/bench/datapath/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) $(WARNINGS) -c -o $@ $<

.PHONY: bench-fleet

bench-fleet: $(BUILD)/tests/bench-fleet
	$< $(HOSTS)

$(BUILD)/tests/bench-fleet: tests/bench/fleet.c tests/unit/fleet_model.c \
		$(filter-out $(BUILD)/user/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(TEST_WARNINGS) $(CFLAGS) -o $@ $^ $(USER_LIBS)

.PHONY: bench-control

bench-control: all tools
	$(HARNESS) tests/bench/control.py $(BENCH)

.PHONY: bench-attachments
bench-attachments: all
	$(HARNESS) tests/bench/attachments.py $(BENCH)

.PHONY: bench-containers
bench-containers: all
	$(HARNESS) tests/bench/containers.py $(BENCH)

.PHONY: bench-simulate
bench-simulate: all
	$(HARNESS) tests/bench/simulate.py

include tests/arm64.mk tests/compilers.mk tests/kernels.mk tests/lint.mk tests/portable.mk
include tests/fuzz/fuzz.mk
