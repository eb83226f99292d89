"""The wheel, the launchers and the examples in the docs."""

import doctest
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
import soundfile

from gsplit_enhance.corpus.mixing import to_16_bits
from gsplit_enhance.kaldi.tables import TableReader

ROOT = Path(__file__).resolve().parents[2]
COMMANDS = sorted(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"])


def test_bin_holds_the_commands_that_pip_installs():
    assert sorted(path.name for path in (ROOT / "bin").iterdir() if path.is_symlink()) == COMMANDS


def test_no_command_takes_a_name_of_kaldis(kaldi):
    folder = Path(shutil.which("compute-mfcc-feats")).parent
    assert not [name for name in COMMANDS if (folder / name).exists()]


def test_the_wheel_runs_the_main_job_outside_the_checkout(sh, toy, tmp_path):
    shutil.copytree(ROOT / "gsplit_enhance", tmp_path / "source/gsplit_enhance")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path / "source")
    pip = f"'{sys.executable}' -m pip --quiet --disable-pip-version-check"
    sh(
        f"{pip} wheel --no-deps ./source && rm -r source && {pip} install --no-deps --target=site *.whl",
        tmp_path,
    )

    (tmp_path / "data/conf").mkdir(parents=True)
    soundfile.write(tmp_path / "noisy.wav", to_16_bits(toy.mixture)[0], 8000)
    for name, line in {"wav.scp": f"utt {tmp_path}/noisy.wav", "utt2spk": "utt utt"}.items():
        (tmp_path / "data" / name).write_text(line + "\n")
    shutil.copy(tmp_path / "site/gsplit_enhance/builtin/8k.conf", tmp_path / "data/conf/mfcc.conf")
    installed = 'export PYTHONPATH="$PWD/site" PATH="$PWD/site/bin:$PATH" && '
    where = sh(
        installed + "python3 -c 'import gsplit_enhance; print(gsplit_enhance.__file__)'", tmp_path
    ).stdout
    assert Path(where.strip()).is_relative_to(tmp_path)
    for command in COMMANDS:
        done = sh(f"{installed} site/bin/{command} --help", tmp_path)
        assert f"Usage: {command}" in done.stderr + done.stdout
    sh(installed + "enhance-data-dir builtin:8k data enhanced", tmp_path)
    for table in ("feats", "vars"):
        assert dict(TableReader(f"scp:{tmp_path}/enhanced/{table}.scp"))["utt"].shape == toy.noisy.shape
    assert (tmp_path / "site/gsplit_enhance/py.typed").exists()
    assert (tmp_path / "site/gsplit_enhance/builtin/16k.mdl").exists()


def test_the_readmes_commands(sh, toy, tmp_path):
    (example,) = [
        block
        for block in re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
        if "noisy.wav" in block
    ]
    soundfile.write(tmp_path / "noisy.wav", to_16_bits(toy.mixture.repeat(2))[0], 16000)
    sh(example, tmp_path)
    for name in ("enhanced.ark", "variances.ark"):
        assert dict(TableReader(f"ark:{tmp_path / name}"))["utt"].shape == toy.noisy.shape


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S))
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, page, page, 0))
    assert result.attempted
    assert not result.failed
