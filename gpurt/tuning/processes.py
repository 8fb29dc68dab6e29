"""The child processes of a search, each replaced when it is lost."""

import atexit
import functools
import itertools
import math
import os
import queue
import shutil
import threading
import time
import traceback
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from gpurt.device import DeviceInfo
from gpurt.errors import BuildError, DeviceError, Error, RuntimeUnavailable
from gpurt.guards import Overrun
from gpurt.isolation import Child, Lost
from gpurt.tuning import bench
from gpurt.tuning.rejection import Rejected, Stopped, Unbuilt

T = TypeVar("T")

PATIENCE = 180
"""Seconds for a step that runs no kernel: starting, building, or making a case's arrays."""

URGENT, ORDINARY = 0, 1

_NICENESS = 10


class Deputy:
    """One child at a time, for one thread at a time."""

    def __init__(self, folder: Path, environment: Mapping[str, str] | None = None) -> None:
        self._folder = folder
        self._environment = environment
        self._child: Child | None = None
        self.stopped = False

    def call(self, timeout: float, function: Callable[..., T], *arguments: object) -> T:
        """Raises what the function raised, or `Rejected` if the child is lost."""
        if self._child is None and not self.stopped:
            self._child = Child(self._environment)
        if self._child is None or self.stopped:
            raise Stopped
        try:
            reply: T | BaseException = self._child.call(timeout, _caught, self._folder, function, *arguments)
        except Lost as lost:
            self._child = None
            raise Stopped if self.stopped else Rejected(lost.status, str(lost)) from None
        if isinstance(reply, Rejected) and reply.taints:
            self._child.close(grace=0)
            self._child = None
        if isinstance(reply, BaseException):
            raise reply
        return reply

    def stop(self) -> None:
        """For any thread."""
        self.stopped = True
        if child := self._child:
            child.kill()

    def close(self) -> None:
        if self._child is not None:
            self._child.close(grace=0)
            self._child = None


class Timer(Deputy):
    """The bench of one device. A thread holds `lock` for as long as it relies on what it has set up."""

    device: DeviceInfo
    """Known once it is open."""

    def __init__(self, spec: str, folder: Path) -> None:
        super().__init__(folder)
        self.lock = threading.RLock()
        self._spec = spec

    def open(self) -> None:
        try:
            self.device = self.ask(PATIENCE, bench.Bench.device)
        except Rejected as rejected:
            raise RuntimeUnavailable(f"'{self._spec}' failed to start: {rejected.detail}") from None
        self._spec = self.device.spec

    def ask(self, timeout: float, method: Callable[..., T], *arguments: object) -> T:
        with self.lock:
            answer: T = self.call(timeout, bench.on_bench, self._spec, method, *arguments)
        return answer


class Workers:
    """Build programs and make arrays, in parallel and each only once."""

    def __init__(self, count: int, cores: int, folder: Path) -> None:
        self.count = count
        threads = str(max(cores // 4, 1))
        environment = {"OMP_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
        self._deputies = [Deputy(folder, environment) for _ in range(count)]
        self._jobs: queue.PriorityQueue[tuple[int, int, Any]] = queue.PriorityQueue()
        self._futures: dict[Hashable, Future[None]] = {}
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._threads = [
            threading.Thread(target=self._serve, args=(each,), daemon=True) for each in self._deputies
        ]
        for thread in self._threads:
            thread.start()

    def submit(
        self,
        key: Hashable,
        rank: int,
        function: Callable[..., None],
        *arguments: object,
        until: float = math.inf,
    ) -> Future[None]:
        """Lower ranks go first. A job with the key of an earlier one gets its future, and may hasten it.

        One that has not started by the time `until` is dropped, and its future left waiting.
        """
        with self._lock:
            future = self._futures.setdefault(key, Future())
            self._jobs.put((rank, next(self._numbers), (future, until, function, arguments)))
        return future

    def stop(self) -> None:
        """Fails every job, present and to come, with `Stopped`."""
        for deputy in self._deputies:
            deputy.stop()
        with self._lock:
            for future in self._futures.values():
                if not (future.running() or future.done()):
                    future.set_exception(Stopped())

    def close(self) -> None:
        """After `stop`, and once nothing more is submitted."""
        for _ in self._threads:
            self._jobs.put((-1, next(self._numbers), None))
        for thread in self._threads:
            thread.join()

    def _serve(self, deputy: Deputy) -> None:
        while job := self._jobs.get()[2]:
            future, until, function, arguments = job
            with self._lock:
                if future.running() or future.done() or (time.monotonic() > until and not deputy.stopped):
                    continue
                future.set_running_or_notify_cancel()
            try:
                future.set_result(deputy.call(PATIENCE, _politely, function, *arguments))
            except Exception as error:
                future.set_exception(error)
        deputy.close()


def _politely(function: Callable[..., None], *arguments: object) -> None:
    """The bench must never wait for a core."""
    _lower_priority()
    function(*arguments)


@functools.cache
def _lower_priority() -> None:
    os.nice(_NICENESS)


@functools.cache
def _clear_up_as_orphan(folder: Path) -> None:
    """A search kills its children, so one that ends by itself has lost its parent."""
    parent = os.getppid()

    @atexit.register
    def clear_up() -> None:
        if os.getppid() != parent:
            shutil.rmtree(folder, ignore_errors=True)


def _caught(folder: Path, function: Callable[..., T], *arguments: object) -> T | BaseException:
    _clear_up_as_orphan(folder)
    try:
        return function(*arguments)
    except (Rejected, Unbuilt) as outcome:
        return outcome
    except Overrun as overrun:
        return Rejected("overrun", str(overrun))
    except DeviceError as error:  # After one, a CUDA context fails every call.
        return Rejected("crash", str(error))
    except BuildError as error:
        return Rejected("build", str(error))
    except Error as error:
        return error
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return Rejected("launch", f"{frame.filename}:{frame.lineno}: {type(error).__name__}: {error}")
