"""What every recipe gets from recipes/lib/recipe.sh."""

import shlex

import pytest
from resources import ROOT

RECIPE = f"""#!/usr/bin/env bash
# Usage: a toy recipe
. '{ROOT}/recipes/lib/recipe.sh'
note() {{ echo "$2$job" >>"$1/trace"; }}
pipe() {{ test ! -e broken | cat; note "$1" b; }}
first() {{ run_jobs 1 "$work/log/first" note "$work" a; }}
second() {{ run_jobs 1 "$work/log/second" pipe "$work"; }}
size=1
parse_recipe_options size "$@"
run_stage 1 first "$size"
run_stage 2 second
"""

# Like Kaldi's launchers, this one hands its arguments to a shell as they are, with no pipefail.
SITE_LAUNCHER = """#!/usr/bin/env bash
log=${2//JOB/1}
shift 2
bash -c "( ${*//JOB/1} ) >$log 2>&1"
"""


@pytest.fixture
def run(sh, tmp_path):
    for name, text in {"run.sh": RECIPE, "site.sh": SITE_LAUNCHER}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    return lambda options, check=True: sh(f"./run.sh {options}", tmp_path, check)


@pytest.mark.parametrize("launcher", ["run-jobs", "./site.sh"])
@pytest.mark.parametrize("work", ["plain", "JOB", 'it\'s "é" $(touch hacked) `touch hacked`; *'])
def test_failure_in_mid_pipe_stops_and_a_rerun_resumes(run, tmp_path, launcher, work):
    options = f"--cmd {launcher} --work {shlex.quote(work)}"
    (tmp_path / "broken").touch()
    done = run(options, check=False)
    assert done.returncode == 1
    assert f"{work}/log/second.*.log" in done.stderr
    (tmp_path / "broken").unlink()
    run(options)
    run(options)
    assert (tmp_path / work / "trace").read_text().split() == ["a1", "b1"]
    assert {path.name for path in tmp_path.iterdir()} == {"run.sh", "site.sh", work}


def test_results_are_replaced_only_on_request(run, tmp_path):
    run("--work w")
    assert "Give --stage 1" in run("--work w --size 2", check=False).stderr
    run("--work w --stage 2")
    run("--work=w --size=2 --stage=1 --stop-stage=1")
    run("--work w --size 2")  # the second stage is out of date now
    assert (tmp_path / "w/trace").read_text().split() == ["a1", "b1", "b1", "a1", "b1"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "--work DIR is required"),
        ("--work .", "no recipe made"),
        ("--work a,b", "comma"),
        ("--work w --nj 0", "--nj takes"),
        ("--work w --stage 'a[$(touch w)]'", "--stage takes"),
        ("--work w --PATH x", "unknown option"),
        ("--work w --size", "needs a value"),
        ("--work w stray", "unexpected argument"),
    ],
)
def test_bad_options(run, tmp_path, options, cause):
    done = run(options, check=False)
    assert done.returncode == 1
    assert cause in done.stderr
    assert len(list(tmp_path.iterdir())) == 2


def test_a_config_file_yields_to_the_command_line(run, tmp_path):
    (tmp_path / "settings").write_bytes(b"size=3 # a comment\r\nwork=other\r\nunused=$unset\r\n")
    run("--work w --config settings")
    assert (tmp_path / "w/stages/1").read_text() == "3\n"
    (tmp_path / "settings").write_text("--use-energy=false\n")
    assert "not shell assignments" in run("--work w --config settings", check=False).stderr


def test_a_second_run_in_one_work_directory_is_refused(run, sh, tmp_path):
    run("--work w --stop-stage 1")
    assert "another run" in sh("flock w/stages/.lock ./run.sh --work w", tmp_path, check=False).stderr
    assert (tmp_path / "w/trace").read_text() == "a1\n"


def test_help(run):
    assert run("--help").stderr == "Usage: a toy recipe\n"
