"""The rows for commands. In a template, `{name}` is a file of the row's `Workload`."""

from collections.abc import Iterator
from typing import NamedTuple

from workloads import HIRES, HUNDRED_HOURS, ONE, ONE_HOUR, STANDARD, TEN_MINUTES, TEN_TIMES, TENTH, WHOLE

PRESETS = ("accurate", "paper", "fast")
AVX2_ONLY = "NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma"
NOWHERE = "ark:/dev/null"
KALDI_UNIT = f"compute-mfcc-feats --config={{config}} {{wav}} {NOWHERE}"


class Row(NamedTuple):
    name: str
    command: str
    size: str = WHOLE
    shape: str = STANDARD
    peer_name: str = ""
    peer: str = ""
    preset: str = ""  # whose model stands for MODEL in the command
    cores: int = 1  # with more than one, the comparison is of wall-clock time
    slow: bool = False  # left out unless --full is given


def command_rows() -> Iterator[Row]:
    yield from _extraction()
    for preset in PRESETS:
        yield from _enhancement(preset)
    yield from _linear_steps()
    yield from _acoustic_models()
    yield from _helpers()


def training_command(preset: str) -> str:
    return f"train-slds --mfcc-config={{config}} --preset={preset} {{train}}"


def _at_every_size(row: Row, slow_if_hires: bool = False) -> Iterator[Row]:
    yield from (row._replace(size=size) for size in (ONE, WHOLE, TEN_TIMES))
    yield row._replace(shape=HIRES)
    yield row._replace(shape=HIRES, size=TEN_TIMES, slow=slow_if_hires)


def _extraction() -> Iterator[Row]:
    ours = KALDI_UNIT.replace("compute-mfcc-feats", "compute-mfcc")
    row = Row("compute-mfcc", ours, peer_name="compute-mfcc-feats", peer=KALDI_UNIT)
    yield from _at_every_size(row)
    for name, options in (
        ("with dither", "--dither=1"),
        ("resampling to 6 kHz", "--sample-frequency=6000 --allow-downsample"),
    ):
        command, peer = (line.replace("{wav}", f"{options} {{wav}}") for line in (ours, KALDI_UNIT))
        yield row._replace(name=f"compute-mfcc, {name}", command=command, peer=peer)
    yield row._replace(name="compute-mfcc, AVX2", command=f"{AVX2_ONLY} {ours}")


def _enhancement(preset: str) -> Iterator[Row]:
    name = f"enhance-features, {preset}"
    command = f"enhance-features MODEL {{feats}} {NOWHERE}"
    row = Row(name, command, preset=preset)
    yield row._replace(size=ONE)
    yield row
    yield row._replace(size=TEN_TIMES, slow=preset != "fast")
    yield from (row._replace(size=size, slow=preset != "accurate") for size in (TEN_MINUTES, ONE_HOUR))
    yield row._replace(size=TENTH, shape=HIRES)
    yield row._replace(shape=HIRES, slow=True)
    threaded = command.replace("MODEL", "--num-threads=2 MODEL")
    yield Row(f"{name}, 2 threads", threaded, peer_name="1 thread", peer=command, preset=preset, cores=2)
    yield Row(
        f"{name}, AVX2", f"{AVX2_ONLY} {command}", TENTH, peer_name="native", peer=command, preset=preset
    )
    if preset == "fast":
        chain = f"compute-mfcc --config={{config}} {{wav}} ark:- | enhance-features MODEL ark:- {NOWHERE}"
        yield Row(f"compute-mfcc, then {name}", chain, preset=preset)
    training = Row(f"train-slds, {preset}", f"{training_command(preset)} timed.mdl", slow=preset != "paper")
    yield from (training, training._replace(size=HUNDRED_HOURS, slow=True))


def _linear_steps() -> Iterator[Row]:
    cmvn = "compute-cmvn-stats {feats} ark:- | apply-cmvn ark,s,cs:- {feats}"
    splice = "splice-feats {feats} ark:- | transform-feats {lda} ark:-"
    for name, arguments, peer_name, peer in (
        ("apply-cmn", "{feats}", "compute-cmvn-stats, apply-cmvn", cmvn),
        ("append-deltas", "{feats}", "add-deltas", "add-deltas {feats}"),
        ("splice-transform", "{lda} {feats}", "splice-feats, transform-feats", splice),
    ):
        row = Row(name, f"{name} {arguments} {NOWHERE}", peer_name=peer_name, peer=f"{peer} {NOWHERE}")
        yield from _at_every_size(row, slow_if_hires=name != "apply-cmn")
        ours, theirs = (command.replace("{feats}", "{compressed}") for command in (row.command, row.peer))
        yield row._replace(name=f"{name}, compressed input", command=ours, peer=theirs, size=TEN_TIMES)
        variances = f"--variances={{vars}} --write-variances={NOWHERE}"
        yield Row(f"{name} --variances", f"{name} {variances} {arguments} {NOWHERE}")


def _acoustic_models() -> Iterator[Row]:
    likes = Row(
        "gmm-compute-likes-uncertain",
        f"gmm-compute-likes-uncertain {{acoustic_model}} {{deltas}} {{delta_vars}} {NOWHERE}",
        peer_name="gmm-compute-likes",
        peer=f"gmm-compute-likes {{acoustic_model}} {{deltas}} {NOWHERE}",
    )
    yield from (likes._replace(size=size, slow=size == WHOLE) for size in (ONE, TENTH, WHOLE))
    yield Row(likes.name, likes.command)
    yield Row(likes.name, likes.command, TEN_TIMES, slow=True)
    yield likes._replace(name=f"{likes.name}, AVX2", command=f"{AVX2_ONLY} {likes.command}", size=TENTH)

    inputs = "--alignments {acoustic_model} {deltas} {delta_vars} {alignments}"
    ours = f"gmm-acc-stats-uncertain {inputs} 1.acc"
    peer = "gmm-acc-stats-ali {acoustic_model} {deltas} {alignments} 1.acc"
    for size in (ONE, WHOLE, TEN_TIMES):
        yield Row("gmm-acc-stats-uncertain", ours, size, peer_name="gmm-acc-stats-ali", peer=peer)
    yield Row("gmm-acc-mmi-stats-uncertain", f"gmm-acc-mmi-stats-uncertain {inputs} 1.acc 2.acc", TENTH)
    estimate = "gmm-est-uncertainty --alignments {acoustic_model} {deltas} {alignments} 1.vec"
    yield Row("gmm-est-uncertainty", estimate, TENTH)


def _helpers() -> Iterator[Row]:
    yield Row("add-noise", f"add-noise --snr=10 {{noise}} {{wav}} {NOWHERE}", TENTH)
    plot = "plot-features --mfcc-config={config} --variances={vars} {first_key} {feats} {feats} plot.png"
    yield Row("plot-features", plot, ONE)
    yield Row("run-jobs, 8 empty jobs", "run-jobs JOB=1:8 JOB.log true", ONE)
    yield Row("split-data-dir", 'split-data-dir {data_dir} 8 "$(mktemp -d -p .)"/parts')
    step = 'enhance-data-dir --nj 1 MODEL {data_dir} "$(mktemp -d -p .)"/data'
    yield Row("enhance-data-dir, fast", step, preset="fast")
    step = 'train-slds-jobs --nj 1 --train-opts --preset=paper {data_dir} "$(mktemp -d -p .)"/prior'
    yield Row("train-slds-jobs, paper", step, TENTH, slow=True)
