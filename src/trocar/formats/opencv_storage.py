"""The named values in a file that OpenCV's FileStorage, json, PyYAML, `numpy.savez` or MATLAB wrote."""

import io
import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.formats.text import parse_xml, read_text

_LARGEST_ARRAY_BYTES = 1 << 12
_LONGEST_VALUE = 17
"""One more than a 4x4 matrix. Longer values, such as corner lists, are cut."""
_MOST_NAMES = 5000
_RESAVE = "Save K1, D1, K2, D2, R and T as YAML, XML, JSON, .npz or .mat"

Values = list[tuple[str, list[str]]]
"""Each value as a flat list of words, under its nested names joined by dots. A name may be repeated."""


class _Pairs(list[tuple[Any, Any]]):
    """A mapping that keeps a repeated name, so that two values for it can be noticed."""


class _Loader(yaml.BaseLoader):  # type: ignore[misc]
    """The base loader ignores OpenCV's tags, and reads JSON too."""

    def construct_mapping(self, node: Any, deep: bool = False) -> _Pairs:
        return _Pairs((self.construct_object(key), self.construct_object(value)) for key, value in node.value)


def numbers_in(name: str, words: Sequence[str], counts: Sequence[int]) -> Floats:
    try:
        numbers = np.array(" ".join(words).split(), float)
        if len(numbers) in counts and np.isfinite(numbers).all():
            return numbers
    except ValueError:
        pass
    raise InputError(f"this must be {' or '.join(map(str, counts))} finite numbers", "Correct it", place=name)


def read_values(path: PathLike) -> Values:
    remedy = _RESAVE
    try:
        trees = {".npz": _arrays, ".mat": _variables}.get(Path(path).suffix.lower(), _documents)(path)
        return list(islice((entry for tree in trees for entry in _named("", tree)), _MOST_NAMES))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read the calibration: {error.strerror}", remedy, file=path) from None
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"cannot parse this: {error.problem}", remedy, file=path, place=place) from None
    except RecursionError:
        raise InputError("its values are nested too deeply", remedy, file=path) from None
    except Exception as error:  # Those of YAML, zipfile, zlib and NumPy share no narrower base.
        raise InputError(f"cannot parse this: {' '.join(str(error).split())}", remedy, file=path) from None


def _arrays(path: PathLike) -> list[Any]:
    with zipfile.ZipFile(path) as archive:
        # Large members are rectification maps, which are made anew.
        small = [member for member in archive.infolist() if member.file_size <= _LARGEST_ARRAY_BYTES]
        arrays = _Pairs(
            (member.filename.removesuffix(".npy"), np.load(io.BytesIO(archive.read(member))).ravel().tolist())
            for member in small[:_MOST_NAMES]
        )
    return [arrays]


def _variables(path: PathLike) -> list[Any]:
    from scipy.io import matlab

    from trocar.formats.array_files import read_arrays

    # That survives a damaged file, but leaves out scalars and text, such as the unit.
    if not read_arrays(Path(path)) or matlab.matfile_version(path)[0] > 1:
        remedy = "In MATLAB, run s = toStruct(stereoParams); save('cameras.mat', '-struct', 's', '-v7')"
        raise InputError(
            "MATLAB's objects and its version 7.3 are not read as calibrations", remedy, file=path
        )
    return [_from_struct(matlab.loadmat(path, simplify_cells=True))]


def _from_struct(value: Any) -> Any:
    if isinstance(value, dict):
        return _Pairs((name, _from_struct(field)) for name, field in value.items() if name[:2] != "__")
    return [] if isinstance(value, list) else np.ravel(value)[:_LONGEST_VALUE].tolist()


def _documents(path: PathLike) -> list[Any]:
    """An echoed ROS topic is a document for each message."""
    text = unicodedata.normalize("NFKC", read_text(path, limits.CAMERAS_BYTES))
    if text.lstrip().startswith("<"):
        return [_from_xml(parse_xml(text, path))]
    if re.search(r"^\[[A-Za-z][\w /]*\] *$", text, re.MULTILINE):
        cause = "this is an INI file, as ROS's ost.txt and some cameras' own are, and those are not read"
        raise InputError(cause, _RESAVE, file=path)
    # Neither OpenCV's first line nor EndoVis's comments are valid YAML.
    text = re.sub(r"%YAML.*|(?<!\S)//[^\"\n]*$", "", text, flags=re.MULTILINE)
    return list(yaml.load_all(text.expandtabs(4), _Loader))


def _from_xml(element: ElementTree.Element) -> Any:
    return _Pairs((child.tag, _from_xml(child)) for child in element) or (element.text or "").split()


def _named(name: str, node: Any) -> Iterator[tuple[str, list[str]]]:
    data = [child for key, child in node if key == "data"] if isinstance(node, _Pairs) else [node]
    for child in data:
        yield name, list(islice(_words(child), _LONGEST_VALUE))
    for key, child in () if data else node:
        yield from _named(f"{name}.{key}" if name else str(key), child)


def _words(node: Any) -> Iterator[str]:
    if isinstance(node, list) and node and not isinstance(node, _Pairs):
        for item in node:
            yield from _words(item)
    else:
        yield "" if isinstance(node, list) else str(node)
