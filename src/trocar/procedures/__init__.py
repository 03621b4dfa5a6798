"""The procedures: each is a guide with its workflow and settings, built on the layers below."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from trocar.core.calibration import Calibration
from trocar.core.files import PathLike
from trocar.core.guide import Guide
from trocar.core.interface import Interface, Product
from trocar.core.plugins import PROCEDURES, load
from trocar.core.validation import validated


def live_procedures() -> list[str]:
    return PROCEDURES.names()


def checked_settings(
    procedure: str, settings: Mapping[str, Any], *, file: PathLike | None = None, place: str = "settings"
) -> BaseModel:
    """With every default filled in. `file` and `place` are where they came from."""
    checked: BaseModel = validated(load(PROCEDURES[procedure].settings), settings, file=file, place=place)
    return checked


def build_guide(
    calibration: Calibration, settings: Mapping[str, Any], *, file: PathLike | None = None
) -> Guide:
    """The guide of the calibration's procedure. `file` is where the settings came from."""
    build = load(PROCEDURES[calibration.procedure].guide)
    guide: Guide = build(calibration, checked_settings(calibration.procedure, settings, file=file))
    return guide


def products_of(procedure: str | None) -> Mapping[str, Product]:
    """There are none where a rig only records, has several guides, or names a procedure that is gone."""
    if not (record := PROCEDURES.working().get(procedure or "")):
        return {}
    interface: Interface = load(record.interface)
    return interface.products
