"""One small package for each framework, named after it."""

import importlib

from .base import Adapter


def load(framework: str) -> Adapter:
    adapter: Adapter = importlib.import_module(f".{framework}", __name__).ADAPTER()
    return adapter
