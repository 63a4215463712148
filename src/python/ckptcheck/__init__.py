"""fsck for machine-learning artifacts. See ckptcheck-python(7).

    ckptcheck.check("run/").raise_for_damage()

Each framework has a module of its own, which is imported when it is first used.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from ._check import Save, check, latest
from ._diff import Diff, Difference, diff
from ._guard import Guard, GuardOptions, saving
from ._library import lib as _lib
from ._options import Options
from ._pull import pull, pull_latest
from ._push import Transfer, TransferFile, push
from ._repair import Repair, Step, repair
from ._report import Artifact, DamageError, Error, Finding, IncompleteError, Listing, Report
from ._seal import Sealing, SealOptions, seal

__version__: str = _lib.version()

__all__ = [
    "Artifact",
    "DamageError",
    "Diff",
    "Difference",
    "Error",
    "Finding",
    "Guard",
    "GuardOptions",
    "IncompleteError",
    "Listing",
    "Options",
    "Repair",
    "Report",
    "Save",
    "SealOptions",
    "Sealing",
    "Step",
    "Transfer",
    "TransferFile",
    "check",
    "diff",
    "latest",
    "pull",
    "pull_latest",
    "push",
    "repair",
    "saving",
    "seal",
]

if TYPE_CHECKING:
    from . import keras as keras
    from . import lightning as lightning
    from . import orbax as orbax
    from . import ray as ray
    from . import tensorflow as tensorflow
    from . import transformers as transformers
else:

    def __getattr__(name: str) -> ModuleType:
        if name not in ("keras", "lightning", "orbax", "ray", "tensorflow", "transformers"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return importlib.import_module(f"{__name__}.{name}")
