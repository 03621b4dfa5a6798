"""Reads a recording without its index, so that one cut short by a crash opens like any other."""

import bisect
import importlib
import io
import os
import struct
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Attachment, Channel, Chunk, Metadata
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC
from pydantic_core import from_json
from zstandard import ZstdError, frame_content_size

from trocar.core import calibration, limits
from trocar.core.alarms import Alarm
from trocar.core.errors import InputError, refuse_newer
from trocar.core.files import PathLike
from trocar.core.guide import Action
from trocar.core.samples import Sample
from trocar.core.supervisor import Tick
from trocar.formats.recording import layout, messages
from trocar.formats.recording.run import Run

_RECORD = struct.Struct("<BQ")
_MESSAGE = struct.Struct("<HIQQ")
_CHUNK_TIMES = struct.Struct("<QQ")
_OPCODES = frozenset(Opcode)  # We write no others, and skipping one could skip a damaged chunk.
_UNREADABLE = (ValueError, struct.error, McapError, ZstdError, MemoryError, OverflowError)
_MIGRATIONS = {"scan": "migrate_scan", "vein": "migrate_vein"}
"""For format 1, by procedure: a module with `migrated_run(run)` and `migrated_messages(topic, data)`."""


class Entry(NamedTuple):
    """One tick's messages, each left as JSON until it is asked for."""

    time_s: float
    """To the nanosecond. The decision holds it exactly."""
    inputs: list[tuple[str, bytes]]
    others: dict[str, bytes]

    @property
    def decision(self) -> bytes:
        return self.others[layout.DECISIONS]

    @property
    def status(self) -> bytes | None:
        return self.others.get(layout.STATUS)

    def samples(self) -> list[Sample]:
        return [messages.decode_sample(stream, data) for stream, data in self.inputs]

    def actions(self) -> list[Action]:
        return messages.decode_actions(self.others[layout.ACTIONS]) if layout.ACTIONS in self.others else []

    def alarms(self) -> list[Alarm]:
        data = self.others.get(layout.RUNTIME_ALARMS)
        return messages.decode_alarms(data) if data else []


class _ChunkPlace(NamedTuple):
    offset: int
    length: int
    end_ns: int


