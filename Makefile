# Plain `make` builds and never installs anything. CONTRIBUTING.md lists the other targets.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
BUILD ?= build
unexport BUILD # tests run makes of their own
TARGET ?= tests/samples/tensorflow/good-checkpoint
JOBS := $(shell nproc)

VERSION := $(shell sed -n 's/^.define CKPT_VERSION "\(.*\)"/\1/p' include/ckptcheck.h)
SONAME := libckptcheck.so.0
SHARED := libckptcheck.so.$(VERSION)

# `make deps test` must install first, so the recipes ask pkg-config, and nothing runs beside deps.
ifneq ($(filter deps deps-% clean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
# Each by its names in pkg-config and in Debian.
LIBRARIES := libcrypto:libssl-dev libssl:libssl-dev libisal:libisal-dev zlib:zlib1g-dev \
	libzstd:libzstd-dev snappy:libsnappy-dev libarchive:libarchive-dev json-c:libjson-c-dev \
	libcurl:libcurl4-openssl-dev expat:libexpat1-dev liblzma:liblzma-dev liblz4:liblz4-dev \
	libbrotlidec:libbrotli-dev libxxhash:libxxhash-dev
library_names = $(foreach library,$(LIBRARIES),$(word $(1),$(subst :, ,$(library))))
PACKAGES := $(call library_names,1)
PACKAGE_CFLAGS = $$($(PKG_CONFIG) --silence-errors --cflags $(PACKAGES))
# libbz2 and HighwayHash have no file for pkg-config.
LINKED = $$($(PKG_CONFIG) --libs $(PACKAGES)) -lbz2 -lhighwayhash
PACKAGE_LIBS = -Wl,--as-needed $(LINKED) -lm -pthread

DEBIAN_PACKAGES := build-essential pkg-config $(call library_names,2) libbz2-dev \
	libhighwayhash-dev libcriterion-dev python3 python3-pytest openssl ca-certificates locales
LINT_PACKAGES := clang-format clang-tidy mandoc shellcheck python3-venv

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 -Wvla -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
REQUIRED := -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Iinclude -Isrc -Iformats -pthread \
	-fPIC -fvisibility=hidden $(WARNINGS)
TEST_FLAGS := -Itests -DSOURCE_ROOT='"$(CURDIR)"' -DBUILD_ROOT='"$(abspath $(BUILD))"' \
	-DBUILD_NAME='"$(BUILD)"' -DBUILD_FLAGS='"$(filter -fsanitize=%,$(CFLAGS))"'

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
CLI_SOURCES := $(call sources,src/cli)
LIB_SOURCES := $(filter-out $(CLI_SOURCES) src/packaging/%,$(call sources,src formats))
TEST_SOURCES := $(filter-out tests/install/% tests/bench/% tests/fuzz/libfuzzer.c,$(call sources,tests))
objects = $(1:%.c=$(BUILD)/obj/%.o)

.PHONY: all prerequisites run test check test-python sanitize lint lint-c lint-layers lint-other format clean \
	deps deps-lint
.DELETE_ON_ERROR:

all: $(BUILD)/ckptcheck $(BUILD)/libckptcheck.a $(BUILD)/$(SHARED)

prerequisites:
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' PKG_CONFIG='$(PKG_CONFIG)' sh src/packaging/prerequisites.sh $(LIBRARIES)

$(BUILD)/obj/tests/%.o: REQUIRED += $(TEST_FLAGS)
$(BUILD)/obj/%.o: %.c | prerequisites
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(REQUIRED) $(PACKAGE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libckptcheck.a: $(call objects,$(LIB_SOURCES))
	@echo "AR $@"
	@rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/$(SHARED): $(call objects,$(LIB_SOURCES)) src/packaging/libckptcheck.map
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME) \
		-Wl,--version-script,src/packaging/libckptcheck.map $(filter %.o,$^) $(PACKAGE_LIBS) $(LDLIBS) -o $@

$(BUILD)/ckptcheck: $(call objects,$(CLI_SOURCES)) $(BUILD)/libckptcheck.a
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(PACKAGE_LIBS) $(LDLIBS) -o $@

$(BUILD)/tests: $(call objects,$(TEST_SOURCES)) $(BUILD)/libckptcheck.a
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(PACKAGE_LIBS) $$($(PKG_CONFIG) --libs criterion) $(LDLIBS) -o $@

-include $(patsubst %.o,%.d,$(call objects,$(LIB_SOURCES) $(CLI_SOURCES) $(TEST_SOURCES)))

run:
	@$(MAKE) -s -j$(JOBS) $(BUILD)/ckptcheck
	$(BUILD)/ckptcheck check -- "$$TARGET"
export TARGET

# FILTER='suite/*' runs some of the tests.
test check:
	@$(MAKE) -s -j$(JOBS) all $(BUILD)/tests
	$(BUILD)/tests -j$$((2 * $(JOBS))) $(if $(FILTER),--filter '$(FILTER)')
	@$(if $(FILTER)$(IS_FOREIGN_TO_PYTHON),,$(MAKE) -s test-python)

# The interpreter cannot load a library that is built with a sanitizer or for another processor.
IS_FOREIGN_TO_PYTHON = $(filter -fsanitize=% --sysroot=%,$(CC) $(CFLAGS))

# Debian's interpreter is the one that has Debian's pytest.
PYTHON ?= /usr/bin/python3
WITH_BUILD = CKPTCHECK=$(abspath $(BUILD))/ckptcheck CKPTCHECK_LIBRARY=$(abspath $(BUILD))/$(SHARED) \
	PYTHONPATH=$(CURDIR)/src/python

test-python: all
	$(WITH_BUILD) $(PYTHON) -m pytest tests/python

sanitize:
	@$(MAKE) -s test BUILD=$(BUILD)/sanitize \
		CFLAGS='-Og -g1 -Werror -fsanitize=address,undefined -fno-sanitize-recover=all'

# Linting

C_FILES = $(sort $(shell find include src formats tests -name '*.[ch]'))
TOOLS ?= build/tools

$(TOOLS)/.ready:
	python3 -m venv $(TOOLS) && $(TOOLS)/bin/pip install -q ruff mypy && touch $@

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(BUILD)/obj/%.o
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(REQUIRED) $(TEST_FLAGS) $(PACKAGE_CFLAGS) -Werror 2>$@.log \
		|| { cat $@.log; false; }
	@touch $@

lint:
	@$(MAKE) -s -k -j$(JOBS) lint-c lint-layers lint-other

lint-c: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(LIB_SOURCES) $(CLI_SOURCES) $(TEST_SOURCES))
	clang-format --dry-run -Werror $(C_FILES)

lint-layers: $(call objects,$(LIB_SOURCES) $(CLI_SOURCES))
	@python3 tests/lint/layers.py $^

lint-other: $(TOOLS)/.ready
	mandoc -T lint -W warning man/*.[1-8]
	shellcheck .ci/run $(shell find src tests -name '*.sh' -o -name '*.bash')
	$(TOOLS)/bin/ruff check -q . && $(TOOLS)/bin/ruff format -q --check .
	$(TOOLS)/bin/mypy

format: $(TOOLS)/.ready
	clang-format -i $(C_FILES)
	$(TOOLS)/bin/ruff format -q .

include src/packaging/rules.mk src/packaging/portable/rules.mk $(wildcard tests/*/rules.mk)

clean:
	rm -rf $(BUILD)

SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
apt_install = if dpkg-query -W -f '$${Status}\n' $(1) 2>&1 | grep -qv 'ok installed'; then \
	$(SUDO) apt-get update && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(1); fi

deps:
	@$(call apt_install,$(DEBIAN_PACKAGES))

deps-lint:
	@$(call apt_install,$(LINT_PACKAGES))
