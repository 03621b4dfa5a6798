"""Appends ticks to a recording in chunks that each stand alone, so that a crash loses only the last."""

import json
import math
import sys
import time
from typing import BinaryIO

from mcap.writer import Writer

from trocar import RELEASE
from trocar.core.supervisor import Tick
from trocar.formats.recording import layout, messages
from trocar.formats.recording.run import Run, Status

FLUSH_S = 0.25
_FLUSH_BYTES = 4 << 20
_WHOLE_ARRAYS_S = 0.1


class RecordingWriter:
    """The caller opens and closes the file. Its index waits in memory, and takes some 12 MB an hour."""

    def __init__(self, file: BinaryIO, run: Run) -> None:
        self._started_ns = time.time_ns()
        self._flushed_s = 0.0
        self._whole_s = -math.inf
        self._pending_bytes = 0
        # Chunks end where `flush` says, which is always between ticks.
        self._mcap = Writer(file, chunk_size=sys.maxsize)
        self._mcap.start(library=RELEASE)
        self._mcap.add_metadata(
            layout.METADATA, {"version": str(layout.FORMAT_VERSION), "started_ns": str(self._started_ns)}
        )
        description = run.model_dump_json().encode()
        self._mcap.add_attachment(0, self._started_ns, layout.RUN_ATTACHMENT, "application/json", description)
        self._channels = {
            topic: self._mcap.register_channel(
                topic, "json", self._mcap.register_schema(name, "jsonschema", json.dumps(schema).encode())
            )
            for topic, (name, schema) in layout.schemas(run).items()
        }
        self.flush()

    def add(self, tick: Tick, status: Status | None = None) -> None:
        now = tick.outcome.time_s
        whole = status is not None and now - self._whole_s >= _WHOLE_ARRAYS_S
        if whole:
            self._whole_s = now
        for sample in tick.samples:
            self._add(layout.INPUTS + sample.stream, now, messages.encode_sample(sample))
        if tick.actions:
            self._add(layout.ACTIONS, now, messages.encode_actions(tick.actions))
        if tick.alarms:
            self._add(layout.RUNTIME_ALARMS, now, messages.encode_alarms(tick.alarms))
        if status is not None:
            self._add(layout.STATUS, now, messages.encode_status(status, whole=whole))
        self._add(layout.DECISIONS, now, messages.encode_outcome(tick.outcome, whole=whole))
        if now - self._flushed_s >= FLUSH_S or self._pending_bytes >= _FLUSH_BYTES:
            self._flushed_s = now
            self.flush()

    def flush(self) -> None:
        self._pending_bytes = 0
        self._mcap.flush()  # type: ignore[no-untyped-call]

    def finish(self) -> None:
        """Add the index, which marks the recording as whole."""
        self._mcap.finish()  # type: ignore[no-untyped-call]

    def _add(self, topic: str, now: float, data: bytes) -> None:
        time_ns = self._started_ns + round(now * 1e9)
        self._pending_bytes += len(data)
        self._mcap.add_message(self._channels[topic], time_ns, data, time_ns)
