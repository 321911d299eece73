"""What both clients share: the channel's settings, and each call's request and reply."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import grpc

from .errors import Unavailable
from .v1 import recognizer_pb2 as proto

DEFAULT_ADDRESS = "127.0.0.1:50051"
RETRY_SECONDS = 0.2
_SERVICE = proto.DESCRIPTOR.services_by_name["Recognizer"]
_OPTIONS = [
    ("grpc.max_receive_message_length", 64 << 20),
    # gRPC's own waits between attempts to connect grow to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # Notices a cut cable.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    # A camera's pictures do not belong on the web proxy that the environment may name.
    ("grpc.enable_http_proxy", 0),
]

log = logging.getLogger("tablesight")


class Calls:
    """A channel of `grpc` or of `grpc.aio`, which have the same shape."""

    def __init__(
        self, api: ModuleType, address: str, token: str | None, tls_ca: str | Path | None, timeout: float
    ) -> None:
        if tls_ca is None:
            self.channel = api.insecure_channel(address, _OPTIONS)
        else:
            self.channel = api.secure_channel(
                address, grpc.ssl_channel_credentials(Path(tls_ca).read_bytes()), _OPTIONS
            )
        token = os.environ.get("TABLESIGHT_TOKEN") if token is None else token
        self.metadata = [("authorization", f"Bearer {token.strip()}")] if token else []
        self.timeout = timeout

    def _start(self, kind: Any, name: str, request: Any, **options: Any) -> Any:
        reply = getattr(proto, _SERVICE.methods_by_name[name].output_type.name)
        call = kind(f"/{_SERVICE.full_name}/{name}", lambda message: message.SerializeToString(), reply.FromString)
        return call(request, metadata=self.metadata, **options)

    def unary(self, name: str, seconds: float = 0, /, **fields: Any) -> Any:
        """`seconds` is how long the call is meant to take."""
        request = getattr(proto, f"{name}Request")(**fields)
        return self._start(self.channel.unary_unary, name, request, timeout=self.timeout + seconds)

    def watch(self, selection: proto.Selection, max_rate: float) -> Any:
        request = proto.WatchDetectionsRequest(selection=selection, max_rate=max_rate)
        return self._start(self.channel.unary_stream, "WatchDetections", request)

    def push(self, requests: Any) -> Any:
        return self._start(self.channel.stream_unary, "PushFrames", requests)


class Outage:
    """Remembers that a stream is broken, and logs that once."""

    def __init__(self) -> None:
        self._ongoing = False

    def note(self, cause: Unavailable) -> None:
        if not self._ongoing:
            log.warning("waiting for the daemon: %s", cause)
        self._ongoing = True

    def end(self) -> bool:
        """Whether there was one."""
        ongoing, self._ongoing = self._ongoing, False
        return ongoing


def selection(labels: Iterable[str], min_score: float, masks: bool, points: bool) -> proto.Selection:
    # One string is one label, not a label for each of its letters.
    return proto.Selection(
        labels=[labels] if isinstance(labels, str) else labels, min_score=min_score, masks=masks, points=points
    )


def timestamp(time_ns: int | None) -> dict[str, int] | None:
    return None if time_ns is None else dict(zip(("seconds", "nanos"), divmod(time_ns, 10**9), strict=True))
