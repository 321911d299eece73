"""Client of the tablesight daemon: what is on the table, where, and which one it is.

>>> for frame in Client().watch():
...     print([(found.label, found.position) for found in frame.detections])
"""

from .aio import AsyncClient
from .client import Client
from .errors import Error, Unavailable
from .pictures import Intrinsics, Pose, RgbdFrame
from .results import Detection, Event, Frame, Hypothesis, Region

__all__ = [
    "AsyncClient",
    "Client",
    "Detection",
    "Error",
    "Event",
    "Frame",
    "Hypothesis",
    "Intrinsics",
    "Pose",
    "Region",
    "RgbdFrame",
    "Unavailable",
]
