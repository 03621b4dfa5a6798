"""Small PLUS files, written here by hand so that they owe nothing to trocar's writer."""

import zlib

import numpy as np
from scipy.spatial.transform import Rotation

IMAGE_TO_PROBE = np.diag([0.5, 0.5, 0.5, 1.0])


def pose(shift=(0, 0, 0), turn_rad=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(turn_rad).as_matrix(), shift
    return matrix


def spelt(numbers):
    return " ".join(map(repr, np.ravel(numbers).tolist()))


def write_mha(path, frames=None, time_s=None, header="", compress=False, **poses):
    """A pose that is NaN is written as PLUS writes a hidden tool: the identity, marked INVALID."""
    count = len(time_s if frames is None else frames)
    data = b"" if frames is None else frames.tobytes()
    data = zlib.compress(data) if compress else data
    size = "0 0" if frames is None else f"{frames.shape[2]} {frames.shape[1]}"
    element = "MET_USHORT" if frames is not None and frames.itemsize == 2 else "MET_UCHAR"
    lines = [
        f"NDims = 3\nDimSize = {size} {count}\nElementType = {element}\nCompressedData = {compress}",
        header,
    ]
    for index, moment in enumerate(np.arange(count) / 10 if time_s is None else time_s):
        lines.append(f"Seq_Frame{index:04}_Timestamp = {moment}")
        for name, matrices in poses.items():
            valid = np.isfinite(matrices[index]).all()
            lines.append(
                f"Seq_Frame{index:04}_{name}Transform = {spelt(matrices[index] if valid else np.eye(4))}"
            )
            lines.append(f"Seq_Frame{index:04}_{name}TransformStatus = {'OK' if valid else 'INVALID'}")
    path.write_bytes("\n".join([*filter(None, lines), "ElementDataFile = LOCAL\n"]).encode() + data)
    return path


def write_config(path, settings="", inner="", image_to_probe=IMAGE_TO_PROBE):
    transform = (
        ""
        if image_to_probe is None
        else f'<Transform From="Image" To="Probe" Matrix="{spelt(image_to_probe)}"/>'
    )
    spacing = "" if "OutputSpacing" in settings else 'OutputSpacing="0.5 0.5 0.5"'
    path.write_text(
        f"<PlusConfiguration><CoordinateDefinitions>{transform}</CoordinateDefinitions>"
        f"<VolumeReconstruction {spacing} {settings}>{inner}</VolumeReconstruction></PlusConfiguration>"
    )
    return path
