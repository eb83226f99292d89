"""enhance-features --num-threads."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gsplit_enhance import save_model
from gsplit_enhance.kaldi.tables import TableWriter

LAUNCHER = Path(__file__).resolve().parents[2] / "bin/enhance-features"


@pytest.fixture(autouse=True)
def folder(toy, tmp_path, monkeypatch):
    """A slow first utterance, so that later batches overtake it, and one bad utterance."""
    monkeypatch.chdir(tmp_path)
    save_model(toy.model("fast"), "fast.mdl")
    with TableWriter("ark:noisy.ark") as writer:
        writer.write("long", toy.noisy[list(range(100)) * 500])
        for index in range(200):
            writer.write(f"u{index}", toy.noisy[index % 50 :, : 12 if index == 70 else 13])


def test_the_output_is_that_of_one_core(sh):
    for count in (1, 3):
        options = f"--num-threads={count} --write-variances=ark:v{count}.ark"
        done = sh(
            f"enhance-features {options} fast.mdl ark:noisy.ark 'ark:| cat > m{count}.ark'", check=False
        )
        assert done.returncode == 1
        assert "key u70: the features have dimension 12" in done.stderr
        assert "Done 200 utterances" in done.stderr
    sh("cmp m1.ark m3.ark && cmp v1.ark v3.ark")


def test_head_ends_it_quietly(sh):
    command = "enhance-features --print-args=false --num-threads=2 fast.mdl ark:noisy.ark ark:- | head -c 4"
    done = sh(command, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (141, "long", "")


def children(pid):
    listed = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True)
    return [int(word) for word in listed.stdout.split()]


@pytest.mark.parametrize(
    ("victim", "number", "status"),
    [
        ("parent", signal.SIGKILL, -signal.SIGKILL),
        ("parent", signal.SIGTERM, 143),
        ("group", signal.SIGTERM, 143),
        ("group", signal.SIGINT, 130),
        ("worker", signal.SIGKILL, 255),
    ],
)
def test_a_kill_leaves_no_output_and_no_worker(victim, number, status):
    Path("out.ark").write_text("previous")
    archive = Path("noisy.ark").read_bytes()
    with subprocess.Popen(
        [sys.executable, LAUNCHER, "--num-threads=2", "fast.mdl", "ark:-", "ark:out.ark"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background shells ignore it
    ) as job:
        job.stdin.write(archive[:200_000])
        job.stdin.flush()
        workers = children(job.pid)  # they start before the input is read
        os.kill({"parent": job.pid, "group": -job.pid, "worker": workers[0]}[victim], number)
        # Workers share standard error, so it ends only when they all have.
        _, log = job.communicate(archive[200_000:], timeout=60)
    assert job.returncode == status
    assert b"Traceback" not in log
    assert (b"a worker of --num-threads was killed" in log) == (victim == "worker")
    assert Path("out.ark").read_text() == "previous"
