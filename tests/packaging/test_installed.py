"""The wheel, the launchers and the examples in the docs."""

import doctest
import re
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import soundfile
from resources import ROOT, require

from gsplit_enhance import AudioEnhancer, Enhancer, compute_mfcc, load_model
from gsplit_enhance.corpus.mixing import to_16_bits
from gsplit_enhance.kaldi.tables import TableReader

COMMANDS = sorted(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"])


def test_bin_holds_the_commands_that_pip_installs():
    assert sorted(path.name for path in (ROOT / "bin").iterdir() if path.is_symlink()) == COMMANDS


def test_no_command_takes_a_name_of_kaldis(kaldi):
    folder = Path(shutil.which("compute-mfcc-feats")).parent
    assert not [name for name in COMMANDS if (folder / name).exists()]


PIP = f"'{sys.executable}' -m pip --quiet --disable-pip-version-check"
INSTALLS = {
    "wheel": f"{PIP} wheel --no-deps ./source && {PIP} install --no-deps --no-compile --target=site *.whl",
    "git": "git -C source init -q && git -C source add . && "
    "git -C source -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm test && "
    f'{PIP} install --no-deps --no-compile --target=site "git+file://$PWD/source"',
}
INSTALLED = 'export PYTHONPATH="$PWD/site" PATH="$PWD/site/bin:$PATH" && '


@pytest.fixture(scope="module", params=INSTALLS)
def installed(request, sh, tmp_path_factory):
    """A folder with the package in `site`, built from the files that git tracks and would track."""
    require((ROOT / ".git").exists(), "this is not a git checkout")
    folder = tmp_path_factory.mktemp(request.param)
    for name in sh("git ls-files -z --cached --others --exclude-standard", ROOT).stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / "source" / name)
    sh(f"{INSTALLS[request.param]} && rm -rf source", folder)
    where = sh(INSTALLED + "python3 -c 'import gsplit_enhance; print(gsplit_enhance.__file__)'", folder)
    assert Path(where.stdout.strip()).is_relative_to(folder)
    return folder


def test_an_installed_copy_runs_both_ways_in(sh, toy, installed):
    (installed / "data/conf").mkdir(parents=True)
    soundfile.write(installed / "noisy.wav", to_16_bits(toy.mixture)[0], 8000)
    for name, line in {"wav.scp": f"utt {installed}/noisy.wav", "utt2spk": "utt utt"}.items():
        (installed / "data" / name).write_text(line + "\n")
    (installed / "data/conf/mfcc.conf").write_text(
        "--sample-frequency=8000\n--use-energy=false\n--dither=0\n"
    )
    samples = soundfile.read(installed / "noisy.wav", dtype="int16")[0]
    expected = {
        "8k": Enhancer(load_model("builtin:8k")).enhance(compute_mfcc(samples, toy.options)),
        "general": AudioEnhancer(load_model("builtin:general")).features(samples, toy.options),
    }
    for model, estimate in expected.items():
        sh(INSTALLED + f"enhance-data-dir builtin:{model} data {model}", installed)
        means, variances = (
            dict(TableReader(f"scp:{installed}/{model}/{table}.scp"))["utt"] for table in ("feats", "vars")
        )
        np.testing.assert_allclose(means, estimate.means, atol=0.01)
        np.testing.assert_allclose(variances, estimate.variances, rtol=0.01)


def test_an_installed_copy_has_its_models_and_licence(installed):
    package = installed / "site/gsplit_enhance"
    for path in [*(ROOT / "gsplit_enhance/builtin").glob("*.*"), ROOT / "gsplit_enhance/py.typed"]:
        assert (package / path.relative_to(ROOT / "gsplit_enhance")).read_bytes() == path.read_bytes()
    (metadata,) = installed.glob("site/*.dist-info")
    assert "License-Expression: Apache-2.0" in (metadata / "METADATA").read_text()
    for name in ("LICENSE", "NOTICE"):
        assert (metadata / "licenses" / name).read_text() == (ROOT / name).read_text()


@pytest.mark.parametrize("installed", ["wheel"], indirect=True)
def test_every_installed_command_starts(sh, installed):
    for command in COMMANDS:
        done = sh(f"{INSTALLED} site/bin/{command} --help", installed)
        assert f"Usage: {command}" in done.stderr + done.stdout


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
