"""`Thread.start` waits for ever if the new thread finds no memory for its first Python frame."""

import mmap
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_ROOM = 2**24  # twice the usual size of a stack


def check_room_for_thread() -> None:
    """The pages are never touched, so this takes microseconds."""
    try:
        mmap.mmap(-1, _ROOM).close()
    except OSError as error:
        raise MemoryError("There is no memory for another thread. Lower n_jobs.") from error


class CheckedExecutor(ThreadPoolExecutor):
    def submit(self, /, *arguments: Any, **keywords: Any) -> Future[Any]:
        check_room_for_thread()
        return super().submit(*arguments, **keywords)
