"""Runs every bench_NAME.py here, or those named. Exits 1 if a target is missed."""

import importlib
import os
import sys
from pathlib import Path

from harness import Bench


def main() -> int:
    os.environ.update(
        TF_CPP_MIN_LOG_LEVEL="3",
        HF_HUB_DISABLE_TELEMETRY="1",
        AWS_EC2_METADATA_DISABLED="true",
        NO_GCE_CHECK="true",
    )
    known = sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*")
    )
    bench = Bench()
    print("| Case | ckptcheck | Peer | Speed | Target |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or known:
        importlib.import_module(f"bench_{name}").run(bench)
    return 1 if bench.misses else 0


if __name__ == "__main__":
    sys.exit(main())
