"""From sensor_msgs to a frame, and from a result to the fields of vision_msgs.

Messages come in as objects and go out as nested dictionaries, so nothing here imports ROS.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..pictures import Intrinsics, RgbdFrame
from ..results import Detection, Frame

Fields = dict[str, Any]

# The values in a pixel, and which of them are red, green and blue.
_COLORS = {
    "rgb8": (3, [0, 1, 2]),
    "bgr8": (3, [2, 1, 0]),
    "rgba8": (4, [0, 1, 2]),
    "bgra8": (4, [2, 1, 0]),
    "mono8": (1, [0, 0, 0]),
}
_DEPTHS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}


def _pixels(image: Any, kind: str, channels: int) -> NDArray[Any]:
    dtype = np.dtype((">" if image.is_bigendian else "<") + kind)
    strides = (image.step, channels * dtype.itemsize, dtype.itemsize)
    return np.ndarray((image.height, image.width, channels), dtype, bytes(image.data), strides=strides)


def _intrinsics(info: Any, rectified: bool) -> Intrinsics:
    if rectified and info.p[0]:
        return Intrinsics(float(info.p[0]), float(info.p[5]), float(info.p[2]), float(info.p[6]))
    if any(info.d) and info.distortion_model not in ("plumb_bob", "rational_polynomial"):
        raise ValueError(f"the distortion model {info.distortion_model!r} is not supported: use a rectified topic")
    fx, fy, cx, cy = (float(info.k[index]) for index in (0, 4, 2, 5))
    return Intrinsics(fx, fy, cx, cy, tuple(map(float, info.d)))


def is_rectified(topic: str) -> bool:
    """As in `image_rect_color`, but not `image_corrected`."""
    return any(word.startswith("rect") for word in topic.replace("/", "_").split("_"))


def rgbd_frame(color: Any, depth: Any, info: Any, rectified: bool = False) -> RgbdFrame:
    """Takes two Images, depth being registered to colour, and the colour camera's CameraInfo."""
    if color.encoding not in _COLORS or depth.encoding not in _DEPTHS:
        raise ValueError(
            f"colour is {color.encoding} and depth {depth.encoding}; expected {[*_COLORS]} and {[*_DEPTHS]}"
        )
    if (info.width, info.height) != (color.width, color.height):
        raise ValueError(
            f"the CameraInfo is for {info.width}x{info.height}, but colour is {color.width}x{color.height}"
        )
    channels, order = _COLORS[color.encoding]
    return RgbdFrame(
        color=_pixels(color, "u1", channels)[..., order],
        depth=_pixels(depth, _DEPTHS[depth.encoding], 1)[..., 0],
        intrinsics=_intrinsics(info, rectified),
        time_ns=color.header.stamp.sec * 10**9 + color.header.stamp.nanosec,
        name=color.header.frame_id,
    )


def _named(names: str, values: NDArray[np.float64]) -> Fields:
    return dict(zip(names, values.tolist(), strict=True))


def _pose(found: Detection) -> Fields:
    return {"position": _named("xyz", found.position), "orientation": _named("xyzw", found.orientation)}


def _results(found: Detection) -> list[Fields]:
    """The first is the label. For an unknown object that is an empty one, with the score that the others leave."""
    unknown = [] if found.label else [("", max(0.0, 1 - sum(score for _, score in found.hypotheses)))]
    return [
        {"hypothesis": {"class_id": label, "score": score}, "pose": {"pose": _pose(found), "covariance": [0.0] * 36}}
        for label, score in [*unknown, *found.hypotheses]
    ]


def _array(frame: Frame, frame_id: str, box: Callable[[Detection], Fields]) -> Fields:
    seconds, nanoseconds = divmod(frame.time_ns, 10**9)
    header = {"stamp": {"sec": seconds, "nanosec": nanoseconds}, "frame_id": frame_id}
    detections = [
        {"header": header, "results": _results(found), "bbox": box(found), "id": str(found.track_id)}
        for found in frame.detections
    ]
    return {"header": header, "detections": detections}


def detections_3d(frame: Frame, frame_id: str) -> Fields:
    """A vision_msgs/Detection3DArray."""
    return _array(frame, frame_id, lambda found: {"center": _pose(found), "size": _named("xyz", found.size)})


def detections_2d(frame: Frame, frame_id: str) -> Fields:
    """A vision_msgs/Detection2DArray. A pixel's centre has whole coordinates."""

    def box(found: Detection) -> Fields:
        x, y, width, height = map(float, found.region)
        position = {"x": x + (width - 1) / 2, "y": y + (height - 1) / 2}
        return {"center": {"position": position, "theta": 0.0}, "size_x": width, "size_y": height}

    return _array(frame, frame_id, box)
