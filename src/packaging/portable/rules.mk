# The wheel and the tarball that carry their libraries, and need only glibc 2.28.

.PHONY: wheel portable bundle

MACHINE := $(shell uname -m)
CONDA_PLATFORM := linux-$(subst x86_64,64,$(MACHINE))
PORTABLE := $(abspath $(BUILD))/portable
PORTABLE_TOOLS := $(PORTABLE)/tools
PORTABLE_LIBRARIES := $(PORTABLE)/libraries
PORTABLE_CC := $(PORTABLE_TOOLS)/bin/$(MACHINE)-conda-linux-gnu-gcc
PORTABLE_NAME := ckptcheck-$(VERSION)-linux-$(MACHINE)
CONDA_LIBRARIES := openssl isa-l zlib zstd snappy libarchive json-c libcurl expat liblzma-devel lz4-c \
	bzip2 brotli xxhash

$(PORTABLE_TOOLS)/.ready:
	@$(call conda_install,gcc_$(CONDA_PLATFORM) sysroot_$(CONDA_PLATFORM)=2.28 patchelf,$(@D))
	@touch $@

# OpenSSL reads settings, certificates and modules below its prefix, so that must be a path that no
# user of the finished program can create. conda-forge lacks HighwayHash, so that is Debian's.
$(PORTABLE_LIBRARIES)/.ready:
	@$(call conda_install,--relocate-prefix /nonexistent $(CONDA_LIBRARIES),$(@D))
	@cp -r /usr/include/highwayhash $(@D)/include
	@cp $$($(CC) -print-file-name=libhighwayhash.a) $(@D)/lib
	@touch $@

# The package's folder, without its Python files.
$(PORTABLE)/bundle: $(PORTABLE_TOOLS)/.ready $(PORTABLE_LIBRARIES)/.ready prerequisites
	@PATH="$(PORTABLE_TOOLS)/bin:$$PATH" $(MAKE) -s -j$(JOBS) BUILD=$(PORTABLE)/build BUNDLE=$@ \
		CC=$(PORTABLE_CC) CFLAGS='-O2 -ffile-prefix-map=$(PORTABLE)=.' CONDA=$(PORTABLE_LIBRARIES) \
		PACKAGE_CFLAGS='-isystem $(PORTABLE_LIBRARIES)/include/json-c' \
		CPPFLAGS='-isystem $(PORTABLE_LIBRARIES)/include' \
		LDFLAGS='-s -L$(PORTABLE_LIBRARIES)/lib' LDLIBS=-l:libstdc++.a bundle

# For the make above. The command has stubs in place of its libraries; see imports.c.
# conda's compiler adds its own folder as a search path, which only setting another one erases.
bundle: $(BUILD)/$(SHARED) $(call objects,$(CLI_SOURCES)) $(BUILD)/libckptcheck.a \
		$(call objects,src/packaging/portable/imports.c src/packaging/portable/launcher.c)
	rm -rf $(BUNDLE)
	CC=$(CC) python3 src/packaging/portable/bundle.py $< $(CONDA) $(BUNDLE) >$(BUILD)/imports.inc
	$(CC) $(LDFLAGS) -I$(BUILD) src/packaging/portable/imports.S $(filter-out $< %/launcher.o,$^) \
		-lhighwayhash $(LDLIBS) -ldl -lm -pthread -o $(BUNDLE)/ckptcheck/ckptcheck-$(VERSION)
	$(CC) $(LDFLAGS) $(filter %/launcher.o,$^) -o $(BUNDLE)/launcher
	patchelf --set-rpath '$$ORIGIN/libs' $(BUNDLE)/ckptcheck/ckptcheck-$(VERSION)
	patchelf --set-rpath '' $(BUNDLE)/launcher && patchelf --remove-rpath $(BUNDLE)/launcher

wheel: $(PORTABLE)/bundle
	@rm -rf $(BUILD)/wheel && mkdir $(BUILD)/wheel
	$(PYTHON) -B src/python/packaging/backend.py $< $(BUILD)/wheel

portable: wheel
	src/packaging/portable/tarball.sh $(BUILD)/wheel/*.whl $(BUILD)/$(PORTABLE_NAME).tar.gz

lint-c: $(BUILD)/tidy/src/packaging/portable/imports.ok $(BUILD)/tidy/src/packaging/portable/launcher.ok
