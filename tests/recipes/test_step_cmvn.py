"""The statistics that merge-data-dir gives new features, and their use in decoding."""

import numpy as np
import pytest
from step_site import Site

from gsplit_enhance.kaldi.tables import TableReader, TableWriter

KEYS = ("a-1", "a-2", "b-1")
OLD = dict(zip(KEYS, np.random.default_rng(0).normal([[[9]], [[3]], [[5]]], 2, (3, 50, 4)), strict=True))
BY_SPEAKER = "compute-cmvn-stats --spk2utt=ark:spk2utt scp:old.scp ark:-"


@pytest.fixture
def merge(sh, kaldi, tmp_path):
    """Merge the features x − 7 as those of a directory whose statistics a command prints. Gives the log."""
    site = Site(sh, tmp_path)
    for name, shift in {"old": 0, "new": -7}.items():
        with TableWriter(f"ark,scp:{site / name}.ark,{site / name}.scp") as writer:
            for key in KEYS:
                writer.write(key, OLD[key] + shift)
    site.write("spk2utt", "a a-1 a-2\nb b-1\n")
    site.write("parts/num_jobs", "1\n")

    def run(statistics, keys=KEYS, options=""):
        site.write("data/utt2spk", "".join(f"{key} {key[0]}\n" for key in keys))
        return site.run(
            f"""mkdir -p parts/1; {statistics} | copy-matrix ark:- ark,scp:cmvn.ark,data/cmvn.scp
            join -o 1.1,1.2 old.scp data/utt2spk >data/feats.scp; cp new.scp parts/1/new_feats.scp
            merge-data-dir {options} data parts out
            for dir in data out; do
              apply-cmvn --norm-vars=true --utt2spk=ark:$dir/utt2spk scp:$dir/cmvn.scp \\
                scp:$dir/feats.scp ark:$dir.ark
            done"""
        )

    return run


def change(tmp_path):
    """Of each normalised column, over all frames."""
    old, new = (
        np.vstack([m for _, m in TableReader(f"ark:{tmp_path}/{name}.ark")]) for name in ("data", "out")
    )
    assert np.ptp(new - old, axis=0).max() < 1e-3
    return (new - old).mean(axis=0)


@pytest.mark.parametrize(
    ("statistics", "expected"),
    [
        (BY_SPEAKER, [0, 0, 0, 0]),
        (f"{BY_SPEAKER} | modify-cmvn-stats 1:3 ark:- ark:-", [0, -7, 0, -7]),
        (r"printf '%s [\n0 0 0 0 1\n1 1 1 1 0 ]\n' a b", [-7, -7, -7, -7]),
        ("compute-cmvn-stats scp:old.scp all; printf '%s all\n' a b | copy-matrix scp:- ark:-", [0, 0, 0, 0]),
    ],
    ids=["ordinary", "fake-dims", "fake", "pooled"],
)
def test_statistics_are_made_as_the_recipe_made_them(merge, tmp_path, statistics, expected):
    assert "WARNING" not in merge(statistics)
    np.testing.assert_allclose(change(tmp_path), expected, atol=1e-3)


def test_statistics_of_a_larger_set_move_with_the_features(merge, tmp_path):
    assert "among them a," in merge(f"{BY_SPEAKER} | modify-cmvn-stats 2 ark:- ark:-", ["a-1", "b-1"])
    np.testing.assert_allclose(change(tmp_path), [0, 0, -7, 0], atol=1e-3)
    merge(BY_SPEAKER, ["a-1"], "--cmvn=recompute")
    assert abs(dict(TableReader(f"ark:{tmp_path}/out.ark"))["a-1"].mean()) < 1e-4


@pytest.mark.parametrize(("keys", "options"), [(KEYS, ""), (["a-1"], "--cmvn=keep")])
def test_a_training_sets_global_statistics_are_kept(merge, tmp_path, keys, options):
    merge(r"printf '%s [\n10 10 10 10 10\n50 50 50 50 0 ]\n' a b", keys, options)
    np.testing.assert_allclose(change(tmp_path), -3.5, atol=1e-3)


def test_speakers_who_are_copies_of_each_other_do_not_pass_for_global_statistics(merge, tmp_path):
    merge("printf '%s a-1\\n' a b | compute-cmvn-stats --spk2utt=ark:- scp:old.scp ark:-", ["a-1", "b-1"])
    assert all(abs(matrix.mean()) < 1e-4 for _, matrix in TableReader(f"ark:{tmp_path}/out.ark"))


def test_decoding_scales_the_variances_with_the_features(sh, tmp_path):
    site = Site(sh, tmp_path)
    files = {"cmvn": "s [ 2 2 2\n10 20 0 ]", "feats": "u [ 5 5 ]", "vars": "u [ 8 8 ]", "utt2spk": "u s"}
    for name, text in files.items():
        site.write(name, text + "\n")
    site.run(
        """python3 -m gsplit_enhance.cli.step_tools apply_cmvn --norm-vars=true --skip-dims=1 \\
        --utt2spk=utt2spk --variances=ark:vars --write-variances=ark:v ark:cmvn ark:feats ark:f"""
    )
    assert [dict(TableReader(f"ark:{site / name}"))["u"].tolist() for name in "fv"] == [[[2, 5]], [[2, 8]]]
