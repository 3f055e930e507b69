# The end-to-end tests on Debian's kernels. Those are emulated and slow, so each run takes only the
# tests whose outcome can depend on its kernel. docs/testing.md describes the targets.

# What the running kernel may lack, and Debian's have.
DEBIAN_ONLY := fq or dispatcher or ipsec

KERNEL_RUNS := features-6.1 loading-6.12 datapath-6.1 hooks-6.12 datapath-rt

.PHONY: kernels all-kernels e2e-everywhere $(KERNEL_RUNS)

# A run would fetch its kernel too, but only when its turn has come.
kernels:
	tests/vm/fetch-kernel 6.1 && tests/vm/fetch-kernel 6.12

# CI runs these two if the code under them has changed.
features-6.1: MARKED = $(DEBIAN_ONLY)
loading-6.12: TESTS = tests/e2e/test_loading.py

# A change in bpf/ or include/ gets these too. The RT kernel is a 6.1, so it stands for both.
all-kernels: hooks-6.12 datapath-rt compilers

datapath-6.1: MARKED = datapath and not ($(DEBIAN_ONLY))
hooks-6.12: MARKED = dispatcher or tcx
datapath-rt: MARKED = datapath

# The files are chosen out here, since the guest would take half a minute to read them all.
$(KERNEL_RUNS): all tools released
	files=$$($(PYTEST) --collect-only -qq -m '$(MARKED)' $(TESTS)) && \
		tests/vm/run $(lastword $(subst -, ,$@)) $(PYTEST) -m '$(MARKED)' --durations=10 \
		$$(echo "$$files" | sed -n 's|^\(test_.*\.py\): [0-9]*$$|tests/e2e/\1|p')

e2e-everywhere:
	for kernel in 6.1 6.12 rt; do VM_TIMEOUT=7200 $(MAKE) e2e KERNEL=$$kernel || exit; done
