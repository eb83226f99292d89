"""Hold a table of features back until it is known to fit the model, since a pipe cannot be taken back."""

import logging
from collections.abc import Generator, Iterable

from gsplit_enhance.cli.loop import Job
from gsplit_enhance.enhance.coordinates import Coordinates
from gsplit_enhance.enhance.table_fit import NO_SOUND, TableFit
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.options import MfccOptions

logger = logging.getLogger(__name__)

_MOST_HELD_BYTES = 32 << 20
_BYTES_PER_JOB = 1 << 10


def fitting_jobs(name: str, front_end: MfccOptions, jobs: Iterable[Job]) -> Generator[Job]:
    """A `prepare` hook. Judges the table's opening before its first job, and all of it at the end.

    A table that does not fit ends the command. In one that does, an utterance that cannot fit fails alone.
    """
    fit, remaining = TableFit(Coordinates(front_end)), iter(jobs)

    def examined(key: str, values: list | InputError) -> Job:
        try:
            if not isinstance(values, InputError) and not fit.add(values[0]):
                logger.warning("%s: key %s: %s", name, key, NO_SOUND)
        except InputError as error:
            return key, error.with_traceback(None)
        return key, values

    def check(first_key: str, last_key: str) -> None:
        try:
            fit.check()
        except InputError as error:
            raise InputError(f"{name}: key {first_key}: judged up to key {last_key}, {error}") from None

    held, size = [], 0
    for key, values in remaining:
        held.append(examined(key, values))
        size += _BYTES_PER_JOB + (0 if isinstance(values, InputError) else values[0].nbytes)
        if fit.is_settled or size > _MOST_HELD_BYTES:
            break
    if not held:
        return
    check(held[0][0], key)
    yield from held
    for key, values in remaining:
        yield examined(key, values)
    check(held[0][0], key)
