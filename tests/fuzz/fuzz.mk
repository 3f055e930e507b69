# --- Fuzzers: `make fuzz` runs all, `make fuzz-NAME` runs tests/fuzz/fuzz_NAME.c ---

FUZZ_SECONDS ?= 10
FUZZ_SEED ?= 1
FUZZED := $(BUILD)/fuzz
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_TARGETS := $(FUZZ_NAMES:%=fuzz-%)
FUZZ_OBJECTS := $(patsubst %.c,$(FUZZED)/%.o,\
	$(filter user/util/% user/pages/% user/policy/% user/compile/%,$(SOURCES)) user/sim/engine.c)

.PHONY: fuzz fuzz-build $(FUZZ_TARGETS)

fuzz: $(FUZZ_TARGETS)

fuzz-build: $(FUZZ_NAMES:%=$(FUZZED)/fuzz_%)

# Each run starts from the seeds alone. An input that fails is left in $(FUZZED).
$(FUZZ_TARGETS): fuzz-%: $(FUZZED)/fuzz_%
	@rm -rf $<.corpus && mkdir $<.corpus
	$< -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) -timeout=60 -verbosity=0 \
		-print_final_stats=1 -print_funcs=0 -artifact_prefix=$<- $(FUZZ_OPTIONS) $<.corpus $(SEEDS)

fuzz-packet fuzz-answer: $(FUZZED)/packet_seeds
fuzz-packet fuzz-answer: SEEDS = $(FUZZED)/packet_seeds
fuzz-packet fuzz-answer: FUZZ_OPTIONS = -max_len=512
fuzz-policy: SEEDS = tests/fuzz/policy_seeds
fuzz-policy: FUZZ_OPTIONS = -max_len=5000 -close_fd_mask=2

$(FUZZED)/packet_seeds: tests/fuzz/packet_seeds.py
	$(HARNESS) $< $@

$(FUZZ_NAMES:%=$(FUZZED)/fuzz_%): $(FUZZED)/%: $(FUZZED)/tests/fuzz/%.o $(FUZZ_OBJECTS)
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(USER_LIBS)

$(FUZZED)/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(USER_FLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZ_NAMES:%=$(FUZZED)/tests/fuzz/fuzz_%.d)
