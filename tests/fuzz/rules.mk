# Fuzzing, the thread sanitizer and coverage. Each builds in a folder of its own.

.PHONY: fuzz fuzzer tsan coverage deps-fuzz

FUZZ_PACKAGES := clang libclang-rt-dev llvm gcovr
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 300
FUZZ_CFLAGS := -O1 -g1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
	-fsanitize-coverage-ignorelist=tests/fuzz/uncounted.txt -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
FUZZ_SOURCES := $(filter-out tests/fuzz/test_%,$(wildcard tests/fuzz/*.c))

# tests/fuzz/script.c can stand in for the network.
$(BUILD)/fuzzer $(BUILD)/tests: override LDFLAGS += -Wl,--wrap=ckpt_http_exchange_run

$(BUILD)/fuzzer: $(call objects,$(FUZZ_SOURCES)) $(BUILD)/libckptcheck.a
	@echo "LD $@"
	@$(CC) $(CFLAGS) -fsanitize=fuzzer -Wl,--wrap=realloc $(LDFLAGS) $^ $(PACKAGE_LIBS) $(LDLIBS) -o $@

-include $(BUILD)/obj/tests/fuzz/libfuzzer.d

fuzzer:
	@$(MAKE) -s -j$(JOBS) BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' CFLAGS='$(FUZZ_CFLAGS)' $(BUILD)/fuzz/fuzzer

# One target on each core. FILTER='tf-*' picks targets, and one that matches none is an error.
fuzz: fuzzer
	@$(BUILD)/fuzz/fuzzer --targets | grep -x '$(subst *,.*,$(or $(FILTER),*))' | xargs -n1 -P$(JOBS) \
		tests/fuzz/run.sh $(abspath $(BUILD))/fuzz/fuzzer $(BUILD)/fuzz/work $(FUZZ_SECONDS)

lint-c: $(BUILD)/tidy/tests/fuzz/libfuzzer.ok

tsan:
	@$(MAKE) -s -j$(JOBS) BUILD=$(BUILD)/tsan CFLAGS='-O0 -g1 -fsanitize=thread' $(BUILD)/tsan/ckptcheck
	@tests/fuzz/threads.sh $(abspath $(BUILD))/tsan/ckptcheck

# Each file's missed lines are in $(BUILD)/coverage/lines.txt.
coverage:
	@mkdir -p $(BUILD)/coverage && find $(BUILD)/coverage -name '*.gcda' -delete
	@$(MAKE) -s test BUILD=$(BUILD)/coverage CFLAGS='-Og --coverage -fprofile-update=atomic'
	@gcovr -j$(JOBS) --filter src/ --filter formats/ --output $(BUILD)/coverage/lines.txt \
		--print-summary --fail-under-line 95 $(BUILD)/coverage/obj/src $(BUILD)/coverage/obj/formats

deps-fuzz:
	@$(call apt_install,$(FUZZ_PACKAGES))
