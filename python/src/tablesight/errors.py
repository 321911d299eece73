"""What a failed call raises."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc


class Error(Exception):
    """A call failed. `code` is its gRPC status."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return f"{self.message} ({self.code.name})"


class Unavailable(Error):
    """The daemon or its camera is gone for now, or the stream was lost. Trying again may help."""


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as failure:
        passing = failure.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DATA_LOSS)
        raise (Unavailable if passing else Error)(failure.code(), failure.details() or "") from None
