"""A video, a stack, a still or a folder of images as a source."""

from functools import partial
from pathlib import Path

import numpy as np

from trocar.core.samples import Kind
from trocar.formats.images import is_video, read_frames, read_timed_frames
from trocar.formats.streams import Source, Stream
from trocar.formats.video import missing_frames


def read_pictures(path: Path) -> Source:
    times, shapes = zip(*((time_s, frame.shape) for time_s, frame in read_timed_frames(path)), strict=True)
    count, notes = len(shapes), []
    if is_video(path) and (missing := missing_frames(path, count, times[-1])) > 1:
        notes.append(f"The video's header promises about {missing} more frames, so it may be cut short.")
    frames = partial(read_frames, path)
    stream = Stream("Image", Kind.IMAGE, np.array(times), np.ones(count, bool), frames, shapes[0])
    return Source(path, "video" if is_video(path) else "images", count, [stream], notes=notes)
