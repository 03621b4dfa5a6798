"""A second, magnified look at the shallow middle of a wide ultrasound picture, where a needle is to go."""

import cv2
import numpy as np

from trocar.formats.images import Image
from trocar.vision.vessels.networks import SHIPPED, Maps, VesselNetwork
from trocar.vision.vessels.segmenter import Segmenter


class CloseSegmenter(Segmenter):
    """A vein of 1 mm in a picture of 30 is three pixels of the network's map. The surer look counts."""

    def __init__(self, window: tuple[slice, slice], *, recurrent: bool, by_flow: bool) -> None:
        """`window` is the rows and columns of a stream to magnify."""
        super().__init__("us", recurrent=recurrent, by_flow=by_flow)
        self._network = _BothLooks(window)


class _BothLooks(VesselNetwork):
    def __init__(self, window: tuple[slice, slice]) -> None:
        self._window, self._close = window, VesselNetwork(SHIPPED["us"], "us")
        super().__init__(SHIPPED["us"], "us")

    def forget(self) -> None:
        super().forget()
        self._close.forget()

    def __call__(self, image: Image, right: Image | None = None) -> Maps:
        whole, part = super().__call__(image), np.ascontiguousarray(image[self._window])
        close = self._close(part).vessel
        whole_px = np.divide(image.shape[:2], whole.vessel.shape)
        scales = np.divide(part.shape[:2], close.shape) / whole_px
        down, across = np.divide([each.start for each in self._window], whole_px) + (scales - 1) / 2
        placing = np.array([[scales[1], 0, across], [0, scales[0], down]])
        placed = cv2.warpAffine(close, placing, whole.vessel.shape[::-1])
        return whole._replace(vessel=np.maximum(whole.vessel, placed, dtype=np.float32))
