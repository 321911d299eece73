"""The client for asyncio."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable
from pathlib import Path
from typing import Any

import grpc.aio

from ._calls import DEFAULT_ADDRESS, RETRY_SECONDS, Calls, Outage, selection, timestamp
from .errors import Unavailable, translated
from .pictures import RgbdFrame
from .results import Frame
from .v1 import recognizer_pb2 as proto


class AsyncClient:
    """`Client`, whose methods say what each call does, for asyncio. Make it within the running loop."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        token: str | None = None,
        tls_ca: str | Path | None = None,
        timeout: float = 30,
    ) -> None:
        self._calls = Calls(grpc.aio, address, token, tls_ca, timeout)

    async def close(self) -> None:
        await self._calls.channel.close()

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _call(self, name: str, seconds: float = 0, /, **fields: Any) -> Any:
        with translated():
            return await self._calls.unary(name, seconds, **fields)

    async def watch(
        self,
        *,
        labels: Iterable[str] = (),
        min_score: float = 0,
        masks: bool = False,
        points: bool = False,
        max_rate: float = 0,
        reconnect: bool = True,
    ) -> AsyncGenerator[Frame, None]:
        wanted, outage = selection(labels, min_score, masks, points), Outage()
        while True:
            stream = self._calls.watch(wanted, max_rate)
            try:
                with translated():
                    async for message in stream:
                        yield Frame.of(message, outage.end())
            except Unavailable as cause:
                if not reconnect:
                    raise
                outage.note(cause)
            finally:
                stream.cancel()
            await asyncio.sleep(RETRY_SECONDS)

    async def latest(
        self,
        *,
        after_ns: int | None = None,
        labels: Iterable[str] = (),
        min_score: float = 0,
        masks: bool = False,
        points: bool = False,
    ) -> Frame:
        wanted = selection(labels, min_score, masks, points)
        return Frame.of(await self._call("GetDetections", selection=wanted, captured_after=timestamp(after_ns)))

    async def recognize(
        self,
        frame: RgbdFrame,
        *,
        labels: Iterable[str] = (),
        min_score: float = 0,
        masks: bool = False,
        points: bool = False,
    ) -> Frame:
        wanted = selection(labels, min_score, masks, points)
        return Frame.of(await self._call("Recognize", frame=frame.message(), selection=wanted))

    async def push(self, frames: AsyncIterable[RgbdFrame]) -> int:
        failures: list[Exception] = []

        async def requests() -> AsyncIterator[proto.PushFramesRequest]:
            # gRPC would replace an exception with a cancellation.
            try:
                async for frame in frames:
                    yield proto.PushFramesRequest(frame=frame.message())
            except Exception as failure:
                failures.append(failure)

        with translated():
            reply: proto.PushFramesResponse = await self._calls.push(requests())
        if failures:
            raise failures[0]
        return reply.frames

    async def teach(self, label: str, track_id: int, *, seconds: float = 0) -> int:
        return int((await self._call("Teach", seconds, label=label, track_id=track_id, seconds=seconds)).views)

    async def forget(self, label: str) -> None:
        await self._call("Forget", label=label)

    async def objects(self, *, thumbnails: bool = False) -> list[proto.KnownObject]:
        return list((await self._call("ListObjects", thumbnails=thumbnails)).objects)

    async def status(self) -> proto.GetStatusResponse:
        reply: proto.GetStatusResponse = await self._call("GetStatus")
        return reply
