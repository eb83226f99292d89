"""A yardstick corpus, and its recogniser."""

import re
import shlex
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from gsplit_enhance.acoustic.rules import DEFAULT_RULE
from gsplit_enhance.kaldi.tables import TableWriter

SNRS = ("20", "15", "10", "5", "0")
Accuracies = dict[str, float]
"""Word accuracy for each of SNRS, "mean" and "clean"."""


def run(template: str, *values: object) -> str:
    """Run a pipeline, with each {} replaced by a quoted value."""
    command = template.format(*(shlex.quote(str(value)) for value in values))
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"failed: {command}\n{done.stderr[-2000:]}")
    return done.stdout


def write_archive(path: Path, matrices: Iterable[tuple[str, np.ndarray]]) -> Path:
    with TableWriter(f"ark:{path}") as writer:
        for key, matrix in matrices:
            writer.write(key, matrix)
    return path


class Corpus:
    """One part of the output of `make-corpus`. Features, models and judges are kept in `work`, and reused."""

    def __init__(self, folder: Path, part: str, work: Path) -> None:
        self.folder, self.part, self.work = folder, part, work
        self.config = folder / "mfcc.conf"
        work.mkdir(parents=True, exist_ok=True)

    def config_with(self, name: str, option: str) -> Path:
        path = self.work / f"{name}.conf"
        path.write_text(f"{self.config.read_text()}{option}\n")
        return path

    def mfcc(self, name: str, data: Path, config: Path | None = None) -> Path:
        path = self.work / f"{name}.ark"
        if not path.exists():
            run("compute-mfcc --config={} scp:{}/wav.scp ark:{}", config or self.config, data, path)
        return path

    def features(self, part: str | None = None) -> Path:
        return self.mfcc(part or self.part, self.folder / (part or self.part))

    def model(self, name: str, *options: str, train: Path | None = None, config: Path | None = None) -> Path:
        path = self.work / f"{name}.mdl"
        if not path.exists():
            values = (config or self.config, *options, train or self.features("train"), path)
            run("train-slds --mfcc-config={} " + "{} " * len(options) + "ark:{} {}", *values)
        return path

    def judge(self, name: str = "plain", train: Path | None = None) -> Path:
        folder = self.work / f"judge-{name}"
        if not (folder / "HCLG.fst").exists():
            run("kaldi-judge train {} ark:{} {}", self.folder, train or self.features("train"), folder)
        return folder

    def enhanced(self, model: Path | str, features: Path, *options: str) -> tuple[Path, Path]:
        """Archives of means and variances, which the next call replaces."""
        means, variances = self.work / "enhanced.ark", self.work / "variances.ark"
        template = "enhance-features --write-variances=ark:{} " + "{} " * len(options) + "{} ark:{} ark:{}"
        run(template, variances, *options, model, features, means)
        return means, variances

    def sample(self, every: int) -> Corpus:
        """Each recording in each SNR under every n-th noise, and clean."""
        part = f"{self.part}-{every}"
        keys_by_condition = defaultdict(list)
        for line in (self.folder / self.part / "text").read_text().splitlines():
            keys_by_condition[line.partition("-")[0]].append(line.split()[0])
        noises = sorted({condition.partition("_")[0] for condition in keys_by_condition})
        chosen = {
            key
            for condition, keys in keys_by_condition.items()
            for index, key in enumerate(keys)
            if condition == "clean" or (index + noises.index(condition.partition("_")[0])) % every == 0
        }
        folder = self.work / "sample"
        (folder / part).mkdir(parents=True, exist_ok=True)
        for name in ("text", "wav.scp"):
            lines = (self.folder / self.part / name).read_text().splitlines(keepends=True)
            (folder / part / name).write_text("".join(line for line in lines if line.split()[0] in chosen))
        for name in ("mfcc.conf", "lexicon.txt"):
            shutil.copy(self.folder / name, folder)
        shutil.copytree(
            self.folder / "train", folder / "train", ignore=shutil.ignore_patterns("wav"), dirs_exist_ok=True
        )
        return Corpus(folder, part, self.work)

    def score(
        self,
        features: Path,
        variances: Path | None = None,
        judge: Path | None = None,
        rule: str = DEFAULT_RULE,
    ) -> Accuracies:
        judge, data = judge or self.judge(), self.folder / self.part
        if variances is None:
            report = run("kaldi-judge score {} ark:{} {}", data, features, judge)
        else:
            report = run(
                "cd {3} && apply-cmn --variances=ark:{1} --write-variances=ark:v1.ark ark:{0} ark:f1.ark && "
                "append-deltas --variances=ark:v1.ark --write-variances=ark:v2.ark ark:f1.ark ark:f2.ark && "
                "gmm-compute-likes-uncertain --rule={4} final.mdl ark:f2.ark ark:v2.ark ark:likes.ark && "
                "kaldi-judge score {2} ark:likes.ark . --loglikes && rm [fv][12].ark likes.ark",
                *(features, variances, data, judge, rule),
            )
        return {name: float(value) for name, value in re.findall(r"(\w+)(?: dB)? (-?\d+\.\d+)", report)}
