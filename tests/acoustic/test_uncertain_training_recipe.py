import re
import shlex
from pathlib import Path

import pytest

RECIPE = shlex.quote(str(Path(__file__).parents[2] / "recipes/uncertain-training/run.sh"))


def test_a_small_run_on_real_speech_gives_the_table_and_figure(sh, kaldi, shared_data, tmp_path):
    (tmp_path / "speech").mkdir()
    for pattern in "?_theo_0.flac", "?_theo_[1-4]?.flac":
        for recording in (shared_data / "fsdd").glob(pattern):
            (tmp_path / "speech" / recording.name).symlink_to(recording)
    inputs = f"--speech speech --noise {shlex.quote(str(shared_data / 'noise'))}"
    table = sh(
        f"{RECIPE} {inputs} --work \"it's here\" --nj 1 --sizes '1 2' --scales 0.2 --passes 1", tmp_path
    ).stdout

    work = tmp_path / "it's here"
    keys = [line.split()[0] for path in work.glob("data/*/text") for line in path.read_text().splitlines()]
    assert len(keys) == len(set(keys))
    assert sum(map(int, re.search(r"train (\d+), dev (\d+), test (\d+)", table).groups())) == 410
    baseline, uncertain = (
        float(re.search(rf"{name} +\d+ +(\S+) \[", table)[1]) for name in ("baseline", "scale 0.2")
    )
    assert uncertain < baseline < 90
    assert (work / "results/word_errors.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("option", ["--sizes '2 4'", "--sizes '1 4 2'", "--scales '$(id)'", "--passes 0"])
def test_bad_options_stop_the_recipe_before_any_work(sh, tmp_path, option):
    done = sh(f"{RECIPE} --work out {option}", tmp_path, check=False)
    assert done.returncode
    assert f"{option.split()[0]} takes" in done.stderr
    assert not (tmp_path / "out").exists()
