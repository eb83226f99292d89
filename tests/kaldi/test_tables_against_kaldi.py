"""Whatever Kaldi's copy-feats reads, we read the same, and it reads what we write."""

import numpy as np
import pytest

from gsplit_enhance.kaldi.matrices import RowBlocks, read_matrix
from gsplit_enhance.kaldi.tables import TableReader, TableWriter

RNG = np.random.default_rng(0)
MATRICES = {
    key: RNG.normal(size=(rows, 5)).astype("f4") * 10 for key, rows in [("a", 20), ("b", 1), ("é", 9)]
}


@pytest.fixture(autouse=True)
def archive(kaldi, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with TableWriter("ark,scp:x.ark,x.scp") as writer:
        for key, matrix in MATRICES.items():
            writer.write(key, matrix)


def assert_reads_like_kaldi(sh, rspecifier, keys, atol=0.0):
    sh(f"copy-feats '{rspecifier}' ark:reference.ark")
    ours, theirs = list(TableReader(rspecifier)), list(TableReader("ark:reference.ark"))
    assert [key for key, _ in ours] == [key for key, _ in theirs] == list(keys)
    for (_, found), (_, expected) in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=atol, strict=True)
        assert found.flags.writeable
        assert found.flags.c_contiguous


@pytest.mark.parametrize(
    "rspecifier",
    [
        "ark:x.ark",
        "scp:x.scp",
        "ark:cat x.ark |",
        "scp:cat x.scp|",
        "ark,b,bg,ns,ncs,no,np:x.ark",
        "s,cs,o,p,t,scp:x.scp",
        "ark:copy-feats ark:x.ark ark,t:- |",
        "ark:cat x.ark; echo |",
    ],
)
def test_specifier_forms(sh, rspecifier):
    assert_reads_like_kaldi(sh, rspecifier, MATRICES)


@pytest.mark.parametrize("method", range(1, 8))
def test_compressed_matrices(sh, method):
    sh(f"copy-feats --compress=true --compression-method={method} ark:x.ark ark,scp:c.ark,c.scp")
    assert_reads_like_kaldi(sh, "ark:c.ark", MATRICES, atol=1e-5)
    assert_reads_like_kaldi(sh, "scp:c.scp", MATRICES, atol=1e-5)


def test_double_matrices(sh):
    sh("compute-cmvn-stats ark:x.ark ark:double.ark")
    assert_reads_like_kaldi(sh, "ark:double.ark", MATRICES)


@pytest.mark.parametrize(
    "text",
    [
        "a [ 0 1.5 ]\nb [ 1e-05 1.5 ]\n",
        "a [ ]\nb  [\n 1 2\n 3 4 ]\n",
        "a [\r\n 1 2\r\n 3 4 ]\r\nb [ 5 ]\r\n",
        "a\t[ 1\t2 ]\nb\n[ 3 4 ]",
        "\na [ 1 ]\n\n  b [ 1 2 ; 3 4 ]\n\n",
        "a [ inf -1E3 2. ]\nb [\n\n 1 2 \n ]\n",
    ],
)
def test_text_archives(sh, tmp_path, text):
    (tmp_path / "t.ark").write_bytes(text.encode())
    assert_reads_like_kaldi(sh, "ark:t.ark", "ab")


