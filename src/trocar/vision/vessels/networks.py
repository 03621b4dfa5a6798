"""A segmentation network, ours or a lab's own, run one frame at a time."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.formats.images import Image
from trocar.vision.inference import WEIGHTS, load_network
from trocar.vision.vessels.labels import Modality, Planes
from trocar.vision.vessels.planes import ULTRASOUND_SIDE, brightness, relief, shrink, ultrasound_planes

SHIPPED = {name: WEIGHTS / f"vein-{name}.onnx" for name in ("us", "nir", "nir-stereo")}

_FREE_SIDE = 256
"""The size given to a network that takes any."""
_LEAST_SIDE = 16
"""A smaller output is a classifier's."""
_FLOW_SIZE = (ULTRASOUND_SIDE, ULTRASOUND_SIDE)
_CONTRACT = "It must take one float32 image (1, 1 or 3, rows, columns) and give (1, classes, rows, columns)"


class Maps(NamedTuple):
    """What a network sees in a frame. Each map covers all of it, and `vessel` and `artery` at one size."""

    vessel: Planes
    """The probability of a vessel."""
    artery: Planes | None = None
    """The log-odds that a vessel here is an artery and not a vein."""
    flow: Image | None = None
    """Colour Doppler's speed, from 0 for none to 255."""
    disparity_px: Planes | None = None
    """In pixels of the network's input."""


class VesselNetwork:
    """Holds a recurrent network's state, so each stream of frames needs one of its own."""

    def __init__(self, path: PathLike, modality: Modality) -> None:
        self._network, self._modality = load_network(path), modality
        trained_for = self._network.metadata.get("trocar.modality")
        if trained_for not in (None, modality):
            raise InputError(
                f"this network is for {trained_for} images", f"Pass --modality {trained_for}", file=path
            )
        self._ours = trained_for is not None
        self.stereo = self._ours and "disparity_px" in self._network.outputs
        (self._input, shape), *self._state_shapes = self._network.inputs.items()
        self._channels_last = len(shape) == 4 and shape[1] not in (1, 3) and shape[3] in (1, 3)
        if self._channels_last:  # As Keras has them.
            shape = [shape[0], shape[3], *shape[1:3]]
        if len(shape) != 4 or not (self._ours or (shape[1] in (1, 3) and not self._state_shapes)):
            raise InputError(f"this network takes {self._network.inputs}", _CONTRACT, file=path)
        self._channels = shape[1]
        rows, columns = (side if isinstance(side, int) else _FREE_SIDE for side in shape[2:])
        self.size = (columns, rows)
        self.forget()

    def forget(self) -> None:
        self._state = {name: np.zeros(np.array(shape), np.float32) for name, shape in self._state_shapes}

    def __call__(self, image: Image, right: Image | None = None) -> Maps:
        """`image` is grey or RGB uint8, of any size."""
        if not self._ours:
            return self._run_foreign(image)
        if self._modality == "us":
            grey, flow = cv2.split(ultrasound_planes(image, self.size))
            logits = self._run(np.array([[grey, flow]]) * np.float32(1 / 255))["logits"][0]
            return Maps(_sigmoid(logits[0]), logits[1], flow)
        bright = brightness(image, self.size)
        other = [] if right is None else [relief(brightness(right, self.size))]
        outputs = self._run(np.array([[bright, relief(bright), *other]]))
        return Maps(
            _sigmoid(outputs["logits"][0, 0]), disparity_px=outputs["disparity_px"][0, 0] if other else None
        )

    def _run(self, planes: Planes) -> dict[str, NDArray[Any]]:
        outputs = self._network(**{self._input: planes}, **self._state)
        self._state = {name: outputs[f"next_{name}"] for name in self._state}
        return outputs

    def _run_foreign(self, image: Image) -> Maps:
        """One output plane is a vessel's logit. More are those of background, vein, artery and unknown."""
        small = shrink(image, self.size)
        if (small.ndim == 3) != (self._channels == 3):
            small = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY if small.ndim == 3 else cv2.COLOR_GRAY2RGB)
        planes = np.atleast_3d(small)[None] * np.float32(1 / 255)
        outputs = self._run(planes if self._channels_last else np.moveaxis(planes, -1, 1))
        scores = next(iter(outputs.values())).astype(np.float32)
        scores = np.moveaxis(scores, -1, 1) if self._channels_last and scores.ndim == 4 else scores
        is_map = scores.ndim == 4 and 1 <= scores.shape[1] <= 4 and min(scores.shape[2:]) >= _LEAST_SIDE
        if not (is_map and np.isfinite(scores).all()):
            cause = f"this network gives {scores.shape}, where 1 to 4 planes of finite scores are needed"
            raise InputError(cause, _CONTRACT, file=self._network.path)
        first, *others = scores[0]
        if scores.min() >= 0 and scores.max() <= 1:  # It ends in a sigmoid or a softmax of its own.
            first, *others = np.log(scores[0] + 1e-6) - (0 if others else np.log(1 + 1e-6 - first))
        vessel = np.logaddexp.reduce(others) - first if others else first
        flow = cv2.split(ultrasound_planes(image, _FLOW_SIZE))[1] if self._modality == "us" else None
        return Maps(
            _sigmoid(vessel), np.ascontiguousarray(others[1] - others[0]) if len(others) > 1 else None, flow
        )


def checked_network(path: PathLike, modality: Modality) -> VesselNetwork:
    """For a single camera or probe. It is run once, so that a wrong output shows before it is needed."""
    network = VesselNetwork(path, modality)
    if network.stereo:
        raise InputError("this network takes a stereo pair", "Give one for a single camera", file=path)
    found = network(np.random.default_rng(0).integers(256, size=(_FREE_SIDE, _FREE_SIDE), dtype=np.uint8))
    if not np.isfinite(found.vessel).all():
        raise InputError("this network's scores are not finite", "Train it again", file=path)
    network.forget()
    return network


def _sigmoid(logits: Planes) -> Planes:
    half = np.multiply(logits, 0.5, dtype=np.float32)
    np.tanh(half, out=half)
    half += 1
    half *= 0.5
    return half
