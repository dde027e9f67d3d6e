"""Reads a source in a thread, so that a live one is not kept waiting by a model or a broker."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import nullcontext

from stream_worker.audio import RATE, Audio
from stream_worker.sources.media import MediaReader
from stream_worker.sources.recording import Recorder

LIVE_CHUNKS = 3600  # about an hour, or 115 MB; after that the source has to wait
FILE_CHUNKS = 60
IDLE_S = 0.2
STOP_S = 2.0


class Feed:
    def __init__(self, reader: MediaReader, *, realtime: bool = False, recorder: Recorder | None = None) -> None:
        self.reader = reader
        self._realtime, self._recorder = realtime, recorder
        self._queue: queue.Queue[Audio | BaseException | None] = queue.Queue(
            LIVE_CHUNKS if reader.live else FILE_CHUNKS
        )

    @property
    def reason(self) -> str:
        return "it was stopped by the user" if self.reader.stopping.is_set() else self.reader.reason

    def stop(self) -> None:
        """End the record after the audio that has been read."""
        self.reader.stopping.set()

    def chunks(self, start_s: float = 0.0, *, resume: bool = False) -> Iterator[Audio | None]:
        """Starts reading at once. Gives None when nothing has come for a moment."""
        if self._recorder and not resume:
            self._recorder.check_free()
        threading.Thread(target=self._read, args=[start_s], daemon=True).start()
        return self._take()

    def _take(self) -> Iterator[Audio | None]:
        while True:
            stopping = self.reader.stopping.is_set()
            try:
                item = self._queue.get(timeout=STOP_S if stopping else IDLE_S)
            except queue.Empty:
                if stopping:  # and the reader is blocked on a quiet source
                    return
                yield None
                continue
            if isinstance(item, BaseException):
                raise item
            if item is None:
                return
            yield item

    def _read(self, start_s: float) -> None:
        began = time.monotonic() - start_s
        try:
            with self._recorder or nullcontext():
                for audio in self.reader.read(start_s, self._recorder):
                    if self._realtime:
                        self.reader.stopping.wait(began + audio.end / RATE - time.monotonic())
                    self._queue.put(audio)
            self._queue.put(None)
        except BaseException as error:
            self._queue.put(error)
