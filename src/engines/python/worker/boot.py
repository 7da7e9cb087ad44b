"""Builds the worker's package from the sources it was sent, since none of them is on disk."""

from __future__ import annotations

import sys
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PACKAGE = "_moonfence"
OLDEST_PYTHON = (3, 9)


def boot(setup: dict[str, Any]) -> None:
    """Loads the modules, each of which imports only earlier ones, and serves."""
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"this is Python {sys.version.split()[0]}")
    package = sys.modules[PACKAGE] = ModuleType(PACKAGE)
    package.__path__ = []
    for name, source in setup["modules"]:
        module = ModuleType(f"{PACKAGE}.{name}")
        module.__package__ = PACKAGE
        sys.modules[module.__name__] = module
        exec(compile(source, f"<moonfence {name}>", "exec"), vars(module))
    sys.modules[f"{PACKAGE}.main"].serve(setup)
