"""The utterance loop that every command shares."""

import logging
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any, Protocol

import click

from gsplit_enhance.cli.command import EXIT_FAILED, fail_on_exit
from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.streams import BrokenTable, file_identity, refusing_to_read
from gsplit_enhance.kaldi.tables import TableReader, TableWriter

logger = logging.getLogger(__name__)

# A key, and either one value for each input table or what went wrong.
Job = tuple[str, Any]


class Source(Protocol):
    """What the loop needs of its input. `TableReader` is one; so is any class with these members."""

    name: str
    permissive: bool

    def entries(self) -> Generator[tuple[str, Any]]:
        """Yield (key, value), with an `InputError` as the value of a bad entry."""


def process_utterances(
    source: Source,
    process: Callable[..., Any],
    outputs: Sequence[str | None] = (),
    *,
    in_step: Sequence[Source | None] = (),
    prepare: Callable[[Iterable[Job]], Generator[Job]] | None = None,
    num_threads: int = 1,
    collect: Callable[[str, Any], None] | None = None,
    before_commit: Callable[[], None] | None = None,
) -> int:
    """Call `process(key, value, *values_in_step)` on each utterance; return how many succeeded.

    `process` returns a tuple with one value for each wspecifier in `outputs`, or the bare value if
    there is one output. An output of None is dropped; a table in step of None gives the value None.
    Tables in step must hold the keys of `source` in the same order.

    With `num_threads` above 1, `process` runs in forked workers, so only its result comes back.
    Three hooks always run in the caller. `prepare` may delay or extend the jobs on their way to `process`.
    `collect(key, result)` sees each result in input order.
    `before_commit` runs after the last utterance, when an error can still stop the outputs appearing.

    An `InputError` from `process` skips that utterance with a warning, and the command later exits
    with status 1 unless `source` has the flag `p`. If nothing succeeds the command ends here.
    """
    done = failed = 0
    with TableWriter(*outputs) as writer, ExitStack() as cleanup:
        cleanup.enter_context(refusing_to_read(writer.output_names))
        jobs = cleanup.enter_context(closing(_read_in_step(source, in_step)))
        if prepare:
            jobs = cleanup.enter_context(closing(prepare(jobs)))
        results = cleanup.enter_context(closing(_run_in_order(process, jobs, num_threads)))
        for key, result in _with_progress_bar(results):
            if isinstance(result, InputError):
                logger.warning("%s: key %s: %s", source.name, key, result)
                failed += 1
                continue
            if outputs:
                writer.write(key, *(result if isinstance(result, tuple) else (result,)))
            if collect:
                collect(key, result)
            done += 1
        if before_commit:
            before_commit()
        if not done:
            logger.error("Done 0 utterances, failed for %d: no usable input in %s", failed, source.name)
            raise click.exceptions.Exit(EXIT_FAILED)
    logger.info("Done %d utterances, failed for %d.", done, failed)
    if failed and not source.permissive:
        fail_on_exit()
    return done


def _read_in_step(source: Source, tables: Sequence[Source | None]) -> Generator[Job]:
    """Yield each key with its values from `source` and `tables`, or with the first error among them."""
    identities = {table.name: file_identity(table.name) for table in tables if table}
    for table in (source, *tables):
        if isinstance(table, TableReader):
            table.connect()
    with ExitStack() as cleanup:
        others = [
            (column, table.name, cleanup.enter_context(closing(table.entries())))
            for column, table in enumerate(tables, 1)
            if table
        ]
        absent = [None] * len(tables)
        for key, value in cleanup.enter_context(closing(source.entries())):
            values, error = [value, *absent], value if isinstance(value, InputError) else None
            for column, name, entries in others:
                values[column] = value = _next_in_step(key, source, name, entries)
                error = error or (value if isinstance(value, InputError) else None)
            yield key, error or values
        for _, name, entries in others:
            if (extra := next(entries, None)) and not source.permissive:
                raise InputError(f"the keys differ: {name} has {extra[0]} after the end of {source.name}")
            if identities[name] != file_identity(name):
                raise InputError(f"{name} was rewritten while being read; let its writer finish first")


def _next_in_step(key: str, source: Source, name: str, entries: Iterator[tuple[str, Any]]) -> Any:
    other_key, value = next(entries, (None, None))
    if other_key is None:
        raise InputError(f"the keys differ: {name} ends before key {key} of {source.name}")
    if other_key != key:
        raise InputError(
            f"the keys or their order differ: {source.name} has {key} where {name} has {other_key}"
        )
    return InputError(f"{name}: {value}") if isinstance(value, InputError) else value


def _run_in_order(
    process: Callable[..., Any], jobs: Iterable[Job], num_threads: int
) -> Generator[tuple[str, Any]]:
    def attempt(job: Job) -> tuple[str, Any]:
        key, values = job
        try:
            return key, values if isinstance(values, InputError) else process(key, *values)
        except BrokenTable:
            raise
        except InputError as error:
            return key, error

    if num_threads <= 1:
        yield from map(attempt, jobs)
        return
    from gsplit_enhance.cli.workers import map_in_workers  # slow to import

    yield from map_in_workers(attempt, jobs, _size_in_bytes, num_threads)


def _size_in_bytes(job: Job) -> int:
    _, values = job
    return 0 if isinstance(values, InputError) else sum(getattr(value, "nbytes", 0) for value in values)


def _with_progress_bar(results: Iterable[tuple[str, Any]]) -> Iterable[tuple[str, Any]]:
    if not sys.stderr.isatty():
        return results
    from tqdm import tqdm  # slow to import, and batch jobs never need it

    return tqdm(results, unit=" utterances", leave=False)
