"""The daemon's answers, with NumPy arrays. The proto documents every field."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .v1 import recognizer_pb2 as proto


class Hypothesis(NamedTuple):
    label: str
    score: float


class Region(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """Indexes a picture: `color[region.slices]`."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


def _vector(vector: proto.Vector3) -> NDArray[np.float64]:
    return np.array([vector.x, vector.y, vector.z])


@dataclass(frozen=True, eq=False)
class Detection:
    track_id: int
    label: str | None
    """None for an unknown object, which is still an obstacle."""
    hypotheses: list[Hypothesis]
    position: NDArray[np.float64]
    """Of its box's centre, in metres."""
    orientation: NDArray[np.float64]
    """Of its box, as a quaternion x, y, z, w."""
    size: NDArray[np.float64]
    centroid: NDArray[np.float64]
    region: Region
    truncated: bool
    inferred: bool
    handled: bool
    mask: NDArray[np.bool_] | None = field(repr=False)
    """Its pixels within `region`, if masks were asked for: `color[region.slices][mask]`."""
    points: NDArray[np.float32] = field(repr=False)
    """A row of x, y, z for each point of its surface; none unless points were asked for."""

    @classmethod
    def of(cls, message: proto.Detection) -> "Detection":
        region = Region(message.region.x, message.region.y, message.region.width, message.region.height)
        runs, turn = np.array(message.mask.run_lengths), message.box.pose.orientation
        mask = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(region.height, -1) if len(runs) else None
        return cls(
            track_id=message.track_id,
            label=message.label or None,
            hypotheses=[Hypothesis(hypothesis.label, hypothesis.score) for hypothesis in message.hypotheses],
            position=_vector(message.box.pose.position),
            orientation=np.array([turn.x, turn.y, turn.z, turn.w]),
            size=_vector(message.box.size),
            centroid=_vector(message.centroid),
            region=region,
            truncated=message.truncated,
            inferred=message.inferred,
            handled=message.handled,
            mask=mask,
            points=np.array(message.points, np.float32).reshape(-1, 3),
        )


@dataclass(frozen=True, eq=False)
class Event:
    kind: str
    """ "appeared", "moved" or "removed"."""
    track_id: int
    label: str | None
    position: NDArray[np.float64]
    time_ns: int

    @classmethod
    def of(cls, message: proto.Event) -> "Event":
        kinds = {
            proto.EVENT_KIND_APPEARED: "appeared",
            proto.EVENT_KIND_MOVED: "moved",
            proto.EVENT_KIND_REMOVED: "removed",
        }
        kind = kinds.get(message.kind, "changed")
        return cls(
            kind, message.track_id, message.label or None, _vector(message.position), message.time.ToNanoseconds()
        )


@dataclass(frozen=True, eq=False)
class Frame:
    sequence: int
    time_ns: int
    """When it was captured."""
    run_id: str
    """Changes when the daemon restarts; track ids hold within one run."""
    coordinate_frame: str
    detections: list[Detection]
    events: list[Event]
    empty_reason: str
    resumed: bool
    """Whether the stream was broken before this frame, so that events may have been missed."""
    message: proto.DetectionFrame = field(repr=False)
    """All that the daemon sent, such as the table's plane and the timings."""

    @classmethod
    def of(cls, message: proto.DetectionFrame, resumed: bool = False) -> "Frame":
        return cls(
            sequence=message.sequence,
            time_ns=message.capture_time.ToNanoseconds(),
            run_id=message.run_id,
            coordinate_frame=message.coordinate_frame,
            detections=[Detection.of(detection) for detection in message.detections],
            events=[Event.of(event) for event in message.events],
            empty_reason=message.empty_reason,
            resumed=resumed,
            message=message,
        )