@pytest.mark.parametrize(
    "location",
    [
        "x.ark:2",
        "x.ark:2[3:7]",
        "x.ark:2[3:3,1:4]",
        "x.ark:2[:,0:0]",
        "x.ark:2[5:22]",
        "one.mat",
        "cat one.mat |",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_scp_entries_even_when_repeated(sh, tmp_path, location, newline):
    sh("copy-matrix x.ark:2 one.mat")
    (tmp_path / "r.scp").write_bytes(f"k1 {location}{newline}k2\t{location}{newline}".encode())
    assert_reads_like_kaldi(sh, "scp:r.scp", ["k1", "k2"])


@pytest.mark.parametrize("bad", ["missing.ark:2", "false |", "x.ark:3", "x.ark:99999"])
def test_permissive_scp_skips_only_the_bad_entry(sh, tmp_path, bad):
    (tmp_path / "p.scp").write_text(f"k1 x.ark:2\nk2 {bad}\nk3 x.ark:2\n")
    assert_reads_like_kaldi(sh, "scp,p:p.scp", ["k1", "k3"])


def test_permissive_archive_stops_at_a_cut(sh):
    assert_reads_like_kaldi(sh, "ark,p:head -c -10 x.ark |", "ab")


@pytest.mark.parametrize("matrix_range", ["[5:23]", "[20:21]", "[0:1,0:5]", "[3:2]", "[1]"])
def test_ranges_that_kaldi_refuses(sh, tmp_path, matrix_range):
    (tmp_path / "r.scp").write_text(f"k x.ark:2{matrix_range}\n")
    [(_, error)] = TableReader("scp:r.scp").entries()
    assert "range" in str(error)
    done = sh("copy-feats scp:r.scp ark,t:-", check=False)
    assert done.returncode or "[ ]" in done.stdout


@pytest.mark.parametrize("uninitialised", [b"\0\0\0\0", b"\xff\xff\xff\xff"])
def test_entries_after_an_empty_compressed_matrix(sh, tmp_path, uninitialised):
    sh("printf 'a [ ]\nb [ 1 2 ]\n' | copy-feats --compress=true ark:- ark:c.ark")
    before, token, after = (tmp_path / "c.ark").read_bytes().partition(b"CM ")
    (tmp_path / "c.ark").write_bytes(before + token + uninitialised + after[4:])
    assert [(key, matrix.shape) for key, matrix in TableReader("ark:c.ark")] == [("a", (0, 0)), ("b", (1, 2))]


@pytest.mark.parametrize(
    ("wspecifier", "rspecifier"),
    [
        ("ark:w.ark", "ark:w.ark"),
        ("ark,t,f:w.ark", "ark:w.ark"),
        ("ark,scp:w.ark,w.scp", "scp:w.scp"),
        ("ark,scp,t:w x.ark,| cat > w.scp", "scp:w.scp"),
        ("ark:| gzip > w.gz", "ark:gunzip -c w.gz |"),
        ("scp:files.scp", "scp:files.scp"),
    ],
)
def test_kaldi_reads_what_we_write(sh, tmp_path, wspecifier, rspecifier):
    (tmp_path / "files.scp").write_text("a a.mat\nempty e.mat\nblocks b.mat\n")
    matrix = MATRICES["a"]
    with TableWriter(wspecifier) as writer:
        writer.write("a", np.asfortranarray(matrix, float))
        writer.write("empty", np.zeros((0, 13)))
        writer.write("blocks", RowBlocks(matrix.shape, iter([matrix[:7], matrix[7:]])))
    sh(f"copy-feats '{rspecifier}' ark:back.ark")
    back = dict(TableReader("ark:back.ark"))
    np.testing.assert_array_equal(back["a"], matrix)
    np.testing.assert_array_equal(back["blocks"], matrix)
    assert back["empty"].shape == (0, 0)


def test_our_archive_and_scp_are_byte_for_byte_kaldis(sh):
    sh("mv x.ark ours.ark; mv x.scp ours.scp; copy-feats ark:ours.ark ark,scp:x.ark,x.scp")
    sh("cmp x.ark ours.ark && cmp x.scp ours.scp")


@pytest.mark.parametrize("flags", ["", ",t"])
def test_vectors(sh, flags):
    with TableWriter(f"ark{flags}:v.ark") as writer:
        writer.write("v", np.array([1.5, -2.0]))
    sh(f"copy-vector ark:v.ark ark{flags}:w.ark")
    assert read_matrix("w.ark:2").tolist() == [[1.5, -2.0]]
    sh("echo 'k [ 1 2 ; 3 4.5 ]' | matrix-sum-rows ark:- ark:sums.ark")
    assert read_matrix("sums.ark:2").tolist() == [[4, 6.5]]
