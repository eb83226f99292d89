"""Spread utterances over forked processes.

Threads would queue for the interpreter's lock, which NumPy's share of a small model's work holds.
`ProcessPoolExecutor` waits for ever on a worker that is killed while replying; here each has its own pipe.
"""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, cast

from gsplit_enhance.kaldi.processes import signal_tree

_BATCH_BYTES = 1 << 18
"""About 5,000 frames: enough to hide the cost of handing work over, and little to wait for at the end."""
_BATCHES_PER_WORKER = 4
"""Finished batches wait in memory for a slow earlier one, up to this many."""


def map_in_workers(
    function: Callable[[Any], Any], items: Iterable[Any], size_of: Callable[[Any], int], count: int
) -> Generator[Any]:
    """Like `map`, in `count` processes. Items and results are pickled; `function` is inherited."""
    busy: dict[Connection, list[Any]] = {}
    in_order: deque[list[Any]] = deque()  # each batch's results, empty until they arrive

    def receive() -> Iterator[Any]:
        ready = wait(list(busy))
        for pipe in [pipe for pipe in busy if pipe in ready]:
            with _noticing_death():
                reply = pipe.recv()
            if isinstance(reply, Exception):
                raise reply
            busy.pop(pipe).extend(reply)
        while in_order and in_order[0]:
            yield from in_order.popleft()

    with _workers(function, count) as pipes:
        for batch in _batches(items, size_of):
            while len(busy) == count or len(in_order) > _BATCHES_PER_WORKER * count:
                yield from receive()
            pipe = next(pipe for pipe in pipes if pipe not in busy)
            with _noticing_death():
                pipe.send(batch)
            busy[pipe] = []
            in_order.append(busy[pipe])
        while busy:
            yield from receive()


def _batches(items: Iterable[Any], size_of: Callable[[Any], int]) -> Iterator[list[Any]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@contextmanager
def _workers(function: Callable[[Any], Any], count: int) -> Iterator[list[Connection]]:
    forking, pipes = multiprocessing.get_context("fork"), []
    with ExitStack() as cleanup:
        for _ in range(count):
            ours, theirs = forking.Pipe()
            pipes.append(cleanup.enter_context(ours))
            worker = forking.Process(target=_serve, args=(function, theirs, pipes))
            with theirs:
                worker.start()
            cleanup.callback(worker.join)
            cleanup.callback(signal_tree, cast(int, worker.pid), signal.SIGKILL)  # it may be compiling
        yield pipes


def _serve(function: Callable[[Any], Any], pipe: Connection, parents_ends: list[Connection]) -> None:
    for end in parents_ends:
        end.close()
    with suppress(EOFError, OSError, KeyboardInterrupt):  # the parent has gone, or is about to
        while True:
            batch = pipe.recv()
            try:
                pipe.send([function(item) for item in batch])
            except Exception as error:
                pipe.send(error)


@contextmanager
def _noticing_death() -> Iterator[None]:
    try:
        yield
    except EOFError, OSError:
        raise OSError("a worker of --num-threads was killed, perhaps for lack of memory") from None
