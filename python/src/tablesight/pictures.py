"""The caller's own pictures, for `recognize` and `push`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .v1 import recognizer_pb2 as proto


class Intrinsics(NamedTuple):
    """A pinhole camera in pixels, with OpenCV's k1, k2, p1, p2, k3, k4, k5, k6 as far as they are used."""

    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()


class Pose(NamedTuple):
    """A position in metres, and a unit quaternion as x, y, z, w."""

    position: tuple[float, float, float]
    orientation: tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class RgbdFrame:
    """Colour and depth of one size, registered to each other."""

    color: NDArray[np.uint8] | None
    """Height by width by red, green and blue. A depth-only model needs none."""
    depth: NDArray[np.uint16] | NDArray[np.floating[Any]]
    """Height by width: 16-bit steps of `depth_unit`, or floats in metres; 0 or NaN where unknown."""
    intrinsics: Intrinsics | None = None
    """A pushed frame without them takes the daemon's calibration."""
    depth_unit: float | None = None
    """In metres. Without it, millimetres, or for a pushed frame the daemon's own setting."""
    time_ns: int | None = None
    """When it was captured; otherwise, when it arrives."""
    base_from_camera: Pose | None = None
    name: str = ""

    def message(self) -> proto.RgbdFrame:
        if self.depth_unit is not None and self.depth.dtype.kind == "f":
            raise ValueError("depth_unit is for uint16 depth; floats must be in metres")
        message = proto.RgbdFrame(depth=_depth(self.depth), depth_unit=self.depth_unit, name=self.name)
        if self.color is not None:
            if self.color.dtype != np.uint8 or self.color.shape[2:] != (3,):
                raise ValueError(
                    f"colour must be uint8, height by width by 3, not {self.color.dtype} {self.color.shape}"
                )
            message.color.CopyFrom(_picture(proto.ENCODING_RGB8, self.color))
        if self.intrinsics is not None:
            fx, fy, cx, cy, distortion = self.intrinsics
            message.intrinsics.CopyFrom(
                proto.Intrinsics(fx=fx, fy=fy, cx=cx, cy=cy, distortion=np.ravel(distortion).tolist())
            )
        if self.time_ns is not None:
            message.capture_time.FromNanoseconds(self.time_ns)
        if self.base_from_camera is not None:
            position, turn = message.base_from_camera.position, message.base_from_camera.orientation
            (position.x, position.y, position.z), (turn.x, turn.y, turn.z, turn.w) = self.base_from_camera
        return message


def _picture(encoding: proto.Encoding, pixels: NDArray[Any]) -> proto.Picture:
    return proto.Picture(encoding=encoding, height=pixels.shape[0], width=pixels.shape[1], data=pixels.tobytes())


def _depth(depth: NDArray[Any]) -> proto.Picture:
    if depth.ndim == 2 and depth.dtype.type is np.uint16:
        return _picture(proto.ENCODING_DEPTH16, depth.astype("<u2", copy=False))
    if depth.ndim == 2 and depth.dtype.kind == "f":
        return _picture(proto.ENCODING_DEPTH32F, depth.astype("<f4", copy=False))
    raise ValueError(f"depth must be uint16 or float, height by width, not {depth.dtype} {depth.shape}")
