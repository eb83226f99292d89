"""Print how far the demo's noisy and enhanced cepstra are from the clean ones."""

from pathlib import Path

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.kaldi.tables import TableReader


@kaldi_command("distance")
@click.argument("work", type=click.Path(path_type=Path))
def main(work: Path) -> None:
    """Compare the archives in WORK, before and after mean normalisation."""

    def distance(name: str, suffix: str) -> float:
        ours, clean = (
            np.vstack([m for _, m in TableReader(f"ark:{work}/{n}{suffix}")]) for n in (name, "clean")
        )
        return float(np.sqrt(np.mean((ours - clean) ** 2)))

    print("\nRMS distance to the clean cepstra, on synthetic speech in pink noise at 5 dB")
    print(f"{'':10}{'raw':>8}{'after CMN':>12}")
    for name in ("noisy", "enhanced"):
        print(f"{name:10}{distance(name, '.ark'):8.2f}{distance(name, '.cmn.ark'):12.2f}")


if __name__ == "__main__":
    main()
