"""Kaldi's command-line conventions and the shared utterance loop, seen through apply-cmn."""

import os
import pty
import termios
from pathlib import Path

import pytest

from gsplit_enhance.kaldi.tables import TableReader

GOOD = "a [\n 1\n 5 ]\nb [\n 2\n 4 ]\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("x.ark").write_text(GOOD)
    Path("on.conf").write_bytes(b"# a comment\r\n\r\n--norm_vars=true  # another\r\n")
    Path("off.conf").write_text("--norm-vars=false\n")
    Path("unknown.conf").write_text("--colour=red\n")
    Path("spaced.conf").write_text("norm-vars true\n")


@pytest.mark.parametrize(
    ("options", "normalised"),
    [
        ("", False),
        ("--norm-vars", True),
        ("--NORM_vars=T --verbose=2 --", True),
        ("--norm-vars=1 --norm-vars=False", False),
        ("--config=on.conf", True),
        ("--config=on.conf --config=off.conf", False),
        ("--norm-vars=f --config=on.conf", False),
    ],
)
def test_options(sh, options, normalised):
    done = sh(f"apply-cmn {options} ark:x.ark ark,t:-")
    assert done.stdout.startswith("a  [\n  -1 \n  1 ]\n" if normalised else "a  [\n  -2 \n  2 ]\n")
    assert done.stderr.startswith("apply-cmn ")
    assert "\nLOG (apply-cmn[" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--help", 0, "Example:"),
        ("", 1, "Usage:"),
        ("ark:x.ark ark:- extra", 1, "Usage:"),
        ("ark:x.ark ark:- --norm-vars", 1, "--norm-vars must come first"),
        ("--norm-vars=yes ark:x.ark ark:-", 255, "expected true or false"),
        ("--verbose=much ark:x.ark ark:-", 255, "not a valid integer"),
        ("--utt2spk ark:utt2spk ark:x.ark ark:-", 255, "--utt2spk=VALUE"),
        ("--config=unknown.conf ark:x.ark ark:-", 255, "unknown.conf: unknown option --colour"),
        ("--config=spaced.conf ark:x.ark ark:-", 255, "spaced.conf, line 1"),
        ("--variances=ark:x.ark ark:x.ark ark:-", 255, "both --variances and --write-variances"),
        ("x.ark ark:-", 255, "not a table specifier"),
        ("ark:nowhere ark:-", 255, "cannot open nowhere"),
        ("ark,p:/dev/null ark:-", 1, "no usable input"),
    ],
)
def test_exit_status_and_messages(sh, arguments, status, message):
    done = sh(f"apply-cmn {arguments}", check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


@pytest.mark.parametrize(("flags", "status"), [("", 1), (",p", 0)])
def test_bad_utterances_do_not_stop_the_others(sh, flags, status):
    Path("x.ark").write_text("n [ 1 nan ]\ne [ ]\nh [ 1e30 ]\n" + GOOD + "a [ 7 ]\n")
    done = sh(f"apply-cmn ark{flags}:x.ark ark:out.ark", check=False)
    assert done.returncode == status
    assert list(dict(TableReader("ark:out.ark"))) == ["a", "b"]
    for message in (
        "x.ark: key n: the features hold NaN or infinity at frame 0, column 1",
        "x.ark: key e: the feature matrix is empty",
        "x.ark: key h: the features hold values as large as 1e+30",
        "x.ark: key a: duplicate key",
        "Done 2 utterances, failed for 4",
    ):
        assert message in done.stderr


@pytest.mark.parametrize(
    ("variances", "status", "message"),
    [
        ("b [ 1 ; 1 ]\na [ 1 ; 1 ]\n", 255, "x.ark has a where v.ark has b"),
        ("a [ 1 ; 1 ]\n", 255, "v.ark ends before key b"),
        (GOOD + "c [ 1 ]\n", 255, "v.ark has c after the end"),
        ("a [ 1 ; 1 ]\nb [ 1 1 ]\n", 1, "key b: the variances have shape (1, 2)"),
        ("a [ 1 ; 1 ]\nb [ 1 ; -1 ]\n", 1, "key b: negative variance at frame 1"),
        ("a [ 1 ; 1 ]\nb [ 1 ; inf ]\n", 1, "key b: the variances hold NaN or infinity"),
    ],
)
def test_variances_must_match_the_features(sh, variances, status, message):
    Path("v.ark").write_text(variances)
    done = sh("apply-cmn --variances=ark:v.ark --write-variances=ark:w.ark ark:x.ark ark:y.ark", check=False)
    assert done.returncode == status
    assert message in done.stderr
    for name in ("w.ark", "y.ark"):
        assert list(dict(TableReader(f"ark:{name}"))) == ["a"] if status == 1 else not Path(name).exists()


@pytest.mark.parametrize("redirection", ["2>&-", "2>&- >&- <&-", "2>/dev/full", "2</dev/null"])
def test_a_job_needs_no_log(sh, redirection):
    sh("apply-cmn ark:x.ark ark:expected")
    sh(f"apply-cmn 'ark:echo noise >&2; cat x.ark |' ark:got {redirection}")
    assert Path("got").read_bytes() == Path("expected").read_bytes()
    assert sh(f"apply-cmn ark:nowhere ark:got {redirection}", check=False).returncode == 255


@pytest.mark.parametrize("arguments", ["ark:x.ark ark:- >&-", "ark:- ark:got <&-"])
def test_data_cannot_use_a_closed_stream(sh, arguments):
    done = sh(f"apply-cmn {arguments}", check=False)
    assert done.returncode == 255
    assert "Bad file descriptor" in done.stderr


def test_the_bar_shows_on_a_terminal_only(sh):
    assert "utterances/s" not in sh("apply-cmn ark:x.ark ark:/dev/null").stderr
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    sh(f"apply-cmn ark:x.ark ark:/dev/null 2> {os.ttyname(terminal)}")
    os.close(terminal)
    with os.fdopen(screen, "rb", 0) as shown:
        assert b"utterances/s" in shown.read(4096)


@pytest.mark.parametrize("command", ["apply-cmn", "append-deltas", "splice-transform", "gmm-est-uncertainty"])
def test_start_up_imports_nothing_slow(sh, command):
    imported = sh(f"PYTHONPROFILEIMPORTTIME=1 {command} --help").stderr
    assert " numpy" in imported
    assert not [
        name for name in ("scipy", "numba", "llvmlite", "matplotlib", "tqdm") if f" {name}" in imported
    ]
