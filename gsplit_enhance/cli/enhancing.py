"""What the commands that enhance audio share: the models, and the threads that run ahead of the loop."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gsplit_enhance.cli.loop import Job
from gsplit_enhance.cli.model_files import read_cepstral_model, read_spectral_model
from gsplit_enhance.enhance.wrong_front_end import check_same_front_end
from gsplit_enhance.errors import InputError, concerning
from gsplit_enhance.frontend.options import FrontEnd, MfccOptions
from gsplit_enhance.kaldi.audio import Recording
from gsplit_enhance.spectral.enhancer import AudioEnhancer, check_strength
from gsplit_enhance.spectral.signal import Threads

if TYPE_CHECKING:
    from gsplit_enhance.enhance.enhancer import Enhancer


def read_enhancer(name: str, strength: float) -> AudioEnhancer:
    check_strength(strength)
    model = read_spectral_model(name)
    with concerning(name):
        return AudioEnhancer(model)


def read_prior(name: str, front_end: FrontEnd, strength: float) -> Enhancer:
    from gsplit_enhance.enhance.enhancer import Enhancer

    if not isinstance(front_end, MfccOptions) or strength != 1:
        raise InputError("--prior is for compute-mfcc at full --strength")
    model = read_cepstral_model(name)
    with concerning(f"--prior={name}"):
        check_same_front_end(front_end, model.front_end)
        prior = Enhancer(replace(model, front_end=front_end))
        prior.check_can_combine()
    return prior


@contextmanager
def enhancing_threads(count: int) -> Iterator[Threads | None]:
    """ONNX Runtime and the transforms release the interpreter's lock, so threads suffice."""
    pool = ThreadPoolExecutor(count)
    try:
        yield Threads(pool, count) if count > 1 else None
    finally:
        pool.shutdown(cancel_futures=True)


def begun_ahead(
    jobs: Iterable[Job], begin: Callable[[str, Recording], Any], threads: Threads | None
) -> Generator[Job]:
    """Add the result of `begin` to each job, early enough to keep all threads busy."""
    waiting: deque[Job] = deque()
    for key, values in jobs:
        try:
            waiting.append(
                (key, values if isinstance(values, InputError) else [*values, begin(key, *values)])
            )
        except InputError as error:
            waiting.append((key, error))
        if len(waiting) > (2 * threads.size if threads else 0):
            yield waiting.popleft()
    yield from waiting
