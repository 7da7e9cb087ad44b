"""Imports from `lib/` in the nodes folder, which see each edit and leave no bytecode there."""

from __future__ import annotations

import os
import sys
import time
from importlib.machinery import FileFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType

    Stamp = tuple[int, int, int]

# Two saves within one step of the file system's clock can leave the same stamp.
TICK_NS = 20_000_000

_stamps: dict[str, Stamp | None] = {}
_names: set[str] = set()


def _stamp(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        stamp = _stamp(self.path)
        is_settled = stamp is not None and abs(time.time_ns() - stamp[2]) > TICK_NS
        _stamps[self.path] = stamp if is_settled else None
        return self.source_to_code(self.get_data(self.path), self.path)


class _Finder(FileFinder):
    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        self.invalidate_caches()
        spec = super().find_spec(fullname, target)
        if spec is not None:
            _names.add(fullname)
        return spec


def install(folder: str) -> None:
    """The folder need not exist yet."""

    def finder_for(path: str) -> FileFinder:
        if path != folder and not path.startswith(folder + os.sep):
            raise ImportError
        return _Finder(path, (_Loader, [".py"]))

    sys.path_hooks.insert(0, finder_for)
    sys.path.append(folder)


def refresh() -> None:
    """After an edit all are imported again, since any may hold a part of the edited one."""
    for path, stamp in _stamps.items():
        if stamp is None or stamp != _stamp(path):
            break
    else:
        return
    for name in _names:
        sys.modules.pop(name, None)
    _names.clear()
    _stamps.clear()
