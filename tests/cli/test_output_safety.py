"""A job that fails or is killed leaves the previous outputs, and nothing that looks complete."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gsplit_enhance.kaldi.output import open_output
from gsplit_enhance.kaldi.tables import TableReader, TableWriter

LAUNCHER = Path(__file__).resolve().parents[2] / "bin" / "apply-cmn"
OUTPUTS = ["out.ark", "out.scp", "var.ark", "var.scp"]
WITH_VARIANCES = "--variances=ark:v.ark --write-variances=ark,scp:var.ark,var.scp"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Inputs larger than any pipe's buffer, and the outputs of an earlier job."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    with TableWriter("ark,scp:x.ark,x.scp", "ark:v.ark") as writer:
        for number in range(8):
            writer.write(f"utt{number}", rng.normal(size=(2000, 13)), rng.uniform(1, 2, (2000, 13)))
    for name in OUTPUTS:
        Path(name).write_text("previous")


def snapshot():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def count(rspecifier):
    return len(list(TableReader(rspecifier)))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            f"ulimit -f 100; apply-cmn {WITH_VARIANCES} ark:x.ark ark,scp:out.ark,out.scp",
            "cannot write out.ark",
        ),
        (f"apply-cmn {WITH_VARIANCES} ark:x.ark ark:/dev/full", "/dev/full: No space left"),
        (f"apply-cmn {WITH_VARIANCES} ark:x.ark 'ark:| cat >/dev/null; exit 4'", "exited with status 4"),
        (f"apply-cmn {WITH_VARIANCES} ark:x.ark 'ark:| true'", "ended before reading"),
        (f"apply-cmn {WITH_VARIANCES} ark:x.ark ark:nowhere/out.ark", "nowhere/out.ark: No such file"),
        (f"apply-cmn {WITH_VARIANCES} ark:x.ark ark:./var.ark", "named as an output twice"),
        ("apply-cmn 'ark:head -c -9 x.ark |' ark,scp:out.ark,out.scp", "key utt7: the data are truncated"),
        ("apply-cmn 'ark:cat x.ark; false |' ark:out.ark", "exited with status 1"),
        ("apply-cmn ark:/dev/null ark:out.ark", "no usable input"),
        ("apply-cmn ark:x.ark ark,scp:-,out.scp", "only point into a regular file"),
        ("apply-cmn ark:x.ark ark:./x.ark", "both an input and an output"),
        ("apply-cmn scp,p:x.scp ark:x.ark", "both an input and an output"),
        ("apply-cmn scp:x.scp ark,scp:out.ark,x.scp", "both an input and an output"),
        ("apply-cmn --utt2spk=out.scp ark:x.ark ark,scp:out.ark,out.scp", "both an input and an output"),
        ("apply-cmn ark:- ark:x.ark < x.ark", "both an input and an output"),
        ("apply-cmn ark:x.ark ark:- >> x.ark", "both an input and an output"),
        (
            "apply-cmn --variances=ark:v.ark --write-variances=ark:v.ark ark:x.ark ark:out.ark",
            "both an input",
        ),
    ],
)
def test_a_failed_job_changes_nothing(sh, command, message):
    before = snapshot()
    done = sh(command, check=False)
    assert done.returncode != 0
    assert message in done.stderr
    assert snapshot() == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_killed_job_changes_nothing(number):
    before = snapshot()
    with subprocess.Popen(
        [sys.executable, LAUNCHER, *WITH_VARIANCES.split(), "ark:-", "ark,scp:out.ark,out.scp"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background shells ignore it
    ) as job:
        job.stdin.write(before["x.ark"][:-9])  # returns only when the job has read most of it
        job.stdin.flush()
        job.send_signal(number)
        job.stdin.close()  # Python acts on a signal that lands between two reads only when the next returns
        assert job.wait() in (128 + number, -number)
        assert b"Traceback" not in job.stderr.read()
    after = snapshot()
    left_behind = after.keys() - before.keys()
    assert all(name.startswith(".") and name.endswith(".partial") for name in left_behind)
    assert bool(left_behind) == (number == signal.SIGKILL)
    assert {name: after[name] for name in before} == before


STALL = "(exec 3>alive; sleep 300; true) | cat"


@pytest.mark.parametrize(
    ("tables", "number"),
    [
        ([f"ark:{STALL} |", "ark:out.ark"], signal.SIGTERM),
        ([f"ark:{STALL} |", "ark:out.ark"], signal.SIGHUP),
        ([f"ark:trap '' TERM; {STALL} |", "ark:out.ark"], signal.SIGTERM),
        (["scp:stalling.scp", "ark:out.ark"], signal.SIGTERM),
        (["ark:x.ark", f"ark:| head -c 9 >/dev/null; {STALL}"], signal.SIGTERM),
    ],
)
def test_a_terminated_job_leaves_no_stalled_command(tables, number):
    Path("stalling.scp").write_text(f"k {STALL} |\n")
    os.mkfifo("alive")
    before = snapshot()
    with (
        subprocess.Popen(
            [sys.executable, LAUNCHER, *tables],
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # nohup ignores it
        ) as job,
        Path("alive").open(),
    ):
        job.send_signal(number)
        _, log = job.communicate(timeout=120)  # the commands share this pipe, so it ends when they all have
    assert job.returncode == 128 + number
    assert b"Traceback" not in log
    assert snapshot() == before


@pytest.mark.parametrize("failing_rename", range(8))
def test_old_and_new_files_are_never_mixed(monkeypatch, failing_rename):
    before, replace, states = snapshot(), Path.replace, []

    def watched_replace(source, target):
        states.append(
            {name: Path(name).read_bytes() == b"previous" for name in OUTPUTS if Path(name).exists()}
        )
        if len(states) == failing_rename + 1:
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", watched_replace)
    with (
        pytest.raises(KeyboardInterrupt),
        TableWriter("ark,scp:out.ark,out.scp", "ark,scp:var.ark,var.scp") as writer,
    ):
        writer.write("k", np.ones((1, 1)), np.ones((1, 1)))
    for state in states:
        assert len(set(state.values())) <= 1
        assert all(name.replace("scp", "ark") in state for name in state)
    assert snapshot() == before


@pytest.mark.parametrize("reader", ["apply-cmn", "copy-feats"])
def test_a_failure_reaches_the_end_of_a_pipeline(kaldi, sh, reader):
    command = f"set +o pipefail; apply-cmn 'ark:head -c -9 x.ark |' ark:- | {reader} ark:- ark:/dev/null"
    done = sh(command, check=False)
    assert done.returncode != 0


def test_head_ends_quietly(sh):
    done = sh("apply-cmn --print-args=false ark:x.ark ark,t:- | head -1", check=False)
    assert (done.stdout, done.stderr) == ("utt0  [\n", "")


@pytest.mark.parametrize(
    "command",
    [
        "apply-cmn ark:x.ark ark:/dev/stdout | cat > got",
        "apply-cmn ark:/dev/stdin ark:/dev/stdout < x.ark > got",
        "mkfifo fifo; cat fifo > got & apply-cmn ark:x.ark ark:fifo; wait; test -p fifo",
        "apply-cmn ark:<(cat x.ark) ark:/dev/fd/3 3> got",
        "ln -s got link; apply-cmn ark:x.ark ark:link; test -L link",
        "cp x.ark got; apply-cmn 'ark:cat got |' ark:got",
        "apply-cmn ark:x.ark 'ark,scp:out.ark,| apply-cmn scp:- ark:got'",
        "sed 's/ .*/ cat >\\/dev\\/null; tail -c +6 x.ark |/' x.scp | apply-cmn scp:- ark:got",
    ],
)
def test_special_files(sh, command):
    sh("set -e; " + command)
    assert count("ark:got") == 8


def test_dev_null_takes_any_number_of_outputs(sh):
    sh("apply-cmn --variances=ark:v.ark --write-variances=ark:/dev/null ark:x.ark ark:/dev/null")
    assert Path("/dev/null").is_char_device()


@pytest.mark.parametrize("options", ["", "--utt2spk=utt2spk"])
def test_variances_travel_beside_a_pipe_through_a_fifo(sh, options):
    sh(
        "sed 's/ .*/ speaker/' x.scp > utt2spk; mkfifo fifo;"
        "timeout 30 apply-cmn --variances=ark:v.ark --write-variances=ark:fifo ark:x.ark ark:- |"
        f"timeout 30 apply-cmn {options} --variances=ark:fifo --write-variances=ark:var.ark ark:- ark:out.ark"
    )
    assert Path("var.ark").read_bytes() == Path("v.ark").read_bytes()


def test_stale_variances_from_an_earlier_run_of_a_pipeline_are_refused(sh):
    done = sh(
        "cp v.ark var.ark; apply-cmn --variances=ark:v.ark --write-variances=ark:var.ark ark:x.ark ark:- |"
        "apply-cmn --variances=ark:var.ark --write-variances=ark:/dev/null ark:- ark:out.ark",
        check=False,
    )
    assert "var.ark was rewritten while being read" in done.stderr
    assert Path("out.ark").read_text() == "previous"


def test_a_single_file_keeps_its_permissions_and_survives_failure():
    Path("out.ark").chmod(0o640)
    with pytest.raises(ZeroDivisionError), open_output("out.ark") as stream:
        stream.write(b"half" * (1 // 0))
    assert Path("out.ark").read_text() == "previous"
    with open_output("out.ark") as stream:
        stream.write(b"new")
    assert Path("out.ark").read_text() == "new"
    assert Path("out.ark").stat().st_mode & 0o777 == 0o640
