# The tests for Arm, under qemu-user.

.PHONY: test-aarch64 deps-cross

CROSS_PACKAGES := gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user-static mmdebstrap

test-aarch64:
	tests/cross/aarch64.sh $(BUILD)/aarch64 libc6-dev $(filter lib% zlib%,$(DEBIAN_PACKAGES))

deps-cross:
	@$(call apt_install,$(CROSS_PACKAGES))
