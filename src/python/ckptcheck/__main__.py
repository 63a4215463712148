"""`python -m ckptcheck`, for where pip's folder of commands is not on PATH."""

import os
import signal
import sys
from importlib.metadata import files
from pathlib import Path


def main() -> None:
    recorded = (file.locate() for file in files("ckptcheck") or () if file.name == "ckptcheck")
    command = next(Path(__file__).parent.glob("ckptcheck-*"), None) or next(recorded)
    # Python ignores these, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, ["ckptcheck", *sys.argv[1:]])


if __name__ == "__main__":
    main()
