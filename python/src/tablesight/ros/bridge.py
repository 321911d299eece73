"""Carries frames to a daemon and its results back, on threads that outlive any outage."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from .._calls import RETRY_SECONDS
from ..client import Client
from ..pictures import RgbdFrame
from ..results import Frame

# A push ends after this long without a frame, well before the daemon would end it.
_IDLE_SECONDS = 2
# The same complaint is not repeated within this time.
_QUIET_SECONDS = 10

_Item = TypeVar("_Item")


class _Newest(Generic[_Item]):
    """Holds one item. A newer one replaces it, so that delay never builds up."""

    def __init__(self) -> None:
        self._item: _Item | None = None
        self._arrival = threading.Condition()

    def put(self, item: _Item) -> None:
        with self._arrival:
            self._item = item
            self._arrival.notify_all()

    def wait(self) -> bool:
        with self._arrival:
            return self._arrival.wait_for(lambda: self._item is not None, _IDLE_SECONDS)

    def __iter__(self) -> Iterator[_Item]:
        """Takes items until none comes for a while."""
        while self.wait():
            with self._arrival:
                item, self._item = self._item, None
            if item is not None:
                yield item


class Bridge:
    def __init__(self, client: Client, publish: Callable[[Frame], None], warn: Callable[[str], object]) -> None:
        self._client, self._publish, self._warn = client, publish, warn
        self._frames, self._results = _Newest[RgbdFrame](), _Newest[Frame]()
        self._stopped, self._lock = threading.Event(), threading.Lock()
        self._complaints: dict[str, float] = {}
        for step in (self._push, self._watch, self._deliver):
            threading.Thread(target=self._repeat, args=(step,), daemon=True).start()

    def offer(self, frame: RgbdFrame) -> None:
        self._frames.put(frame)

    def stop(self) -> None:
        self._stopped.set()
        self._client.close()

    def complain(self, text: str) -> None:
        with self._lock:
            now = time.monotonic()
            self._complaints = {old: when for old, when in self._complaints.items() if now - when < _QUIET_SECONDS}
            if text not in self._complaints and not self._stopped.is_set():
                self._complaints[text] = now
                self._warn(text)

    def _repeat(self, step: Callable[[], None]) -> None:
        while not self._stopped.wait(RETRY_SECONDS):
            try:
                step()
            # Whatever went wrong, a thread that ended would leave a node that looks alive and does nothing.
            except Exception as failure:
                self.complain(str(failure) or repr(failure))

    def _push(self) -> None:
        if self._frames.wait():
            self._client.push(self._frames)
        else:
            self.complain("no frames: color, depth and camera_info must all arrive, stamped within 20 ms of each other")

    def _watch(self) -> None:
        for result in self._client.watch(reconnect=False):
            self._results.put(result)

    def _deliver(self) -> None:
        for result in self._results:
            self._publish(result)