class Recording:
    """A run's MCAP file, for reading. Holds no file open, and no more than one chunk in memory."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.truncated = True
        """Whether the file lacks its end or, once a read has got that far, is damaged part of the way in."""
        self._chunks: list[_ChunkPlace] = []
        self._topics: dict[int, str] = {}
        try:
            with self.path.open("rb") as file:
                metadata, description = self._survey(file)
                file.seek(-min(len(MCAP0_MAGIC), file.tell()), os.SEEK_END)
                self._was_finished = file.read() == MCAP0_MAGIC
            self.version = int(metadata["version"])
            refuse_newer(self.version, layout.FORMAT_VERSION, path)
            match from_json(description):
                case {"calibration": {"version": version}}:
                    refuse_newer(version, calibration.FORMAT_VERSION, path, "calibration")
            self._started_ns = int(metadata["started_ns"])
            self.run = Run.model_validate_json(description)
        except OSError as error:
            raise InputError(f"cannot read it: {error.strerror}", "Check the path", file=path) from None
        except InputError:
            raise
        except (KeyError, *_UNREADABLE):
            cause = "this is not a trocar recording, or its beginning is damaged"
            remedy = "Make one with 'trocar run' or 'trocar demo --record'"
            raise InputError(cause, remedy, file=path) from None
        self._migration = None
        if self.version == 1 and (module := _MIGRATIONS.get(self.run.procedure or "")):
            self._migration = importlib.import_module(f"{__package__}.{module}")
            self.run = self._migration.migrated_run(self.run)
        next(self.entries(), None)  # The first chunk names the topics, which a read from the middle needs.

    @property
    def damaged(self) -> bool:
        """Whether it was written whole and has been corrupted since."""
        return self.truncated and self._was_finished

    @property
    def notes(self) -> list[str]:
        return notes_on(self.truncated, self.damaged)

    @property
    def started(self) -> datetime:
        return datetime.fromtimestamp(self._started_ns / 1e9, UTC)

    @property
    def duration_s(self) -> float:
        return (self._chunks[-1].end_ns - self._started_ns) / 1e9 if self._chunks else 0.0

    def ticks(self) -> Iterator[Tick]:
        """Each step of the run in order: what went in, and what was decided."""
        decoder = messages.Decoder()
        for entry in self.entries():
            yield Tick(entry.samples(), entry.actions(), entry.alarms(), decoder.outcome(entry.decision))

    def samples(self) -> Iterator[Sample]:
        """Every input as it arrived, those that the supervisor then dropped included."""
        for entry in self.entries():
            yield from entry.samples()

    def entries(self, from_s: float = 0.0) -> Iterator[Entry]:
        """The ticks, from the start of the chunk that holds `from_s`."""
        inputs: list[tuple[str, bytes]] = []
        others: dict[str, bytes] = {}
        # No checksum covers a chunk's times, so a read from the start does not rely on them.
        from_ns = self._started_ns + round(from_s * 1e9) if from_s else 0
        first = bisect.bisect_left(self._chunks, from_ns, key=lambda at: at.end_ns)
        for index in range(first, len(self._chunks)):
            try:
                found = self._messages(self._chunks[index])
            except _UNREADABLE:
                self.truncated = True
                del self._chunks[index:]
                return
            for topic, time_ns, data in found:
                if topic.startswith(layout.INPUTS):
                    inputs.append((topic.removeprefix(layout.INPUTS), data))
                    continue
                others[topic] = data
                if topic == layout.DECISIONS:
                    yield Entry((time_ns - self._started_ns) / 1e9, inputs, others)
                    inputs, others = [], {}

    def _survey(self, file: BinaryIO) -> tuple[dict[str, str], bytes]:
        """Hop from record to record, noting where the chunks are."""
        metadata: dict[str, str] = {}
        description = b""
        size = os.fstat(file.fileno()).st_size
        offset = len(MCAP0_MAGIC) if file.read(len(MCAP0_MAGIC)) == MCAP0_MAGIC else size
        while offset + _RECORD.size <= size:
            file.seek(offset)
            opcode, length = _RECORD.unpack(file.read(_RECORD.size))
            offset += _RECORD.size
            if opcode not in _OPCODES or length > min(size - offset, limits.CHUNK_BYTES.most):
                break
            if opcode == Opcode.CHUNK and length > _CHUNK_TIMES.size:
                _, end_ns = _CHUNK_TIMES.unpack(file.read(_CHUNK_TIMES.size))
                self._chunks.append(_ChunkPlace(offset, length, end_ns))
            elif opcode == Opcode.METADATA and not metadata:
                record = Metadata.read(_stream(file.read(length)))
                metadata = record.metadata if record.name == layout.METADATA else {}
            elif opcode == Opcode.ATTACHMENT and not description:
                attachment = Attachment.read(_stream(file.read(length)))
                description = attachment.data if attachment.name == layout.RUN_ATTACHMENT else b""
            elif opcode == Opcode.FOOTER:
                self.truncated = False
                break
            offset += length
        return metadata, description

    def _messages(self, place: _ChunkPlace) -> list[tuple[str, int, bytes]]:
        with self.path.open("rb") as file:
            file.seek(place.offset)
            chunk = Chunk.read(_stream(file.read(place.length)))
        # We write no chunk so large, so one that says it is counts as damage.
        limits.CHUNK_BYTES.check(chunk.uncompressed_size)
        if chunk.compression == "zstd":
            limits.CHUNK_BYTES.check(frame_content_size(chunk.data))
        stream, size = get_chunk_data_stream(chunk, validate_crc=True)
        data, offset, found = stream.read(size), 0, []
        # The library's own loop over a chunk's records would take most of a replay's time.
        while offset < size:
            opcode, length = _RECORD.unpack_from(data, offset)
            start, offset = offset + _RECORD.size, offset + _RECORD.size + length
            if opcode == Opcode.MESSAGE:
                channel, _, time_ns, _ = _MESSAGE.unpack_from(data, start)
                message = self._topics.get(channel, ""), data[start + _MESSAGE.size : offset]
                current = self._migration.migrated_messages(*message) if self._migration else [message]
                found += [(topic, time_ns, content) for topic, content in current]
            elif opcode == Opcode.CHANNEL:
                record = Channel.read(_stream(data[start:offset]))
                self._topics[record.id] = record.topic
        return found


def notes_on(truncated: bool, damaged: bool) -> list[str]:
    """What to tell the user of a recording that is not whole."""
    if damaged:
        return ["The recording is damaged, and what follows the damage cannot be read. Use another copy."]
    return ["The recording is truncated; this is its intact part."] if truncated else []


def is_recording(path: PathLike) -> bool:
    """Whether trocar wrote this file, as against a ROS bag, which is MCAP too."""
    with Path(path).open("rb") as file:
        start = file.read(64)
    return start.startswith(MCAP0_MAGIC) and b"trocar " in start


def _stream(data: bytes) -> ReadDataStream:
    return ReadDataStream(io.BytesIO(data))
