# `make lint` checks everything, and `make lint FILES="a.c b.py"` only those. With SINCE=COMMIT,
# clang-tidy, which takes most of the time, leaves out each file that would read as it did then.

FILES = $(shell find $(wildcard .ci bpf include packaging tests user) -type f | sort)
SHELL_FILES = $(shell grep -lE '^.(!/bin/(ba)?sh| shellcheck shell=)' $(FILES))
TIDY_TARGETS := $(addprefix tidy-,$(filter %.c,$(FILES)))
over = $(if $(strip $2),$1 $2)

# Without a commit to compare with, the settings count as changed, and so every file does.
CHANGED := $(abspath $(if $(SINCE),$(shell git diff --name-only $(SINCE) -- && \
	git ls-files --others --exclude-standard || echo .clang-tidy),.clang-tidy))
flags_of = $(if $(filter %.bpf.c,$1),$(BPF_FLAGS),$(USER_FLAGS))
read_for = .clang-tidy Makefile tests/lint.mk $1 $(shell $(CLANG) -MM -MG $(call flags_of,$1) $1)

.PHONY: lint lint-format lint-shell lint-python lint-tidy $(TIDY_TARGETS)

lint: lint-format lint-shell lint-python lint-tidy

lint-format:
	@$(call over,clang-format --dry-run --Werror,$(filter %.c %.h,$(FILES)))

lint-shell:
	@$(call over,shellcheck --external-sources,$(SHELL_FILES))

lint-python:
	@$(call over,$(PYTHON) -m flake8,$(filter %.py,$(FILES)))

lint-tidy: $(TIDY_TARGETS)

$(TIDY_TARGETS): tidy-%:
	@$(if $(filter $(CHANGED),$(abspath $(call read_for,$*))), \
		clang-tidy --quiet $* -- -fno-caret-diagnostics $(call flags_of,$*))

tidy-user/state/maps/program.c: $(SKELETONS)
tidy-user/fleet/pool.c: $(BUILD)/pool.lua.h
