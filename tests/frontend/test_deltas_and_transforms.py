"""append-deltas and splice-transform against Kaldi, and their variances against full covariance matrices."""

import numpy as np
import pytest

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.deltas import append_deltas
from gsplit_enhance.frontend.transform import delta_matrix, splice_transform
from gsplit_enhance.kaldi.matrices import encode_matrix
from gsplit_enhance.kaldi.tables import TableReader, TableWriter

LENGTHS = {"a1": 1, "a2": 2, "a3": 5, "b1": 9, "b2": 40}
DIM = 3


@pytest.fixture
def data(tmp_path):
    rng = np.random.default_rng(0)
    with TableWriter(f"ark:{tmp_path}/feats.ark", f"ark:{tmp_path}/vars.ark") as writer:
        for key, frames in LENGTHS.items():
            writer.write(key, rng.normal(size=(frames, DIM)) * 10, rng.uniform(0.1, 4, (frames, DIM)))
    (tmp_path / "utt2spk").write_text("".join(f"{key} {key[0]}\n" for key in LENGTHS))
    for name, shape in {"linear.mat": (4, 6 * DIM), "affine.mat": (4, 6 * DIM + 1)}.items():
        with (tmp_path / name).open("wb") as stream:
            encode_matrix(stream, rng.normal(size=shape))
    for name, keys, size in [("spk", "ab", 4), ("utt", LENGTHS, 4), ("delta-spk", "ab", 3 * DIM)]:
        with TableWriter(f"ark,scp:{tmp_path}/{name}.ark,{tmp_path}/{name}.scp") as writer:
            for key in keys:
                writer.write(key, rng.normal(size=(size, size + 1)))
    return tmp_path


def load(path):
    return dict(TableReader(f"ark:{path}"))


def assert_same_table(ours, theirs):
    assert list(ours) == list(theirs) == list(LENGTHS)
    for key in ours:
        np.testing.assert_allclose(ours[key], theirs[key], rtol=1e-5, atol=2e-4)


def exact_variances(function, variances, correlation):
    """diag(J Σ Jᵀ), with the Jacobian of an affine `function` found by probing it with unit inputs."""
    frames, dim = variances.shape
    origin = function(np.zeros((frames, dim)))
    jacobian = np.array(
        [function(unit.reshape(frames, dim)) - origin for unit in np.eye(frames * dim)], float
    )
    jacobian = jacobian.reshape(frames, dim, -1)
    lags = abs(np.arange(frames)[:, None] - np.arange(frames))
    total = 0
    for d, rho in enumerate(np.broadcast_to(correlation, dim)):
        covariance = np.sqrt(np.outer(variances[:, d], variances[:, d])) * rho**lags
        total += np.einsum("so,st,to->o", jacobian[:, d], covariance, jacobian[:, d])
    return total.reshape(origin.shape)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--delta-order=0",
        "--delta-order=1 --delta-window=1",
        "--delta_order=3 --delta-window=3 --truncate=2",
    ],
)
def test_deltas_equal_kaldi(kaldi, sh, data, options):
    sh(f"append-deltas {options} ark:feats.ark ark:ours; add-deltas {options} ark:feats.ark ark:theirs", data)
    assert_same_table(load(data / "ours"), load(data / "theirs"))


SPLICE = "splice-feats --left-context=3 --right-context=2 ark:feats.ark ark:-"
CONTEXT = "--left-context=3 --right-context=2"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (f"{CONTEXT} linear.mat", f"{SPLICE} | transform-feats linear.mat"),
        (f"{CONTEXT} 'copy-matrix --binary=false affine.mat - |'", f"{SPLICE} | transform-feats affine.mat"),
        (
            f"{CONTEXT} --utt2spk=ark:utt2spk affine.mat ark,s,cs:spk.ark",
            f"{SPLICE} | transform-feats affine.mat ark:- ark:-"
            " | transform-feats --utt2spk=ark:utt2spk ark:spk.ark",
        ),
        (
            f"{CONTEXT} linear.mat scp:utt.scp",
            f"{SPLICE} | transform-feats linear.mat ark:- ark:- | transform-feats ark:utt.ark",
        ),
        (
            "--deltas --utt2spk=ark:utt2spk ark:delta-spk.ark",
            "add-deltas ark:feats.ark ark:- | transform-feats --utt2spk=ark:utt2spk ark:delta-spk.ark",
        ),
    ],
)
def test_transforms_equal_kaldi(kaldi, sh, data, ours, theirs):
    sh(f"splice-transform {ours} ark:feats.ark ark:ours && {theirs} ark:- ark:theirs", data)
    assert_same_table(load(data / "ours"), load(data / "theirs"))


