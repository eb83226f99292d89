"""Training the nnet3 judge with Kaldi's programs, by cross-entropy on a GMM's alignments."""

import math
import re
from pathlib import Path

import numpy as np

from benchmarks.accuracy.gmm_training import NORMALISE
from benchmarks.accuracy.work import run, write_lines

_WIDTH = 256
_OFFSETS = ((-2, -1, 0, 1, 2), (-1, 0, 2), (-3, 0, 3), (-7, 0, 3))
_ARCHIVES = 20
_FIRST_RATE, _LAST_RATE = 1.2e-3, 1.2e-4


def _network(inputs: int, states: int) -> list[str]:
    lines, last = [f"input-node name=input dim={inputs}"], "input"

    def add(kind: str, settings: str, source: str = "") -> None:
        nonlocal last
        name = f"node{len(lines) // 2}"
        lines.append(f"component name={name} type={kind}Component {settings}")
        lines.append(f"component-node name={name} component={name} input={source or last}")
        last = name

    add("BatchNorm", f"dim={inputs}")
    for offsets in _OFFSETS:
        spliced = f"Append({', '.join(f'Offset({last}, {offset})' for offset in offsets)})"
        sizes = f"input-dim={inputs * len(offsets)} output-dim={_WIDTH}"
        add("NaturalGradientAffine", f"{sizes} max-change=0.75 l2-regularize=0.01", spliced)
        add("RectifiedLinear", f"dim={_WIDTH} self-repair-scale=1e-05")
        add("BatchNorm", f"dim={_WIDTH}")
        inputs = _WIDTH
    sizes = f"input-dim={_WIDTH} output-dim={states}"
    add("NaturalGradientAffine", f"{sizes} max-change=1.5 l2-regularize=0.005 param-stddev=0 bias-stddev=0")
    add("LogSoftmax", f"dim={states}")
    return [*lines, f"output-node name=output input={last}"]


def train_tdnn(features: Path, gmm: Path, alignments: Path, epochs: float, out: Path) -> None:
    """Writes tdnn.mdl."""
    states = int(re.search(r"number of pdfs (\d+)", run(out, "gmm-info {}", gmm))[1])
    write_lines(out / "network", _network(int(run(out, "feat-to-dim ark:{} -", features)), states))
    left, right = -sum(map(min, _OFFSETS)), sum(map(max, _OFFSETS))
    archives = [f"ark:egs{number}.ark" for number in range(_ARCHIVES)]
    run(
        out,
        f"""ali-to-pdf {{1}} ark:{{2}} ark:- | ali-to-post ark:- ark:targets.ark
        {NORMALISE} | nnet3-get-egs --num-pdfs={states} --left-context={left} --right-context={right} \\
          --num-frames=16 ark:- ark:targets.ark ark:- | nnet3-copy-egs ark:- {{3}}
        nnet3-init network raw""",
        *(features, gmm, alignments, archives),
    )
    for step, rate in enumerate(np.geomspace(_FIRST_RATE, _LAST_RATE, math.ceil(epochs * _ARCHIVES))):
        run(
            out,
            "nnet3-copy --learning-rate={0} raw last; nnet3-shuffle-egs --srand={1} {2} ark:- | "
            "nnet3-merge-egs --minibatch-size=1:64 ark:- ark:- | nnet3-train --use-gpu=no last ark:- raw",
            *(rate, step, archives[step % _ARCHIVES]),
        )
    run(
        out,
        """ali-to-post ark:{1} ark:- | post-to-tacc --per-pdf=true {0} ark:- counts
        nnet3-am-init {0} raw - | nnet3-am-adjust-priors - counts tdnn.mdl
        rm *.ark raw last""",
        *(gmm, alignments),
    )
