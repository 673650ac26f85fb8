"""Imported by the fork server, which thereby imports the framework once for all its children."""

import importlib
import os

from .. import driver
from . import PRELOAD_VARIABLE

try:
    for _module in os.environ.get(PRELOAD_VARIABLE, "").split():
        importlib.import_module(_module)
    FORKABLE = not driver.is_initialised()  # CUDA does not survive a fork.
except Exception:
    FORKABLE = False
