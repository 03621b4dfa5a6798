"""A guide's readings and actions, declared once for the supervisor, console, recordings and manual."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Protocol, runtime_checkable

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_json

from trocar.core.errors import InputError, unknown_name
from trocar.core.wording import broken_limit, words_and_unit

SUPERVISOR_ACTIONS = ("hold", "release", "enable", "pause", "stop", "clear", "silence")


class Form(StrEnum):
    """What a reading is. On a tick where it does not apply, it may be None or left out."""

    ESTIMATE = "estimate"
    NUMBER = "number"
    FLAG = "flag"
    TEXT = "text"
    ARRAY = "array"
    """Of one quantity, such as a point, a path or a map."""


class ReadingSpec(NamedTuple):
    """What a reading holds, what it means, and its unit."""

    form: Form
    meaning: str
    unit: str = ""


class ActionSpec:
    """`value` is the type of what comes with the action, as pydantic takes it, or None if nothing does.

    `label` is what a refusal calls the value, where the action's name will not do.
    """

    def __init__(self, meaning: str, value: Any = None, unit: str = "", label: str = "") -> None:
        self.meaning, self.unit, self.label = meaning, unit, label
        self._takes_value = value is not None
        self._adapter: TypeAdapter[Any] = TypeAdapter(value, config=ConfigDict(allow_inf_nan=False))

    def parsed(self, value: Any) -> Any:
        """Through JSON, so that the guide gets the same value live and from a recording."""
        text = to_json(value if self._takes_value else None, fallback=lambda array: array.tolist())
        return self._adapter.validate_json(text, strict=True)

    @property
    def suits_a_switch(self) -> bool:
        """Whether it may come with no value."""
        try:
            self.parsed(None)
        except ValidationError:
            return False
        return True

    def json_schema(self) -> dict[str, Any]:
        return {**self._adapter.json_schema(), "description": self.meaning, "unit": self.unit}


class Product(NamedTuple):
    """A file that the console can make from a run's recording."""

    write: str
    """`write(ticks, path) -> notes`, as `module:name`. The notes are sentences for the operator."""
    needs: tuple[str, ...]
    """It uses only the ticks that have any of these readings."""


@dataclass(frozen=True)
class Interface:
    """A guide's readings and actions, declared once for the supervisor, the console and recordings."""

    readings: Mapping[str, ReadingSpec]
    actions: Mapping[str, ActionSpec] = field(default_factory=dict)
    products: Mapping[str, Product] = field(default_factory=dict)
    """By file name."""

    def __post_init__(self) -> None:
        for name in self.actions.keys() & SUPERVISOR_ACTIONS:
            raise InputError(f"the action {name!r} is the supervisor's own", "Give yours another name")

    def parsed(self, action: str, value: Any) -> Any:
        """The action's value in its declared type, or an InputError that says what is wrong."""
        if action not in self.actions:
            raise unknown_name("action", action, self.actions)
        spec = self.actions[action]
        try:
            return spec.parsed(value)
        except ValidationError as error:
            problem = error.errors()[0]
            if not problem["loc"] and (limit := broken_limit(problem, spec.unit)):
                called = spec.label or words_and_unit(action.rpartition(".")[2])[0]
                raise InputError(f"the {called} {limit}", "Enter another value") from None
            remedy = problem["msg"].removeprefix("Value error, ").replace("Input should", "The value should")
        except ValueError:
            remedy = "It is not JSON"
        raise InputError(f"the action {action!r} cannot take {value!r:.60}", remedy)


@runtime_checkable
class Declaring(Protocol):
    """A guide that gets only the actions which it declares, each with a value of the declared type."""

    @property
    def interface(self) -> Interface: ...


def interface_of(guide: object) -> Interface:
    return guide.interface if isinstance(guide, Declaring) else Interface({})
