"""One open page. It is sent an update only once it has shown the last, and saying so is its heartbeat.

So a slow page sees fewer updates instead of old ones, and a closed or hung page loses the control lease.
"""

import asyncio
import math
import time
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
from aiohttp import WSCloseCode, WSMsgType, web
from numpy.typing import NDArray
from pydantic import BaseModel, Field, JsonValue, TypeAdapter
from pydantic_core import from_json

from trocar.console import wire
from trocar.console.access import MAX_MESSAGE_BYTES
from trocar.console.feed import Feed
from trocar.core.guide import Action
from trocar.core.samples import Kind
from trocar.core.supervisor import LEASE_S

_UPDATE_S = 1 / 30
_HOLD_S = LEASE_S / 10
_ARRAY_DECIMALS = 4
_FASTEST_REPLAY = 64


class _Shown(BaseModel):
    verb: Literal["shown"]
    value: str | None = None
    """The label of a field whose edit is pending."""


class _Named(BaseModel, allow_inf_nan=False):
    verb: Literal["act", "inject", "take_back", "operate", "choose", "restart"]
    name: str
    value: JsonValue = None


class _Playback(BaseModel):
    verb: Literal["seek", "speed"]
    value: float = Field(ge=0, allow_inf_nan=False)


class _Handover(BaseModel):
    verb: Literal["ask", "hand_over", "keep"]


_Request = _Shown | _Named | _Playback | _Handover
_REQUESTS: TypeAdapter[_Request] = TypeAdapter(Annotated[_Request, Field(discriminator="verb")])


class Viewer:
    def __init__(self, feed: Feed) -> None:
        self.socket = web.WebSocketResponse(max_msg_size=MAX_MESSAGE_BYTES, compress=False, timeout=_UPDATE_S)
        self._shared = feed
        self._operator = feed.audience.join()
        self._shown = asyncio.Event()
        self._held_s = -math.inf
        self._editing: str | None = None
        self._frame_count = 0
        self._arrays: dict[str, NDArray[Any]] = {}

    async def attend(self, request: web.Request) -> web.WebSocketResponse:
        try:
            await self.socket.prepare(request)
            async with asyncio.TaskGroup() as tasks:
                feeding = tasks.create_task(self._feed())
                await self._listen()
                feeding.cancel()
        finally:
            if self.socket.prepared:
                self._act("release")
            self._shared.audience.leave(self._operator)
        return self.socket

    async def say_goodbye(self) -> None:
        """Send a last update, so that the page can tell why the run ended."""
        with suppress(ConnectionError, TimeoutError):
            async with asyncio.timeout(LEASE_S):
                await self.socket.send_str(self._update())
                await self.socket.close(code=WSCloseCode.GOING_AWAY)

    async def _listen(self) -> None:
        async for message in self.socket:
            try:
                text = message.data if message.type is WSMsgType.TEXT else ""
                request = _REQUESTS.validate_python(from_json(text))
            except ValueError:
                await self.socket.close(code=WSCloseCode.UNSUPPORTED_DATA)
            else:
                self._obey(request)

    async def _feed(self) -> None:
        with suppress(ConnectionError):
            while True:
                due_s = time.monotonic() + _UPDATE_S
                self._shown.clear()
                await self.socket.send_str(self._update())
                await self._shown.wait()
                await asyncio.sleep(due_s - time.monotonic())

    def _update(self) -> str:
        feed = self._shared
        feed.refresh()
        frames, self._frame_count = feed.frames_since(self._frame_count), feed.frame_count
        changed = {
            key: self._packed(key, array)
            for key, array in feed.arrays.items()
            if not _same(self._arrays.get(key), array)
        }
        self._arrays = feed.arrays
        status = wire.encode({**feed.status(), "operator": self._operator})
        return f'{{"status":{status},"arrays":{wire.encode(changed)},"frames":[{",".join(frames)}]}}'

    def _packed(self, key: str, array: NDArray[Any]) -> Any:
        group, _, name = key.partition("/")
        session = self._shared.session
        if group == "inputs" and session and session.run.inputs.get(name) is Kind.IMAGE:
            return wire.image(array)
        if array.dtype == np.uint8 and array.ndim in (2, 3):
            return wire.image(array, lossless=True)
        return array.astype(float).round(_ARRAY_DECIMALS) if array.dtype.kind == "f" else array

    def _obey(self, request: _Request) -> None:
        feed, session = self._shared, self._shared.session
        match request:
            case _Shown():
                self._shown.set()
                feed.begin_replay()
                if time.monotonic() - self._held_s > _HOLD_S or request.value != self._editing:
                    self._held_s, self._editing = time.monotonic(), request.value
                    if feed.audience.may_hold(self._operator):
                        self._act("hold", self._editing)
            case _Named(verb="act"):
                self._act(request.name, request.value)  # The supervisor decides whose actions count.
                feed.audience.note(self._operator, request.name, feed.holder)
            case _Handover(verb="ask"):
                feed.audience.ask(self._operator)
            case _ if feed.holder not in (None, self._operator):
                pass
            case _Handover() if feed.audience.answer(request.verb == "hand_over"):
                self._act("release")
            case _Named(verb="choose" | "restart"):
                feed.choose(request.name, again=request.verb == "restart")
            case _Named(verb="take_back") if session:
                session.take_back(request.name)
            case _Named(verb="inject") if session and request.name in session.run.faults:
                session.inject(request.name)
            case _Named(verb="operate") if session and request.name in session.run.controls:
                session.operate(request.name, request.value)
            case _Playback(verb="seek") if session and session.duration_s is not None:
                session.seek(min(request.value, session.duration_s))
            case _Playback(verb="speed") if session and session.duration_s is not None:
                session.speed = min(request.value, _FASTEST_REPLAY)

    def _act(self, name: str, value: JsonValue = None) -> None:
        if session := self._shared.session:
            session.act(Action(name, value, self._operator))


def _same(sent: NDArray[Any] | None, array: NDArray[Any]) -> bool:
    return sent is array or (sent is not None and sent.tobytes() == array.tobytes())
