"""Keeps the frameworks quiet, on the CPU, and away from cloud metadata and telemetry."""

import os
import tempfile

STATE = tempfile.TemporaryDirectory(prefix="ckptcheck-state-")

os.environ.update(
    XDG_STATE_HOME=STATE.name,
    AWS_EC2_METADATA_DISABLED="true",
    NO_GCE_CHECK="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    CUDA_VISIBLE_DEVICES="",
    JAX_PLATFORMS="cpu",
    TF_CPP_MIN_LOG_LEVEL="3",
)
