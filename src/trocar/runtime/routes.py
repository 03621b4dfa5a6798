"""The routes of a rig file: which stream of which device is meant."""

from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

from trocar.core.samples import Kind
from trocar.core.validation import Schema

_Item = TypeVar("_Item")
OneOrMore = Annotated[
    tuple[_Item, ...], BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
]
_FrameName = Annotated[str, Field(pattern=r"^[A-Z][A-Za-z0-9]*$")]


class Route(Schema):
    """One stream on one device. `"tracker:Probe"` is short for `{ device = "tracker", name = "Probe" }`."""

    device: str
    name: OneOrMore[str] = ()
    """What the device calls it, if not what the procedure does. Several names are joined into one vector."""
    kind: Kind | None = None
    """Needed for an input that the procedure does not use, which is then only recorded."""
    frame: _FrameName | None = None
    """The frame that the device gives or takes a point or pose in, if not the procedure's own."""
    optional: bool = False
    """For an output: whether the procedure may be enabled while this device is away, as for a viewer."""


def _spelt_out(given: Any) -> Any:
    if isinstance(given, dict | Route):
        return given
    if not isinstance(given, str):
        raise ValueError(
            'a route is "DEVICE:NAME", or { device = "DEVICE", name = ["NAME", ...] } to join some'
        )
    device, _, name = given.partition(":")
    return {"device": device.strip(), "name": [name.strip()] if name else []}


RouteOrText = Annotated[Route, BeforeValidator(_spelt_out)]


class OperatorRoutes(Schema):
    """The switches that hold the control lease where no console does."""

    enable: RouteOrText
    stop: RouteOrText | None = None
    clear: RouteOrText | None = None
    actions: dict[str, RouteOrText] = Field(default_factory=dict)
    """Switches for the procedure's own actions."""

    def switches(self) -> dict[str, Route]:
        named = {"enable": self.enable, "stop": self.stop, "clear": self.clear}
        return self.actions | {name: route for name, route in named.items() if route}


def with_dotted_names(data: dict[str, Any]) -> dict[str, Any]:
    """TOML reads `tool.tip = ...` as a table named `tool`, where we mean one name."""
    guides = data.get("guides")

    def flat(table: Any) -> Any:
        if not isinstance(table, dict) or not isinstance(guides, dict):
            return table
        nested = {name: inner for name, inner in table.items() if name in guides and isinstance(inner, dict)}
        dotted = {f"{guide}.{name}": item for guide, inner in nested.items() for name, item in inner.items()}
        return {name: item for name, item in table.items() if name not in nested} | dotted

    data = {
        key: flat(table) if key in ("inputs", "outputs", "wires") else table for key, table in data.items()
    }
    if isinstance(operator := data.get("operator"), dict) and "actions" in operator:
        data["operator"] = operator | {"actions": flat(operator["actions"])}
    return data
