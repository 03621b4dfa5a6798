"""Live devices. Each type is registered as a `core.plugins.LinkType`."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from trocar.core.files import PathLike
from trocar.core.plugins import LINK_TYPES, load
from trocar.core.validation import validated
from trocar.links.base import StreamLink
from trocar.links.contract import Link, LinkStatus, Wire, Wiring
from trocar.links.settings import StreamSettings, UnitSettings
from trocar.links.values import Report

__all__ = [
    "Link",
    "LinkStatus",
    "Report",
    "StreamLink",
    "StreamSettings",
    "UnitSettings",
    "Wire",
    "Wiring",
    "link_settings",
    "link_types",
    "open_link",
]


def link_types() -> list[str]:
    return LINK_TYPES.names()


def link_settings(
    link_type: str, settings: Mapping[str, Any], *, file: PathLike | None = None, place: str = ""
) -> BaseModel:
    """Check a device's settings without touching the device. `file` and `place` are where they came from."""
    checked: BaseModel = validated(load(LINK_TYPES[link_type].settings), settings, file=file, place=place)
    return checked


def open_link(link_type: str, settings: Mapping[str, Any] | BaseModel, wiring: Wiring) -> Link:
    """Returns at once. A device that is not there yet is no error: `status().problem` says why."""
    if not isinstance(settings, BaseModel):
        settings = link_settings(link_type, settings)
    link: Link = load(LINK_TYPES[link_type].connect)(settings, wiring)
    return link