@pytest.mark.parametrize("frames", [1, 2, 5, 14])
@pytest.mark.parametrize("correlation", [0.0, 0.7, 1.0, [0.9, -0.3, 0.2]])
def test_variances_equal_those_of_the_full_covariance(frames, correlation):
    rng = np.random.default_rng(frames)
    features, variances = rng.normal(size=(frames, DIM)), rng.uniform(0, 4, (frames, DIM))
    chain = [rng.normal(size=(4, 6 * DIM + 1)), rng.normal(size=(4, 5))]
    for function in (
        lambda x, *v, **k: append_deltas(x, *v, **k),
        lambda x, *v, **k: append_deltas(x, *v, order=3, window=1, **k),
        lambda x, *v, **k: splice_transform(x, chain, *v, left_context=3, right_context=2, **k),
        lambda x, *v, **k: splice_transform(x, [delta_matrix(DIM)], *v, **k),
    ):
        found = function(features, variances, correlation=correlation)[1]
        expected = exact_variances(lambda x, function=function: function(x)[0], variances, correlation)
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6 * expected.max())
        assert found.min() >= 0


def test_commands_write_the_variances_of_the_array_functions(sh, data):
    carry = "--frame-correlation=0.3 --variances=ark:vars.ark"
    sh(f"append-deltas {carry} --truncate=2 --write-variances=ark:d ark:feats.ark ark:/dev/null", data)
    sh(
        f"splice-transform {carry} --deltas --utt2spk=utt2spk --write-variances=ark:s"
        " ark:delta-spk.ark ark:feats.ark ark:/dev/null",
        data,
    )
    features, variances = load(data / "feats.ark")["b2"], load(data / "vars.ark")["b2"]
    expected = append_deltas(features[:, :2], variances[:, :2], correlation=0.3)[1]
    np.testing.assert_array_equal(load(data / "d")["b2"], expected)
    chain = [delta_matrix(DIM), load(data / "delta-spk.ark")["b"]]
    expected = splice_transform(features, chain, variances, correlation=0.3)[1]
    np.testing.assert_array_equal(load(data / "s")["b2"], expected)


def test_a_missing_transform_skips_that_speaker(sh, data):
    command = f"splice-transform {CONTEXT} --utt2spk=utt2spk linear.mat 'scp:grep ^b spk.scp |'"
    done = sh(f"{command} ark:feats.ark ark:out", data, check=False)
    assert done.returncode == 1
    assert "key a1" in done.stderr
    assert "no entry for a" in done.stderr
    assert list(load(data / "out")) == ["b1", "b2"]


def test_a_failed_transform_pipe_leaves_no_output(sh, data):
    command = f"splice-transform {CONTEXT} linear.mat 'ark:cat utt.ark; exit 3 |' ark:feats.ark ark:out"
    assert "exited with status 3" in sh(command, data, check=False).stderr
    assert not (data / "out").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: splice_transform(x, [np.ones((4, 21))]), "expected 27 or 28 columns"),
        (lambda x: splice_transform(x, [np.full((4, 27), np.nan)]), "NaN"),
        (lambda x: splice_transform(x, [], left_context=-1), "negative"),
        (lambda x: append_deltas(x, order=10**6), "limit"),
        (lambda x: append_deltas(x, window=0), "window of 1 or more"),
        (lambda x: append_deltas(x, x, correlation=1.5), "between -1 and 1"),
        (lambda x: append_deltas(x, -x), "negative variance"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call(np.ones((5, DIM)))
