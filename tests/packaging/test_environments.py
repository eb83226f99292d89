"""The commands under Pythons that lack some of the libraries."""

import shutil
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest
import soundfile
from resources import ROOT

from gsplit_enhance.corpus.mixing import to_16_bits
from gsplit_enhance.kaldi.tables import TableReader


def make_python(folder, without=("",)):
    """An environment with this one's packages, less those whose names begin with any of `without`."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not package.name.startswith(without):
            (packages / package.name).symlink_to(package)
    return folder / "bin"


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "a checkout"
    shutil.copytree(ROOT / "bin", folder / "bin", symlinks=True)
    for name in ("gsplit_enhance", "pyproject.toml"):
        (folder / name).symlink_to(ROOT / name)
    return folder


@pytest.mark.parametrize("missing", ["", "numba"])
def test_bin_uses_the_checkouts_venv_if_a_library_is_missing(sh, checkout, tmp_path, missing):
    make_python(checkout / ".venv", without=())
    path = f"PATH='{checkout}/bin:{make_python(tmp_path / 'python', (missing,))}':$PATH"
    parent = "echo k [ 1 ]; ps -ww -o args= -p $PPID >&2"
    done = sh(f"{path} apply-cmn --print-args=false 'ark:{parent} |' ark,t:-")
    assert done.stdout == "k  [\n  0 ]\n"
    assert done.stderr.startswith(f"{checkout}/.venv/bin/python ")


@pytest.mark.parametrize("has_empty_venv", [False, True])
def test_bin_names_the_set_up_in_one_line(sh, checkout, tmp_path, has_empty_venv):
    if has_empty_venv:
        make_python(checkout / ".venv")
    done = sh(f"PATH='{checkout}/bin:{make_python(tmp_path / 'python')}':$PATH apply-cmn", check=False)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 255
    assert "lacks click" in line
    assert f"{checkout}/recipes/lib/setup.sh" in line


def test_a_link_of_the_users_own_may_have_any_name(sh, tmp_path):
    (tmp_path / "normalise").symlink_to(ROOT / "bin/apply-cmn")
    assert sh("./normalise --version", tmp_path).stdout.startswith("apply-cmn ")


def test_the_main_job_needs_no_kaldiio(kaldi, sh, checkout, toy, tmp_path):
    path = f"export PATH='{checkout}/bin:{make_python(tmp_path / 'python', ('kaldiio',))}':$PATH; "
    assert sh(path + "python3 -c 'import kaldiio' 2>&1", check=False).returncode == 1
    soundfile.write(tmp_path / "noisy.wav", to_16_bits(toy.mixture)[0], 8000)
    sh(
        path + "echo utt noisy.wav | compute-mfcc --config=builtin:8k scp:- ark:- | tee noisy.ark |"
        "enhance-features --write-variances=ark,t:vars.ark builtin:8k ark:- ark,scp:out.ark,out.scp",
        tmp_path,
    )
    enhanced = dict(TableReader(f"ark:cd '{tmp_path}' && copy-feats scp:out.scp ark:- |"))["utt"]
    assert toy.error(enhanced) < toy.error(toy.noisy)
    for method in (2, 3, 5):  # Kaldi's three compressed forms
        compress = f"copy-feats --compress=true --compression-method={method} ark:noisy.ark ark:-"
        sh(f"{path} {compress} | apply-cmn ark:- ark:got.ark", tmp_path)
        expected = dict(TableReader(f"ark:cd '{tmp_path}' && {compress} | copy-feats ark:- ark:- |"))["utt"]
        got = dict(TableReader(f"ark:{tmp_path}/got.ark"))["utt"]
        np.testing.assert_allclose(got, expected - expected.mean(axis=0), atol=1e-3)
