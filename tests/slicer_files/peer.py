"""Runs where `slicer-core` is installed: `peer.py write FOLDER`, or `peer.py read FILE...`. It prints JSON.

Every coordinate here is in RAS, as 3D Slicer shows it.
"""

import json
import sys
from pathlib import Path

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

SCENE = slicer.vtkMRMLScene()
POINTS = [[10, 20, 30], [60, 25, 35], [15, 70, 28], [20, 30, 90], [55, 65, 70]]


def save(node, storage, path, **settings):
    SCENE.AddNode(storage).SetFileName(str(path))
    for name, value in settings.items():
        getattr(storage, f"Set{name}")(value)
    assert storage.WriteData(node), path


def load(node, storage, path):
    SCENE.AddNode(storage).SetFileName(str(path))
    assert storage.ReadData(SCENE.AddNode(node)), path
    return node


def matrix_of(getter):
    getter(matrix := vtk.vtkMatrix4x4())
    return np.reshape(matrix.GetData(), (4, 4)).tolist()


def through(algorithm, data):
    algorithm.SetInputData(data)
    algorithm.Update()
    return algorithm.GetOutput()


def write_markups(folder):
    node = SCENE.AddNode(slicer.vtkMRMLMarkupsFiducialNode())
    for number, point in enumerate([*POINTS[:2], [1, 2, 3], *POINTS[2:]]):
        node.AddControlPoint(vtk.vtkVector3d(*point), f'F, "{number}"')
    node.UnsetNthControlPointPosition(2)
    logic = slicer.vtkSlicerMarkupsLogic()
    for system, axes in enumerate(["ras", "lps"]):
        for suffix, storage in (("mrk.json", "Json"), ("fcsv", "Fiducial")):
            storage = getattr(slicer, f"vtkMRMLMarkups{storage}StorageNode")()
            save(node, storage, folder / f"points_{axes}.{suffix}", CoordinateSystem=system)
        assert logic.ExportControlPointsToCSV(node, str(folder / f"points_{axes}.csv"), system)


def write_models(folder):
    ball = vtk.vtkSphereSource(center=(10, 20, 30), radius=25, theta_resolution=60, phi_resolution=60)
    ball.Update()
    node = SCENE.AddNode(slicer.vtkMRMLModelNode())
    node.SetAndObservePolyData(ball.GetOutput())
    volume_mm3 = vtk.vtkMassProperties(input_data=node.GetPolyData()).GetVolume()
    strips = through(vtk.vtkStripper(), node.GetPolyData())
    for suffix in ("vtk", "vtp", "stl", "ply", "obj"):
        for system, axes in enumerate(["ras", "lps"]):
            for packed in (0, 1):
                path = folder / f"model_{axes}{packed}.{suffix}"
                save(
                    node,
                    slicer.vtkMRMLModelStorageNode(),
                    path,
                    CoordinateSystem=system,
                    UseCompression=packed,
                )
    # As ParaView saves them, with no word of axes.
    ball.SetLatLongTessellation(True)
    ball.Update()
    shapes = {
        "quads": ball.GetOutput(),
        "strips": strips,
        "grid": through(vtk.vtkAppendFilter(), ball.GetOutput()),
    }
    for name, shape in shapes.items():
        writers = {
            f"{v}{t}.vtk": vtk.vtkDataSetWriter(file_version=v, file_type=t) for v in (42, 51) for t in (1, 2)
        }
        for mode, packer, encoded in np.ndindex(3, 2, 2) if name != "grid" else ():
            writer = vtk.vtkXMLPolyDataWriter(data_mode=mode, header_type=32 + 32 * encoded)
            writer.SetCompressorType(packer)
            writer.SetEncodeAppendedData(encoded)
            writers[f"{mode}{packer}{encoded}.vtp"] = writer
        for ending, writer in writers.items():
            writer.SetFileName(str(folder / f"plain_{name}{ending}"))
            writer.SetInputData(shape)
            assert writer.Write()
    return volume_mm3


