"""The messages in a ROS 1 bag, or in a ROS 2 bag's folder or one of its .mcap or .db3 files."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from trocar.core import limits
from trocar.core.errors import InputError

SUFFIXES = (".mcap", ".db3")
_REMEDY = "Copy it again, or repair it with 'ros2 bag reindex' or 'mcap recover'"
_ROS1_REMEDY = "Copy it again, or repair it with 'rosbag reindex'"
_SOUND_BUT_FOREIGN = re.compile("Profile is not|not supported|not implemented|Unsupported", re.IGNORECASE)


class Stored(NamedTuple):
    topic: str
    type: str
    arrived_s: float
    decode: Callable[[], Any]
    """Raises ValueError if the bytes are no message of that type."""


def is_ros1(path: Path) -> bool:
    return path.suffix.lower() == ".bag" and not path.is_dir()


def stored_messages(path: Path, only: str | None = None) -> Iterator[Stored]:
    path.stat()
    try:
        yield from (_ros1_messages if is_ros1(path) else _ros2_messages)(path, only)
    except InputError:
        raise
    except Exception as error:  # rosbags passes on those of SQLite, zstd, YAML and Python itself.
        if _SOUND_BUT_FOREIGN.search(str(error)):
            cause = f"this is no ROS bag of a kind that is read ({error})"
            raise InputError(
                cause, "Give the original bag, or convert it with 'ros2 bag convert'", file=path
            ) from None
        remedy = _ROS1_REMEDY if is_ros1(path) else _REMEDY
        raise InputError(f"the bag is truncated or damaged ({error})", remedy, file=path) from None


def _ros1_messages(path: Path, only: str | None) -> Iterator[Stored]:
    with rosbag1.Reader(path) as bag:
        limits.BAG_MESSAGES.check(bag.message_count, path)
        limits.CHUNK_BYTES.check(max((chunk.datasize for chunk in bag.chunks.values()), default=0), path)
        wanted = [connection for connection in bag.connections if only in (None, connection.topic)]
        for connection, time_ns, data in bag.messages(wanted) if wanted else ():
            decode = partial(_decoded, data, connection.msgtype, connection.msgdef.data)
            yield Stored(connection.topic, connection.msgtype, time_ns / 1e9, decode)


def _ros2_messages(path: Path, only: str | None) -> Iterator[Stored]:
    count, expected, is_packed = 0, 0, False
    with ExitStack() as stack:
        if (path / "metadata.yaml").exists():
            # Through the folder, rosbags drops a topic whose QoS metadata.yaml spells differently.
            folder: Any = stack.enter_context(rosbag2.Reader(path)).storage
            files, expected = folder.storages, folder.metadata.message_count
            is_packed = folder.metadata.compression_mode == "message"
        else:
            names = [file for file in path.iterdir() if file.suffix in SUFFIXES] if path.is_dir() else [path]
            names.sort(key=lambda file: re.sub(r"\d+", lambda run: run[0].zfill(12), file.name))
            files = [stack.enter_context(rosbag2.Reader(name)).storage for name in names]
        _check_sizes(path, files)
        for file in files:
            wanted = [connection for connection in file.connections if only in (None, connection.topic)]
            for connection, time_ns, data in file.messages(wanted) if wanted else ():
                count += 1
                decode = partial(_decoded, _unpacked(path, data) if is_packed else data, connection.msgtype)
                yield Stored(connection.topic, connection.msgtype, time_ns / 1e9, decode)
    if only is None and count < expected:
        cause = f"the bag is truncated: it holds {count} messages, and metadata.yaml counts {expected}"
        raise InputError(cause, _REMEDY, file=path)


def _decoded(data: bytes, message_type: str, ros1_definition: str | None = None) -> Any:
    try:
        if ros1_definition is None:
            return _standard_types().deserialize_cdr(data, message_type)
        return _defined_types(message_type, ros1_definition).deserialize_ros1(data, message_type)
    except (SerdeError, TypesysError, AssertionError, LookupError, ValueError):
        raise ValueError(f"its bytes are no standard {message_type}") from None


@cache
def _standard_types() -> Typestore:
    """Older bags hold no definitions, and the types that are decoded are the same in every release."""
    return get_typestore(Stores.LATEST)


@cache
def _defined_types(message_type: str, definition: str) -> Typestore:
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition, message_type))
    return store


def _check_sizes(path: Path, files: list[Any]) -> None:
    """As the files' indexes state them. Only MCAP has chunks."""
    limits.BAG_MESSAGES.check(sum(file.metadata.message_count for file in files), path)
    for file in files:
        for chunk in getattr(file, "chunks", ()):
            limits.CHUNK_BYTES.check(chunk.uncompressed_size, path)


def _unpacked(path: Path, data: bytes) -> bytes:
    limits.CHUNK_BYTES.check(zstandard.frame_content_size(data), path)
    return zstandard.decompress(data, limits.CHUNK_BYTES.most)
