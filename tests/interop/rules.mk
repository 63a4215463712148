# Tests and benchmarks against the real writers, loaders and servers.

.PHONY: interop interop-remote bench deps-interop deps-bench

VENV ?= build/venv
REMOTE_VENV ?= build/remote-venv
SERVERS ?= build/servers
SEAWEEDFS ?= build/seaweedfs
RCLONE ?= build/rclone
INTEROP_PACKAGES := python3-venv awscli rclone git-lfs zstd pypy3 iproute2 mmdebstrap mpich \
	openmpi-bin munge \
	slurmctld slurmd slurm-client radosgw ceph-mon ceph-osd ceph-common
BENCH_PACKAGES := python3-venv awscli rclone hyperfine b3sum time zstd
WITH_SERVERS = $(WITH_BUILD) PATH="$$PATH:$(abspath $(SERVERS))/bin:$(abspath $(SEAWEEDFS))/bin:$(abspath $(RCLONE))/bin"

# Packages whose pins conflict with the others'. What they import is in requirements.txt.
WITHOUT_PINS := tests/interop/requirements-no-deps.txt

$(VENV)/.ready: tests/interop/requirements.txt tests/interop/remote/requirements.txt $(WITHOUT_PINS)
$(REMOTE_VENV)/.ready: tests/interop/remote/requirements.txt
$(VENV)/.ready $(REMOTE_VENV)/.ready:
	python3 -m venv $(@D) && $(@D)/bin/pip install -q $(addprefix -r ,$(filter-out $(WITHOUT_PINS),$^))
	$(if $(filter $(WITHOUT_PINS),$^),$(@D)/bin/pip install -q --no-deps -r $(WITHOUT_PINS))
	touch $@

conda_install = command -v micromamba >/dev/null || \
	{ echo "$(1) is installed with micromamba: get that first"; exit 1; }; \
	micromamba create -q -y -p $(abspath $(2)) -c conda-forge $(1)

$(SERVERS)/bin/minio:
	@$(call conda_install,minio-server,$(SERVERS))

$(RCLONE)/bin/rclone:
	@$(call conda_install,rclone,$(RCLONE))

$(SEAWEEDFS)/bin/weed:
	@$(call conda_install,seaweedfs,$(SEAWEEDFS))

interop: all $(VENV)/.ready $(SERVERS)/bin/minio $(SEAWEEDFS)/bin/weed $(RCLONE)/bin/rclone
	$(WITH_SERVERS) $(VENV)/bin/python -m pytest tests/interop $(if $(FILTER),-k '$(FILTER)')

# Without the tests of other uploaders, Ceph and SeaweedFS, which are not installed for it.
interop-remote: all $(REMOTE_VENV)/.ready $(SERVERS)/bin/minio $(RCLONE)/bin/rclone
	$(WITH_SERVERS) $(REMOTE_VENV)/bin/python -m pytest tests/interop/remote \
		-k 'not real_uploaders and not ceph and not seaweedfs'

$(BUILD)/floor: tests/bench/floor.c
	$(CC) $(REQUIRED) -O3 -march=native $< $$($(PKG_CONFIG) --libs libisal) -o $@

lint-c: $(BUILD)/tidy/tests/bench/floor.ok

bench: all $(BUILD)/floor $(VENV)/.ready $(SERVERS)/bin/minio
	$(WITH_SERVERS) $(VENV)/bin/python tests/bench/run.py $(FILTER)

deps-interop:
	@$(call apt_install,$(INTEROP_PACKAGES))

deps-bench:
	@$(call apt_install,$(BENCH_PACKAGES))
