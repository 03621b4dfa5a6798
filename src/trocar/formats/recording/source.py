"""A recording as streams, for inspecting, exporting and playing it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from trocar.core.ports import Input
from trocar.core.samples import FIXED_SHAPES, Kind, Sample
from trocar.core.streams import StreamMonitor
from trocar.formats.recording.reader import Recording
from trocar.formats.streams import Source, Stream

_REPEAT = "repeated frame"


def recording_source(recording: Recording) -> Source:
    """Its inputs, and as `command_NAME` the outputs that are places."""
    run = recording.run
    places = {name: kind for name, kind in run.outputs.items() if kind in (Kind.POINT, Kind.POSE)}
    kinds = run.inputs | {f"command_{name}": kind for name, kind in places.items()}
    found: dict[str, list[Sample]] = defaultdict(list)

    def samples() -> Iterator[Sample]:
        if not places:
            yield from recording.samples()
            return
        for tick in recording.ticks():
            yield from tick.samples
            for name in places:
                value = tick.outcome.commands.get(name)
                yield Sample(
                    f"command_{name}", tick.outcome.time_s, "" if value is None else value, value is not None
                )

    monitors = {name: StreamMonitor(Input(name=name, kind=run.inputs[name])) for name in run.numeric_inputs}
    for sample in samples():
        if sample.sequence is not None and _is_repeat(monitors.get(sample.stream), sample):
            continue
        if kinds.get(sample.stream) is Kind.IMAGE:  # `_images` reads the pixels again.
            sample = sample._replace(value=np.broadcast_to(0, np.shape(sample.value)))
        found[sample.stream].append(sample)
    streams = [_recorded(recording, kinds[name], found[name]) for name in kinds if found[name]]
    images = [len(stream) for stream in streams if stream.kind is Kind.IMAGE]
    frames = max(images or [len(found[name]) for name in run.inputs], default=0)
    details = {"procedure": run.procedure, "label": run.label.value, "truncated": recording.truncated}
    notes = [
        f"Samples of {name} that repeat a frame were left out: {count}."
        for name, monitor in monitors.items()
        if (count := monitor.dropped[_REPEAT])
    ]
    return Source(
        recording.path, "trocar recording", frames, streams, None, details, [*recording.notes, *notes]
    )


def _is_repeat(monitor: StreamMonitor | None, sample: Sample) -> bool:
    """As the live loop judged it."""
    if monitor is None:
        return False
    before = monitor.dropped[_REPEAT]
    monitor.accept(sample.time_s, sample)
    return monitor.dropped[_REPEAT] > before


def _recorded(recording: Recording, kind: Kind, samples: list[Sample]) -> Stream:
    name = samples[0].stream
    time_s, valid = (
        np.array([sample.time_s for sample in samples]),
        np.array([sample.valid for sample in samples]),
    )
    shapes = [np.shape(sample.value) for sample in samples]
    shape = FIXED_SHAPES.get(kind, shapes[valid.argmax()])
    valid &= [found == shape for found in shapes]
    if kind is Kind.IMAGE:
        return Stream(name, kind, time_s, valid, partial(_images, recording, name), shape)
    if kind is Kind.TEXT:
        return Stream(name, kind, time_s, valid, lambda: [sample.value for sample in samples])
    blank = np.full(shape, np.nan)
    values = [sample.value if is_valid else blank for sample, is_valid in zip(samples, valid, strict=True)]
    return Stream.of(name, kind, time_s, np.array(values, dtype=float))


def _images(recording: Recording, name: str) -> Iterator[Any]:
    return (sample.value for sample in recording.samples() if sample.stream == name)
