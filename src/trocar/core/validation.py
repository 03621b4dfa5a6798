"""Checking users' settings and files against a schema, with errors in trocar's form."""

import re
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from trocar.core.errors import InputError, unknown_name
from trocar.core.files import PathLike
from trocar.core.wording import broken_limit, words_and_unit


class Schema(BaseModel):
    """Immutable, with no unknown keys and no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


_Schema = TypeVar("_Schema", bound=BaseModel)


def validated(schema: type[_Schema], data: Any, *, file: PathLike | None = None, place: str = "") -> _Schema:
    """Parse `data`, or raise an InputError about its first problem. A mistyped key gets the valid ones."""
    try:
        return schema.model_validate(data, context={"file": file})  # For paths that are relative to it.
    except ValidationError as error:
        # A typo also leaves a required key missing, but the typo is the cause.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        keys = [str(key) for key in problem["loc"]]
        if problem["type"] == "extra_forbidden" and len(keys) == 1:
            raise unknown_name("setting", keys[0], schema.model_fields, file=file, place=place) from None
        cause = problem["msg"].removeprefix("Value error, ")
        where = ".".join(filter(None, [place, *keys]))
        raise InputError(cause[0].lower() + cause[1:], "Correct it", file=file, place=where) from None


def entered(schema: type[_Schema], data: Any) -> _Schema:
    """As `validated`, for what was typed on a page: the cause is a clause that names no key.

    A field is called by its `title`, or else by its name without the unit.
    """
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
    called = {
        name: f"the {field.title or words_and_unit(name)[0]}" for name, field in schema.model_fields.items()
    }
    name = str(problem["loc"][0]) if problem["loc"] else ""
    if problem["type"] == "extra_forbidden":
        raise unknown_name("setting", name, schema.model_fields)
    message = problem["msg"].removeprefix("Value error, ")
    cause = re.sub(r"\w+_\w+", lambda key: called.get(key[0], key[0]), message[0].lower() + message[1:])
    if limit := broken_limit(problem, words_and_unit(name)[1]):
        cause = f"{called[name]} {limit}"
    elif name:
        cause = f"{called[name]} cannot be used: {cause.replace('input should', 'it should')}"
    raise InputError(cause, "Enter another value")
