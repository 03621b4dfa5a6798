"""Procedures and links, found through entry points. trocar's own are registered as a lab's are.

A record names each part as `module:attribute`, so that nothing is imported until it is used.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from trocar.core.errors import TrocarError, unknown_name


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """An entry point of the group `trocar.procedures` holds one, and gives it its name."""

    summary: str
    """One sentence, for `trocar --help`."""
    guide: str
    """`build(calibration, settings) -> Guide`. It warms up its kernels, for a quick first tick."""
    settings: str
    """The pydantic model of a rig file's `[settings]`."""
    interface: str
    """The `Interface` of its guides."""
    phantom: str = ""
    """`rehearsal(seed) -> Rehearsal`, for `trocar demo` and `trocar phantom`."""
    panel: Path | None = None
    """The console's script. Without one the console lists the readings."""
    commands: str = ""
    """The Typer behind `trocar NAME`."""
    studies: Mapping[str, str] = field(default_factory=dict)
    """`run(seed) -> Report`, by the name that `trocar study` takes."""
    outcomes: str = ""
    """Its `Outcomes` in `trocar report`. Without one, a report holds only what every run has."""
    faults: str = ""
    """Its `Scene` in `trocar study faults`."""


@dataclass(frozen=True, kw_only=True)
class LinkType:
    """What an entry point of the group `trocar.links` holds. The entry point's name is a device's `type`."""

    settings: str
    """The pydantic model of a rig file's `[devices.NAME]`, without its `type`."""
    connect: str
    """`connect(settings, wiring) -> Link`, which returns at once."""


_Record = TypeVar("_Record")


class Registry(Generic[_Record]):
    def __init__(self, group: str, noun: str, record_type: type[_Record]) -> None:
        self._group, self._noun, self._record_type = group, noun, record_type

    @functools.cached_property
    def _installed(self) -> list[EntryPoint]:
        return list(entry_points(group=self._group))

    def names(self) -> list[str]:
        return sorted({entry.name for entry in self._installed})

    def __getitem__(self, name: str) -> _Record:
        """A wrong name gets the valid ones."""
        found = sorted({entry.value for entry in self._installed if entry.name == name})
        if not found:
            raise unknown_name(self._noun, name, self.names())
        if len(found) > 1:
            raise TrocarError(f"the {self._noun} {name!r} is both {' and '.join(found)}", "Uninstall one")
        record = load(found[0])
        if not isinstance(record, self._record_type):
            raise TrocarError(f"{found[0]} is not a {self._record_type.__name__}", "Correct its entry point")
        return record

    def working(self) -> dict[str, _Record]:
        """For listing. A broken plug-in explains itself when it is asked for, and stops no other."""
        records = {}
        for name in self.names():
            try:
                records[name] = self[name]
            except Exception:
                continue
        return records


PROCEDURES = Registry("trocar.procedures", "procedure", Procedure)
LINK_TYPES = Registry("trocar.links", "type of device", LinkType)


def load(reference: str) -> Any:
    """The part that a record names."""
    try:
        return resolve_name(reference)
    except TrocarError:
        raise
    except (ImportError, AttributeError, ValueError) as error:
        cause = f"cannot load {reference!r}: {error}"
        raise TrocarError(cause, "Correct or reinstall the package that provides it") from error
