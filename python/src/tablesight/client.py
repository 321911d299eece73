"""The blocking client."""

import time
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import grpc

from ._calls import DEFAULT_ADDRESS, RETRY_SECONDS, Calls, Outage, selection, timestamp
from .errors import Unavailable, translated
from .pictures import RgbdFrame
from .results import Frame
from .v1 import recognizer_pb2 as proto


class Client:
    """A daemon at HOST:PORT. The connection is made when it is needed, and again when it is lost.

    The token is by default $TABLESIGHT_TOKEN. With `tls_ca`, a PEM file, the connection is over TLS.
    A call that takes `timeout` seconds longer than it should fails; streams never time out.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        token: str | None = None,
        tls_ca: str | Path | None = None,
        timeout: float = 30,
    ) -> None:
        self._calls = Calls(grpc, address, token, tls_ca, timeout)

    def close(self) -> None:
        self._calls.channel.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, name: str, seconds: float = 0, /, **fields: Any) -> Any:
        with translated():
            return self._calls.unary(name, seconds, **fields)

    def watch(
        self,
        *,
        labels: Iterable[str] = (),
        min_score: float = 0,
        masks: bool = False,
        points: bool = False,
        max_rate: float = 0,
        reconnect: bool = True,
    ) -> Generator[Frame, None, None]:
        """Every frame, for ever. While the daemon or its camera is gone it waits, unless `reconnect` is off.

        A loop that is slower than the camera should give its own rate as `max_rate`, or call `latest`.
        """
        wanted, outage = selection(labels, min_score, masks, points), Outage()
        while True:
            stream = self._calls.watch(wanted, max_rate)
            try:
                with translated():
                    for message in stream:
                        yield Frame.of(message, outage.end())
            except Unavailable as cause:
                if not reconnect:
                    raise
                outage.note(cause)
            finally:
                stream.cancel()
            time.sleep(RETRY_SECONDS)

    def latest(
        self,
        *,
        after_ns: int | None = None,
        labels: Iterable[str] = (),
        min_score: float = 0,
        masks: bool = False,
        points: bool = False,
    ) -> Frame:
        """The latest frame. With `after_ns=time.time_ns()`, the first one captured from now on."""
        wanted = selection(labels, min_score, masks, points)
        return Frame.of(self._call("GetDetections", selection=wanted, captured_after=timestamp(after_ns)))

    def recognize(
        self,
        frame: RgbdFrame,
        *,
        labels: Iterable[str] = (),
        min_score: float = 0,
        masks: bool = False,
        points: bool = False,
    ) -> Frame:
        """Looks at the caller's own pictures."""
        return Frame.of(
            self._call("Recognize", frame=frame.message(), selection=selection(labels, min_score, masks, points))
        )

    def push(self, frames: Iterable[RgbdFrame]) -> int:
        """Feeds a daemon that has `--source push`, until `frames` ends. Returns how many it received."""
        failures: list[Exception] = []

        def requests() -> Iterator[proto.PushFramesRequest]:
            # gRPC reads this on a thread of its own, and would replace an exception with a vague one.
            try:
                yield from (proto.PushFramesRequest(frame=frame.message()) for frame in frames)
            except Exception as failure:
                failures.append(failure)

        with translated():
            reply: proto.PushFramesResponse = self._calls.push(requests())
        if failures:
            raise failures[0]
        return reply.frames

    def teach(self, label: str, track_id: int, *, seconds: float = 0) -> int:
        """Learns the present view of a track or, for `seconds`, its distinct views. Returns how many."""
        return int(self._call("Teach", seconds, label=label, track_id=track_id, seconds=seconds).views)

    def forget(self, label: str) -> None:
        self._call("Forget", label=label)

    def objects(self, *, thumbnails: bool = False) -> list[proto.KnownObject]:
        return list(self._call("ListObjects", thumbnails=thumbnails).objects)

    def status(self) -> proto.GetStatusResponse:
        reply: proto.GetStatusResponse = self._call("GetStatus")
        return reply
