# `make arm64` cross-builds lbctl and runs the unit tests under qemu-user.

ARM64_LIBRARIES := $(shell grep -Eo '^lib[a-z0-9-]+-dev' packages.txt | grep -v libclang)
# The name changes with the list, so that a new library gets a new sysroot.
ARM64_ROOT := $(CACHE)/arm64-$(firstword $(shell echo $(ARM64_LIBRARIES) | cksum))
ARM64_PKG_CONFIG := $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig

.PHONY: arm64

# The sanitizers are left to the native run: under qemu-user they are slow, and find no leaks.
arm64: | $(ARM64_ROOT)
	PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) PKG_CONFIG_LIBDIR=$(ARM64_PKG_CONFIG) \
	QEMU_LD_PREFIX=$(ARM64_ROOT) $(MAKE) BUILD=$(BUILD)/arm64 SANITIZE="$(CFLAGS)" \
		CC="aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)" AR=aarch64-linux-gnu-ar \
		BPF_HEADERS=$(ARM64_ROOT)/usr/include/aarch64-linux-gnu EMULATOR=qemu-aarch64 all unit
	QEMU_LD_PREFIX=$(ARM64_ROOT) qemu-aarch64 $(BUILD)/arm64/lbctl version

$(ARM64_ROOT):
	tests/fetch-sysroot arm64 $@ $(ARM64_LIBRARIES)
