"""Output that is either complete or absent."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trocar.core.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffixes, which replaces `path` once the block has succeeded."""
    final = Path(path).resolve()
    if final.exists() and not final.is_file():
        raise InputError("cannot write here, as it is not a file", "Name a file to write", file=path)
    scratch = final.with_name(f".{secrets.token_hex(4)}-{final.name}")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(final)
    except OSError as error:
        raise InputError(
            f"cannot write: {error.strerror or error}", "Check the folder and its free space", file=path
        ) from error
    finally:
        if scratch.exists():
            scratch.unlink()


def refuse_overwriting(output: PathLike | None, *inputs: PathLike | None) -> None:
    """Keep a slip on the command line from replacing the user's data with a result."""
    if output is None or not Path(output).exists():
        return
    if any(
        source is not None and Path(source).exists() and Path(output).samefile(source) for source in inputs
    ):
        raise InputError("the output would overwrite an input", "Name another output file", file=output)
