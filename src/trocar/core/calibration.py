"""Calibration files: versioned JSON, written atomically."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import PrivateAttr

from trocar import RELEASE
from trocar.core import limits
from trocar.core.errors import InputError, refuse_newer
from trocar.core.files import PathLike, atomic_path
from trocar.core.validation import Schema, validated

FORMAT_VERSION = 1

_Parameters = TypeVar("_Parameters", bound=Schema)


class Source(Schema):
    """What a calibration was fitted from. It holds no folder, since folders are often named for patients."""

    name: str
    rows: int
    sha256: str | None = None

    @classmethod
    def from_file(cls, path: PathLike, rows: int) -> "Source":
        with Path(path).open("rb") as file:
            return cls(
                name=Path(path).name, rows=rows, sha256=hashlib.file_digest(file, "sha256").hexdigest()
            )


class Calibration(Schema):
    """A fitted model as it is stored, with its held-out error and what it was fitted from."""

    format: Literal["trocar-calibration"] = "trocar-calibration"
    version: int = FORMAT_VERSION
    written_by: str = RELEASE
    procedure: str
    model: str
    valid_range: dict[str, Any]
    """The conditions under which the model may be used."""
    held_out: dict[str, Any]
    """Its error on data that it was not fitted to, with how that was measured."""
    fitted_from: list[Source]
    parameters: dict[str, Any]
    """The model itself, in the procedure's own schema."""

    _file: PathLike | None = PrivateAttr(default=None)

    def parameters_as(self, schema: type[_Parameters]) -> _Parameters:
        """The parameters, checked against the procedure's own schema."""
        return validated(schema, self.parameters, file=self._file, place="parameters")

    def save(self, path: PathLike) -> None:
        """Write it as JSON, whole or not at all."""
        text = json.dumps(self.model_dump(), indent=1, allow_nan=False)
        with atomic_path(path) as scratch:
            scratch.write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: PathLike, procedure: str) -> "Calibration":
        """Read one, and refuse it if it is for another procedure."""
        remedy = f"Make one with 'trocar {procedure} fit'"
        try:
            limits.CALIBRATION_BYTES.check_file(path)
            data = json.loads(Path(path).read_bytes())
        except OSError as error:
            raise InputError(f"cannot read the calibration: {error.strerror}", remedy, file=path) from None
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            raise InputError(f"this is not a whole calibration file ({error})", remedy, file=path) from None
        if not isinstance(data, dict) or data.get("format") != "trocar-calibration":
            raise InputError("this is not a calibration file", remedy, file=path)
        refuse_newer(data.get("version"), FORMAT_VERSION, path)
        calibration = validated(cls, data, file=path)
        if calibration.procedure != procedure:
            raise InputError(f"this calibration is for {calibration.procedure!r}", remedy, file=path)
        calibration._file = path
        return calibration
