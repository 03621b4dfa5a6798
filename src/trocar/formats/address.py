"""Paths that also name a part of a file, or its rate: `study.mat:si@1Hz`."""

import os.path
import re
from pathlib import Path
from typing import NamedTuple

from trocar.core.errors import InputError
from trocar.core.files import PathLike

_RATE = re.compile(r"(.+)@(\d+(?:\.\d+)?) ?(?:hz)?", re.IGNORECASE)


class Address(NamedTuple):
    file: Path
    part: str | None = None
    rate_hz: float | None = None

    @classmethod
    def parse(cls, path: PathLike) -> "Address":
        """A file that exists under the whole name wins, whatever marks are in it."""
        spelt, rate_hz = os.fspath(path), None
        if _exists(spelt):
            return cls(Path(spelt))
        if rate := _RATE.fullmatch(spelt):
            spelt, rate_hz = rate[1], float(rate[2])
            if rate_hz == 0:
                raise InputError("the rate is zero", "Give it in samples a second, as in @10Hz", file=path)
        for colon in re.finditer(r"(?<=..):", spelt):
            if _exists(spelt[: colon.start()]):
                return cls(Path(spelt[: colon.start()]), spelt[colon.end() :], rate_hz)
        return cls(Path(spelt), None, rate_hz)


def _exists(path: str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (pathlib raises on a name that is too long)
