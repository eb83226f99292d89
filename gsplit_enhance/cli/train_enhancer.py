"""The train-enhancer command."""

import importlib.util
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command, threads_option
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.audio import Recording
from gsplit_enhance.kaldi.audio_table import AudioReader
from gsplit_enhance.kaldi.streams import read_exactly
from gsplit_enhance.kaldi.tables import TableReader

if TYPE_CHECKING:
    from gsplit_enhance.training.sources import Collector

MAX_STATES = 20000
_FRAMES_OF_SLACK = 5


@kaldi_command("train-enhancer")
@click.option(
    "--speech",
    metavar="RSPEC",
    multiple=True,
    help="Clean speech. It may be repeated: a table is drawn by the square root of its length.",
)
@click.option(
    "--noise", metavar="RSPEC", help="Recorded noise without speech. Made-up noises are always added."
)
@click.option("--noisy", metavar="RSPEC", help="With --init: untranscribed, noisy speech from the site.")
@click.option("--rooms", metavar="RSPEC", help="Measured room responses. Made-up rooms are always added.")
@click.option(
    "--alignments",
    metavar="RSPEC",
    help="ali-to-pdf's states for the first --speech, every 10 ms. They teach which errors matter.",
)
@click.option("--init", metavar="MODEL", help="Adapt this model, such as builtin:general.")
@click.option(
    "--adapt", type=bool, default=True, help="If false, --init's model goes on with general training."
)
@click.option(
    "--keep-start",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.0,
    help="Average the result with --init's weights, at this share, so that it forgets less.",
)
@click.option("--live", type=bool, default=False, help="Start a causal network, like builtin:live's.")
@click.option("--check-clean", type=bool, default=True, help="Refuse --speech that is evidently noisy.")
@click.option("--steps", type=click.IntRange(1), help="[default: 10000; to adapt, ten minutes' worth]")
@click.option("--batch-size", type=click.IntRange(2, 1024), default=10, help="Mixtures of 6.4 s in a step.")
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, 1, min_open=True),
    help="[default: 0.003; lower to adapt]",
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32), default=0, help="Decides the mixtures and the first weights."
)
@threads_option(default=2)
@click.argument("model_out")
def main(
    speech: tuple[str, ...],
    noise: str | None,
    noisy: str | None,
    rooms: str | None,
    alignments: str | None,
    init: str | None,
    adapt: bool,
    keep_start: float,
    live: bool,
    check_clean: bool,
    steps: int | None,
    batch_size: int,
    learning_rate: float | None,
    seed: int,
    num_threads: int,
    model_out: str,
) -> None:
    """Train a model for enhance-audio and for --enhance, on mixtures of clean speech, noise and rooms.

    With --init, any one of --speech, --noise and --noisy is enough, and it takes about ten minutes on two
    cores. A model that is no better than its start on held-out mixtures is not written.

    It uses a GPU if PyTorch finds one. MODEL_OUT.checkpoint is saved every minute, and after an interruption
    the same command goes on from there.

    \b
    Example:
      train-enhancer --init=builtin:general --speech=scp:clean.scp --noise=scp:noise.scp exp/enhancer.mdl
    """
    if not all(importlib.util.find_spec(name) for name in ("torch", "onnx")):
        raise InputError(
            "training needs PyTorch and ONNX; in the project's folder, run: pip install '.[train]'"
        )
    from gsplit_enhance.cli.model_files import open_model_output, read_spectral_model
    from gsplit_enhance.model.files import encode_model
    from gsplit_enhance.training.adaptation import NOISY_HOURS, site_material
    from gsplit_enhance.training.descent import Schedule
    from gsplit_enhance.training.network import DESIGNS
    from gsplit_enhance.training.run import Material, train
    from gsplit_enhance.training.sources import MAX_HOURS

    if model_out == "-" or model_out.startswith("|"):
        raise InputError("MODEL_OUT must be a file, since the checkpoint lies beside it")
    if live and init:
        raise InputError("--init keeps its model's design; for a live one, give --init=builtin:live alone")
    if keep_start and not init:
        raise InputError("--keep-start needs a model to start from; give --init")
    adapt = adapt and bool(init)
    if not adapt and (noisy or not speech):
        raise InputError(
            "general training needs --speech, and takes no --noisy; to adapt, give --init=builtin:general"
        )
    if not (speech or noise or noisy):
        raise InputError("there is nothing to adapt to; give --speech, --noise or --noisy")
    if alignments and not speech:
        raise InputError("--alignments are those of the first --speech, which is missing")
    start = read_spectral_model(init) if init else None
    checkpoint = Path(f"{model_out}.checkpoint")
    with open_model_output(model_out) as stream:
        clean = [collect_recordings(table, MAX_HOURS, check_clean) for table in speech]
        noises = collect_recordings(noise, MAX_HOURS) if noise else None
        responses = _read_rooms(rooms) if rooms else []
        aligned = _read_aligned(speech[0], alignments) if alignments else None
        material: Material
        if start and adapt:
            recordings = collect_recordings(noisy, NOISY_HOURS) if noisy else None
            material = site_material(start, clean, noises, recordings, responses, aligned)
        else:
            material = Material(
                [table.split() for table in clean], noises.split() if noises else ((), ()), responses, aligned
            )
        schedule = Schedule(steps or material.steps, batch_size, learning_rate or material.rate, seed)
        design = DESIGNS["live" if live else "general"]
        encode_model(stream, train(material, start or design, schedule, num_threads, checkpoint, keep_start))
    checkpoint.unlink()