def write_transforms(folder):
    motion = vtk.vtkTransform()
    motion.Translate(100, -20, 30)
    motion.RotateWXYZ(50, 1, 2, 3)
    node = SCENE.AddNode(slicer.vtkMRMLLinearTransformNode())
    node.SetMatrixTransformToParent(motion.GetMatrix())
    for suffix in ("tfm", "txt", "h5"):
        save(node, slicer.vtkMRMLTransformStorageNode(), folder / f"transform.{suffix}")
    return matrix_of(node.GetMatrixTransformToParent)


def write_segmentations(folder):
    """Two boxes on a picture of 40 by 30. Where they overlap, Slicer saves two layers."""
    boxes = {}
    for name, left in (("apart", 22), ("overlapping", 12)):
        node = SCENE.AddNode(slicer.vtkMRMLSegmentationNode())
        boxes[name] = [["vein", 5, 15, 8, 18], ["artery", 10, 25, left, 30]]
        for label, top, bottom, first, last in boxes[name]:
            pixels = np.zeros((30, 40), np.uint8)
            pixels[top:bottom, first:last] = 1
            image = slicer.vtkOrientedImageData()
            image.SetDimensions(40, 30, 1)
            image.SetDirections(-1, 0, 0, 0, -1, 0, 0, 0, 1)
            image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(pixels.ravel(), deep=True))
            node.AddSegmentFromBinaryLabelmapRepresentation(image, label)
        save(node, slicer.vtkMRMLSegmentationStorageNode(), folder / f"{name}.seg.nrrd")
    return boxes


def read(path):
    if path.name.endswith(".mrk.json"):
        slicer.vtkSlicerMarkupsLogic().SetMRMLScene(SCENE)
        SCENE.AddNode(storage := slicer.vtkMRMLMarkupsJsonStorageNode())
        node = storage.AddNewMarkupsNodeFromFile(str(path))
        points = [node.GetNthControlPointPosition(index) for index in range(node.GetNumberOfControlPoints())]
        return {node.GetMarkupType(): points}
    if path.name.endswith(".seg.nrrd"):
        node = load(slicer.vtkMRMLSegmentationNode(), slicer.vtkMRMLSegmentationStorageNode(), path)
        (segment,) = node.GetSegmentation().GetSegmentIDs()
        image = node.GetBinaryLabelmapInternalRepresentation(segment)
        voxels = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars())
        index = np.argwhere(voxels.reshape(image.GetDimensions()[::-1])).mean(axis=0)[::-1]
        index += image.GetExtent()[::2]
        return (np.array(matrix_of(image.GetImageToWorldMatrix)) @ [*index, 1])[:3].tolist()
    if path.suffix == ".tfm":
        node = load(slicer.vtkMRMLLinearTransformNode(), slicer.vtkMRMLTransformStorageNode(), path)
        return matrix_of(node.GetMatrixTransformToParent)
    if path.suffix in (".mha", ".nrrd"):
        node = load(slicer.vtkMRMLScalarVolumeNode(), slicer.vtkMRMLVolumeArchetypeStorageNode(), path)
        voxels = numpy_support.vtk_to_numpy(node.GetImageData().GetPointData().GetScalars())
        index = np.unravel_index(voxels.argmax(), node.GetImageData().GetDimensions()[::-1])[::-1]
        return (np.array(matrix_of(node.GetIJKToRASMatrix)) @ [*index, 1])[:3].tolist()
    node = load(slicer.vtkMRMLModelNode(), slicer.vtkMRMLModelStorageNode(), path)
    return numpy_support.vtk_to_numpy(node.GetPolyData().GetPoints().GetData()).tolist()


if __name__ == "__main__":
    paths = list(map(Path, sys.argv[2:]))
    if sys.argv[1] == "write":
        write_markups(paths[0])
        writers = {"volume_mm3": write_models, "matrix": write_transforms, "boxes": write_segmentations}
        result = {"points": POINTS} | {name: write(paths[0]) for name, write in writers.items()}
    else:
        result = list(map(read, paths))
    print(json.dumps(result))
