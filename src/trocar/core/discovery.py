"""Finding a procedure's parts by name, so that adding a procedure edits no list."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from trocar.core.errors import unknown_name


def names_in(package: str, having: str | None = None) -> list[str]:
    """The package's modules as users spell them, without importing any. `having` names a needed submodule."""
    folder = Path(importlib.import_module(package).__path__[0])
    return sorted(
        module.name.replace("_", "-")
        for module in pkgutil.iter_modules([str(folder)])
        if not module.name.startswith("_")
        and (not having or (folder / module.name / f"{having}.py").exists())
    )


def import_named(kind: str, name: str, package: str, having: str | None = None) -> ModuleType:
    """Import `package.name`, or `package.name.having`. A wrong name gets the valid ones."""
    choices = names_in(package, having)
    if name not in choices:
        raise unknown_name(kind, name, choices)
    return importlib.import_module(".".join(filter(None, [package, name.replace("-", "_"), having])))


def lazy_exports(homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, which imports each name from its module under `trocar` on first use."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(name)
        return getattr(importlib.import_module(f"trocar.{homes[name]}"), name)

    return find
