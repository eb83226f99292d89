"""The launcher, here and on a real Slurm."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from resources import require

AWKWARD = 'it\'s a "dir" $(touch hacked) 100%'


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """A prefix that runs a command inside a private cluster."""
    require(all(map(shutil.which, ("sbatch", "unshare", "nsenter"))), "Slurm is not installed")
    can_isolate = subprocess.run(["unshare", "-n", "-u", "true"], capture_output=True).returncode == 0
    require(os.geteuid() == 0 and can_isolate, "a private Slurm needs root, for its network namespace")
    folder = tmp_path_factory.mktemp("slurm")
    command = ["unshare", "-n", "-u", "bash", Path(__file__).with_name("slurm_cluster.sh"), folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cluster:
        assert cluster.stdout.readline() == "ready\n", [log.read_text() for log in folder.glob("*.log")]
        yield f"nsenter -n -u -t {cluster.pid} env SLURM_CONF={folder}/slurm.conf"


@pytest.fixture(params=["local", "slurm"])
def launcher(request):
    return "run-jobs" if request.param == "local" else f"{request.getfixturevalue('slurm')} run-jobs --slurm"


def test_jobs_get_their_number_log_and_one_thread(sh, launcher, tmp_path):
    log, out = shlex.quote(f"{AWKWARD}/x.JOB.log"), shlex.quote(f"{AWKWARD}/out.JOB")
    command = rf"echo nJOB 'two  words' \$OMP_NUM_THREADS \| tee {out}"
    sh(f"OMP_NUM_THREADS=8 {launcher} --mem 100M JOB=2:4 {log} {command}", tmp_path)
    for number in (2, 3, 4):
        assert (tmp_path / AWKWARD / f"out.{number}").read_text() == f"n{number} two  words 1\n"
        assert f"\nn{number} two  words 1\n" in (tmp_path / AWKWARD / f"x.{number}.log").read_text()
    assert [path.name for path in tmp_path.iterdir()] == [AWKWARD]


def test_one_task_failing_in_mid_pipe_fails_the_run(sh, launcher, tmp_path):
    done = sh(rf"{launcher} --max-jobs-run 3 JOB=1:3 x.JOB.log test JOB != 2 \| cat", tmp_path, check=False)
    assert done.returncode == 1
    assert "see x.2.log" in done.stderr
    assert "Ended (code 1)" in (tmp_path / "x.2.log").read_text()
    assert "Ended (code 0)" in (tmp_path / "x.1.log").read_text()


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (r"echo one two \| awk '{print \$2}'", "two"),
        ("""echo one two \\| awk '{print "<" $2}'""", "<two"),
        ("printf '[%s]' '' 'a $OMP_NUM_THREADS'", "[][a 1]"),
        ('echo "it\'s  here"', "it's  here"),
    ],
)
def test_arguments_are_quoted_as_by_run_pl(sh, tmp_path, command, output):
    sh(rf"run-jobs log {command} \> out", tmp_path)
    assert (tmp_path / "out").read_text().strip() == output


@pytest.mark.parametrize(
    "options",
    [
        "JOB=1:2 --num-threads 2 --max-jobs-run 1",
        "--max-jobs-run 1 --gpu 0 -V JOB=1:2 -pe smp 4 --num-threads=2 -tc 5",
        "--config conf/queue.conf -l ram=2G --num-threads 2 --max-jobs-run 1 JOB=1:2 --",
    ],
)
def test_options_stand_on_either_side_of_the_range(sh, tmp_path, options):
    command = r"mkdir busy \&\& sleep 0.2 \&\& echo JOB \$OMP_NUM_THREADS --mem \>\> out \&\& rmdir busy"
    sh(f"run-jobs {options} JOB.log {command}", tmp_path)
    assert (tmp_path / "out").read_text() == "1 2 --mem\n2 2 --mem\n"


@pytest.fixture
def mock_slurm(tmp_path):
    """A prefix under which sbatch and scancel only record their calls."""
    scripts = {
        "sbatch": 'cat >script; echo "$@" >options; echo "77;other"; touch submitted; exec sleep 600',
        "scancel": 'echo "$@" >cancelled',
    }
    (tmp_path / "bin").mkdir()
    for name, text in scripts.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    return "PATH=$PWD/bin:$PATH"


def test_a_large_array_has_a_short_script_and_is_cancelled_on_its_own_cluster(sh, mock_slurm, tmp_path):
    script = f"""{mock_slurm} run-jobs --slurm JOB=1:9000 --gpu 1 log/JOB.log echo job JOB &
        until [[ -e submitted ]] || ! kill -0 $!; do sleep 0.05; done
        kill $!; wait $!; SLURM_ARRAY_TASK_ID=8999 bash script"""
    sh(script, tmp_path)
    assert (tmp_path / "cancelled").read_text() == "--clusters=other 77\n"
    assert {"--array=1-9000", "--gres=gpu:1"} < set((tmp_path / "options").read_text().split())
    assert (tmp_path / "script").stat().st_size < 1000
    assert "\njob 8999\n" in (tmp_path / "log/8999.log").read_text()


def test_slurm_is_not_left_to_guess_at_another_launchers_option(sh, mock_slurm, tmp_path):
    done = sh(f"{mock_slurm} run-jobs --slurm -l ram=2G log true", tmp_path, check=False)
    assert "unknown options: -l ram=2G" in done.stderr
    assert not (tmp_path / "submitted").exists()


def test_no_job_starts_after_a_failure(sh, tmp_path):
    sh(r"run-jobs --max-jobs-run 1 JOB=1:3 x.JOB.log touch ran.JOB \; test JOB != 2", tmp_path, check=False)
    assert sorted(path.name for path in tmp_path.glob("ran.*")) == ["ran.1", "ran.2"]


def test_single_job_with_more_threads(sh, tmp_path):
    sh(r"run-jobs --num-threads 2 log/x.log echo \$OMP_NUM_THREADS JOB \> out", tmp_path)
    assert (tmp_path / "out").read_text() == "2 JOB\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("JOB=1:2 x.log true", "share the log"),
        ("JOB=3:2 x.JOB.log true", "rising range"),
        ("JOB=1:999999999 x.JOB.log true", "at most"),
        ("JOB=1: x.JOB.log true", "not a range"),
        ("JOB=1:2 x.JOB.log", "expected"),
    ],
)
def test_bad_arguments(sh, tmp_path, arguments, cause):
    done = sh(f"run-jobs {arguments}", tmp_path, check=False)
    assert done.returncode == 1
    assert cause in done.stderr
    assert not list(tmp_path.iterdir())


def test_slurm_refusal_is_reported(sh, slurm, tmp_path):
    done = sh(f"{slurm} run-jobs --slurm --sbatch --partition=none x.log true", tmp_path, check=False)
    assert done.returncode == 1
    assert "partition" in done.stderr


def test_slurms_own_reason_is_shown(sh, slurm, tmp_path):
    log = shlex.quote(f"{AWKWARD}a/x.log")
    done = sh(rf"{slurm} run-jobs --slurm {log} scancel \$SLURM_JOB_ID \; sleep 30", tmp_path, check=False)
    assert done.returncode == 1
    assert "CANCELLED" in done.stderr


def test_tasks_cancelled_in_the_queue_count_as_failed(sh, slurm, tmp_path):
    script = f"""{slurm} run-jobs --slurm --sbatch --hold JOB=1:2 held.JOB.log true &
        timeout 60 bash -c 'until {slurm} squeue --name=held | grep held; do sleep 0.1; done'
        {slurm} scancel --name=held; wait $!"""
    assert "2 of 2 jobs did not succeed" in sh(script, tmp_path, check=False).stderr


def test_slurm_jobs_are_cancelled_with_the_launcher(sh, slurm, tmp_path):
    script = rf"""{slurm} run-jobs --slurm JOB=1:2 long.JOB.log touch started \; sleep 200 &
        timeout 60 bash -c 'until [[ -e started ]]; do sleep 0.1; done'
        kill $!; wait $!
        {slurm} squeue --noheader --states=all --name=long --array --format=%T"""
    states = sh(script, tmp_path).stdout.split()
    assert states
    assert set(states) <= {"CANCELLED", "COMPLETING"}
