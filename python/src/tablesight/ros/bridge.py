"""Carries frames to a daemon and its results back, on two threads that outlive any outage."""

import threading
from collections.abc import Callable, Iterator

from .._calls import RETRY_SECONDS
from ..client import Client
from ..errors import Error
from ..pictures import RgbdFrame
from ..results import Frame

# A push ends after this long without a frame, well before the daemon would end it.
_IDLE_SECONDS = 2


class Bridge:
    def __init__(self, client: Client, publish: Callable[[Frame], None], complain: Callable[[str], None]) -> None:
        self._client, self._publish, self._complain = client, publish, complain
        self._newest: RgbdFrame | None = None
        self._arrival, self._stopped = threading.Condition(), threading.Event()
        for step in (self._push, self._watch):
            threading.Thread(target=self._repeat, args=(step,), daemon=True).start()

    def offer(self, frame: RgbdFrame) -> None:
        """Replaces any frame that is still waiting, so that delay never builds up."""
        with self._arrival:
            self._newest = frame
            self._arrival.notify_all()

    def stop(self) -> None:
        self._stopped.set()
        self._client.close()

    def _repeat(self, step: Callable[[], None]) -> None:
        while not self._stopped.wait(RETRY_SECONDS):
            try:
                step()
            # gRPC raises ValueError for a call on a closed channel.
            except (Error, ValueError) as failure:
                if not self._stopped.is_set():
                    self._complain(str(failure))

    def _has_frame(self) -> bool:
        with self._arrival:
            return self._arrival.wait_for(lambda: self._newest is not None, _IDLE_SECONDS)

    def _frames(self) -> Iterator[RgbdFrame]:
        while self._has_frame():
            with self._arrival:
                frame, self._newest = self._newest, None
            if frame is not None:
                yield frame

    def _push(self) -> None:
        if self._has_frame():
            self._client.push(self._frames())

    def _watch(self) -> None:
        for frame in self._client.watch(reconnect=False):
            self._publish(frame)
