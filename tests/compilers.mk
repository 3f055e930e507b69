# The datapath as each supported clang builds it. docs/testing.md describes the targets.

DEBIAN_CLANGS := 14 15 16 19 22
CONDA_CLANGS := 17 18 20 21
CLANGS ?= $(DEBIAN_CLANGS)
MOST_STACK_BYTES := 384

COMPILED := $(BUILD)/compilers
COMPILED_BINARIES := $(CLANGS:%=$(COMPILED)/%/lbctl)
COMPILER_RUNS := compilers-host compilers-6.1 compilers-6.12
clang_path = $(if $(filter $1,$(CONDA_CLANGS)),$(CACHE)/clang-$1/bin/)clang-$1

.PHONY: all-compilers compilers compilers-build compilers-stack $(COMPILER_RUNS)
.PRECIOUS: %/lbctl.bpf.o %/lbctl.skel.h %/accept.bpf.o %/accept.skel.h
.PRECIOUS: %/tracking.bpf.o %/tracking.skel.h

all-compilers:
	$(MAKE) compilers CLANGS="$(sort $(DEBIAN_CLANGS) $(CONDA_CLANGS))"

compilers: compilers-stack $(COMPILER_RUNS)

compilers-build: $(COMPILED_BINARIES)

compilers-stack: $(CLANGS:%=$(COMPILED)/%/tracking.bpf.o) $(CLANGS:%=$(COMPILED)/%/accept.bpf.o) \
		| $(BUILD)/tests/stack_use
	@status=0; for object in $^; do \
		echo $$object; $(BUILD)/tests/stack_use $$object $(MOST_STACK_BYTES) || status=1; \
	done; exit $$status

# What a program does is the same on every kernel, so the emulated ones only have to accept it.
$(COMPILER_RUNS): compilers-%: $(COMPILED_BINARIES) tools
	$(if $(filter-out host,$*),tests/vm/run $*) env LBCTL_BINARIES="$(COMPILED_BINARIES)" $(PYTEST) \
		$(if $(filter host,$*),tests/e2e -m "datapath and not ($(DEBIAN_ONLY))", \
			tests/e2e/test_loading.py)

$(COMPILED)/%: override CLANG = $(call clang_path,$(notdir $(@D)))

# Only program.c holds the BPF objects, so every other file is compiled once for all.
ALL_BUT_PROGRAM := $(filter-out $(BUILD)/user/state/maps/program.o,$(OBJECTS))
$(COMPILED)/%/lbctl: user/state/maps/program.c $(COMPILED)/%/lbctl.skel.h $(COMPILED)/%/accept.skel.h \
		$(COMPILED)/%/tracking.skel.h $(ALL_BUT_PROGRAM)
	$(CC) -isystem $(@D) $(USER_FLAGS) $(WARNINGS) -o $@ $< $(ALL_BUT_PROGRAM) $(USER_LIBS)

$(foreach version,$(CONDA_CLANGS), \
	$(eval $(COMPILED)/$(version)/lbctl.bpf.o $(COMPILED)/$(version)/accept.bpf.o: \
		| $(call clang_path,$(version))))

$(foreach version,$(CONDA_CLANGS),$(call clang_path,$(version))):
	micromamba create --yes --quiet --channel conda-forge --prefix $(dir $(@D)) $(@F)
