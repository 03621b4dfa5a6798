"""Triangle meshes and point clouds."""

import codecs
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike, atomic_path
from trocar.core.frames import Axes, to_lps
from trocar.estimation.poses import is_known
from trocar.formats import vtk_models
from trocar.formats.markups import stated_axes
from trocar.geometry.mesh import Mesh as Mesh

MESH_SUFFIXES = (".ply", ".stl", ".obj")
"""Those that are written."""
MODEL_SUFFIXES = (*MESH_SUFFIXES, ".off", ".vtk", ".vtp", ".pcd")
"""Those that are read."""

_OTHER_LAYOUTS = {
    "a volume or a segmentation": (".nrrd .nhdr .nii .gz .mha .mhd .dcm .vti", "3D Slicer's Segmentations"),
    "a 3D Slicer scene": (".mrb .mrml", "3D Slicer"),
    "a mesh of solid cells": (".vtu .vtm .msh .inp", "ParaView's Extract Surface"),
    "a CAD model": (".step .stp .iges .igs .sldprt", "your CAD program or FreeCAD"),
    "a graphics scene": (".glb .gltf .fbx .dae .3ds .3mf .wrl .x3d .blend .usd .usdz", "Blender or MeshLab"),
    "a laser scan": (".las .laz .e57 .ptx", "CloudCompare"),
}
_STL_HEADER, _STL_TRIANGLE = 84, 50
_NO_TRIANGLES = np.empty((0, 3), np.int64)


class Model(NamedTuple):
    """A mesh, and what else its file says."""

    mesh: Mesh
    axes: Axes = None
    normals: Floats | None = None
    """Of a point cloud."""
    notes: Sequence[str] = ()


def read_mesh(path: PathLike) -> Mesh:
    """Read a mesh or a point cloud, without its missing points. One that states RAS is turned to LPS."""
    return read_model(path).mesh


def read_model(path: PathLike) -> Model:
    suffix = Path(path).suffix.lower()
    if suffix not in MODEL_SUFFIXES:
        raise _unread_layout(path)
    remedy = "Export it again as PLY, STL or OBJ"
    try:
        limits.MESH_BYTES.check_file(path)
        with blamed_on(path):
            # A byte-order mark would hide an OBJ file's first vertex, and so shift every triangle.
            model = _parsed(Path(path).read_bytes().removeprefix(codecs.BOM_UTF8), suffix[1:])
    except (InputError, ImportError):
        raise
    except OSError as error:
        raise InputError(f"cannot read the mesh: {error.strerror}", "Check its name", file=path) from None
    except Exception as error:  # The parsers raise whatever the damage leads to.
        raise InputError("the mesh is empty, cut short or damaged", remedy, file=path) from error
    vertices, triangles, _ = model.mesh
    if ((triangles < 0) | (triangles >= len(vertices))).any() or not is_known(vertices)[triangles].all():
        raise InputError("some triangles have corners that are missing or not numbers", remedy, file=path)
    if model.axes == "RAS":
        signs = to_lps(model.axes).diagonal()[:3]
        normals = None if model.normals is None else model.normals * signs
        model = model._replace(mesh=model.mesh._replace(vertices_mm=vertices * signs), normals=normals)
    return without_missing(path, model)


def without_missing(path: PathLike, model: Model) -> Model:
    """Without the points at which a depth camera saw nothing: NaN, or many at the origin."""
    (vertices, triangles, colours), axes, normals, notes = model
    kept, at_origin = is_known(vertices), (vertices == 0).all(axis=1)
    if not len(triangles) and at_origin.sum() > 1:
        kept &= ~at_origin
    if not kept.any():
        raise InputError("the mesh is empty, or none of its points is a number", "Export it again", file=path)
    if not kept.all():
        notes = [*notes, f"{Path(path).name}: {(~kept).sum()} of {len(kept)} points are missing."]
        vertices, triangles = vertices[kept], (np.cumsum(kept) - 1)[triangles]
        colours = None if colours is None else colours[kept]
        normals = None if normals is None else normals[kept]
    return Model(Mesh(vertices, triangles, colours), axes, normals, notes)