def collect_recordings(rspecifier: str, hours: float, must_be_clean: bool = False) -> Collector:
    from gsplit_enhance.training.sources import Collector, check_clean_speech

    collector = Collector(hours)
    process_utterances(
        AudioReader(rspecifier), lambda key, audio: collector.add(audio.channel(0), audio.rate)
    )
    try:
        if must_be_clean:
            check_clean_speech(collector.pieces())
    except InputError as error:
        raise InputError(
            f"{rspecifier}: {error}. With --init, noisy recordings can be given as --noisy"
        ) from None
    return collector


def _read_rooms(rspecifier: str) -> list[np.ndarray]:
    from gsplit_enhance.training.rooms import prepared_room
    from gsplit_enhance.training.sources import at_grid_rate

    def add(key: str, audio: Recording) -> None:
        if not (response := audio.channel(0)[: 10 * audio.rate]).any():
            raise InputError("the room response is silent")
        rooms.append(prepared_room(at_grid_rate(response, audio.rate)))

    rooms: list[np.ndarray] = []
    process_utterances(AudioReader(rspecifier), add)
    return rooms


def _read_aligned(wav_rspecifier: str, alignments: str) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The speech that has an alignment, up to the hours that training holds."""
    from gsplit_enhance.training.sources import MAX_HOURS, at_grid_rate, compact

    states = dict(TableReader(alignments, _decode_states))
    recordings, labels, hours = [], [], 0.0
    for key, audio in AudioReader(wav_rspecifier).entries():
        if key not in states or isinstance(audio, InputError):  # bad audio has been reported
            continue
        if abs(100 * audio.duration - len(states[key])) > _FRAMES_OF_SLACK:
            raise InputError(
                f"{alignments}: key {key}: {len(states[key])} states for {audio.duration:.2f} s, "
                "and one is needed every 10 ms"
            )
        recordings.append(compact(at_grid_rate(audio.channel(0)[:], audio.rate)))
        labels.append(states[key])
        if (hours := hours + audio.duration / 3600) > MAX_HOURS:
            break
    if not recordings:
        raise InputError(f"{alignments} has none of the keys of {wav_rspecifier}")
    return recordings, labels


def _decode_states(stream: BufferedReader) -> np.ndarray:
    """An entry of a Kaldi table of integer vectors. In binary, a size byte comes before each number."""
    try:
        if stream.peek(1)[:1] == b"\0":
            count = int.from_bytes(read_exactly(stream, 7)[3:], "little")
            states = np.frombuffer(read_exactly(stream, 5 * count), [("size", "u1"), ("value", "<i4")])[
                "value"
            ]
        else:
            states = np.array(stream.readline().split(), np.int32)
        if 0 <= states.min() <= states.max() < MAX_STATES:
            return states.copy()
    except ValueError, OverflowError:
        pass
    raise InputError(f"expected states numbered from 0 to {MAX_STATES - 1}, as ali-to-pdf writes them")
