"""Live devices.

A type of link is a package whose module `link` has a pydantic `Settings`, which is a rig file's
`[devices.NAME]` table without its `type`, and `connect(settings, wiring) -> Link`.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

from pydantic import BaseModel

from trocar.core.discovery import import_named, names_in
from trocar.core.files import PathLike
from trocar.core.validation import validated
from trocar.links.contract import Link, LinkStatus, Wire, Wiring

__all__ = ["Link", "LinkStatus", "Wire", "Wiring", "link_settings", "link_types", "open_link"]


def link_types() -> list[str]:
    return names_in(__name__, "link")


def link_settings(
    link_type: str, settings: Mapping[str, Any], *, file: PathLike | None = None, place: str = ""
) -> BaseModel:
    """Check a device's settings without touching the device. `file` and `place` are where they came from."""
    checked: BaseModel = validated(_module(link_type).Settings, settings, file=file, place=place)
    return checked


def open_link(link_type: str, settings: Mapping[str, Any] | BaseModel, wiring: Wiring) -> Link:
    """Returns at once. A device that is not there yet is no error: `status().problem` says why."""
    if not isinstance(settings, BaseModel):
        settings = link_settings(link_type, settings)
    link: Link = _module(link_type).connect(settings, wiring)
    return link


def _module(link_type: str) -> ModuleType:
    return import_named("type of device", link_type, __name__, "link")