def write_mesh(path: PathLike, mesh: Mesh) -> None:
    """Write the format that the suffix names. The file states no axes, which 3D Slicer takes for LPS."""
    import trimesh

    suffix = Path(path).suffix.lower()
    if suffix not in MESH_SUFFIXES:
        raise InputError(f"a mesh is not saved as {suffix!r}", f"Use {', '.join(MESH_SUFFIXES)}", file=path)
    shape = trimesh.Trimesh(mesh.vertices_mm, mesh.triangles, vertex_colors=mesh.colours, process=False)
    with atomic_path(path) as scratch:
        shape.export(scratch, suffix[1:])


def _unread_layout(path: PathLike) -> InputError:
    suffix = Path(path).suffix.lower()
    for layout, (suffixes, program) in _OTHER_LAYOUTS.items():
        if suffix in suffixes.split():
            remedy = f"Export its surface as .stl or .ply, with {program}"
            return InputError(f"{suffix!r} is {layout}, which is not read as a mesh", remedy, file=path)
    return InputError(f"{suffix!r} is not a mesh format", f"Use {', '.join(MODEL_SUFFIXES)}", file=path)


def _parsed(content: bytes, kind: str) -> Model:
    if kind == "vtp":
        points, triangles, space = vtk_models.read_xml(content)
        return Model(Mesh(points, triangles), stated_axes(space.decode("latin_1")))
    axes = stated_axes(content[:1024].decode("latin_1"))
    if kind == "vtk":
        return Model(Mesh(*vtk_models.read_legacy(content)), axes)
    if kind == "pcd":
        return _pcd(content)
    import trimesh

    file = io.BytesIO(_without_padding(content) if kind == "stl" else content)
    scene = trimesh.load_scene(file, kind, process=False, skip_materials=True)
    shape: Any = scene.to_geometry()
    vertices = np.asarray(shape.vertices, np.float64).reshape(-1, 3)
    triangles = np.asarray(getattr(shape, "faces", ()), np.int64).reshape(-1, 3)
    if kind == "stl":
        # STL repeats a vertex for each triangle that uses it.
        vertices, merged = np.unique(vertices, axis=0, return_inverse=True)
        return Model(Mesh(vertices, merged.ravel()[triangles]), axes)
    coloured = shape.visual.kind == "vertex" and len(shape.visual.vertex_colors) == len(vertices)
    colours = np.asarray(shape.visual.vertex_colors)[:, :3] if coloured else None
    is_cloud = kind == "ply" and not len(triangles)
    normals = trimesh.exchange.ply.load_ply(io.BytesIO(content)).get("vertex_normals") if is_cloud else None
    return Model(Mesh(vertices, triangles, colours), axes, normals)


def _without_padding(stl: bytes) -> bytes:
    """Some exporters end a binary file with a line end or zeros, or leave its count of triangles at zero."""
    count = int.from_bytes(stl[_STL_HEADER - 4 : _STL_HEADER], "little")
    if not count:
        count = max(0, len(stl) - _STL_HEADER) // _STL_TRIANGLE
        stl = stl[: _STL_HEADER - 4] + count.to_bytes(4, "little") + stl[_STL_HEADER:]
    end = _STL_HEADER + count * _STL_TRIANGLE
    return stl[:end] if len(stl[end:].rstrip(b"\0\x1a \r\n")) < _STL_TRIANGLE else stl


def _pcd(content: bytes) -> Model:
    from pypcd4 import PointCloud  # type: ignore[attr-defined]

    if count := re.search(rb"(?m)^POINTS +(\d+)", content[:4096]):
        limits.MESH_BYTES.check(int(count[1]) * 12)
    cloud = PointCloud.from_fileobj(io.BufferedReader(io.BytesIO(content)))
    points = cloud.numpy(["x", "y", "z"]).astype(float).reshape(cloud.points, 3)
    names = [f"normal_{axis}" for axis in "xyz"]
    normals = cloud.numpy(names).astype(float) if {*names} <= {*cloud.fields} else None
    return Model(Mesh(points, _NO_TRIANGLES), None, normals)
