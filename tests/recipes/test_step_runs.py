"""How steps start, stop and resume."""

import os
import shlex
from pathlib import Path

import pytest
from step_site import Site

from gsplit_enhance.steps.fingerprint import fingerprint

ONE_AT_A_TIME = "--cmd 'run-jobs --max-jobs-run 1'"


@pytest.fixture
def site(sh, tmp_path):
    return Site(sh, tmp_path)


@pytest.mark.parametrize("entry", ["a", "a:0", "a:0[0:9]", "cat a |", "/bin/cat 'a' | sox - -t wav - |"])
def test_a_fingerprint_follows_the_file_even_if_its_size_and_date_are_restored(tmp_path, monkeypatch, entry):
    monkeypatch.chdir(tmp_path)
    script, audio = Path("scp"), Path("a")
    script.write_text(f"key {entry}\n")
    audio.write_text("old")
    first, status = fingerprint(script, []), audio.stat()
    assert fingerprint(script, []) == first
    while audio.stat().st_ctime_ns == status.st_ctime_ns:
        audio.write_text("new")
        os.utime(audio, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert fingerprint(script, []) != first


@pytest.mark.parametrize(
    "entry", ["sh a |", "cat a $MORE |", "cat a | xargs cat |", "ffmpeg -f concat -i a - |"]
)
def test_a_command_that_may_read_anything_has_no_lasting_fingerprint(tmp_path, monkeypatch, entry):
    monkeypatch.chdir(tmp_path)
    Path("a").touch()
    Path("scp").write_text(f"key {entry}\n")
    assert fingerprint(Path("scp"), []) != fingerprint(Path("scp"), [])


@pytest.mark.parametrize("setting", ["warps", "--vtln-map=ark:warps", "--config=conf"])
def test_a_fingerprint_follows_the_files_that_settings_name(tmp_path, monkeypatch, setting):
    monkeypatch.chdir(tmp_path)
    for name, text in {"scp": "key scp\n", "conf": "--vtln-map=ark:warps\n", "warps": "key 1\n"}.items():
        Path(name).write_text(text)
    first = fingerprint(Path("scp"), [setting])
    Path("warps").write_text("key 1\n")
    assert fingerprint(Path("scp"), [setting]) == first
    Path("warps").write_text("key 2\n")
    assert fingerprint(Path("scp"), [setting]) != first


def test_only_jobs_with_unchanged_inputs_are_skipped(site):
    site.data_dir(3)
    (site / "1.wav").rename(site / "late.wav")  # it belongs to the last job
    step = f"enhance-data-dir --nj 3 {ONE_AT_A_TIME} builtin:8k data out"
    site.refusal(step)
    site.record("0.wav", 0, seconds=0.5)
    site.run(f"mv late.wav 1.wav; {step}")
    assert (site / "out/utt2num_frames").read_text() == "s0-0 48\ns0-2 98\ns1-1 98\n"
    assert ["earlier run" in (site / f"out/log/enhance.{n}.log").read_text() for n in "123"] == [0, 1, 0]


def test_a_failed_permissive_run_shows_its_cause_and_can_be_repeated(site):
    site.data_dir()
    step = "enhance-data-dir --nj 1 --permissive true builtin:8k data out"
    site.run("mv 1.wav late.wav")
    for _ in range(2):
        assert "cannot open 1.wav" in site.refusal(step)
    site.run(f"mv late.wav 1.wav; {step}")
    assert len(site.table("out/feats.scp")) == 2


def test_permissive_allows_a_job_that_has_only_a_bad_utterance(site):
    site.record("a.wav", 0, seconds=0.3)
    site.write("data/wav.scp", "".join(f"a{n} a.wav\n" for n in range(20)) + "b absent.wav\n")
    site.write("data/utt2spk", "".join(f"a{n} s\n" for n in range(20)) + "b s\n")
    assert "among them b" in site.run("enhance-data-dir --nj 11 --permissive true builtin:8k data out")
    assert len(site.table("out/vars.scp")) == 20


def test_training_starts_again_when_the_features_have_changed(site):
    site.data_dir(6)
    site.write("data/conf/mfcc.conf", "--sample-frequency=8000\n--use-energy=false\n")
    site.write("failing.sh", '#!/bin/sh\ncase $2 in *accumulate*) exit 1; esac; exec run-jobs "$@"\n')
    features = "compute-mfcc --config=data/conf/mfcc.conf scp:data/wav.scp ark,scp:f.ark,data/feats.scp"
    step = "train-slds-jobs --cmd 'sh failing.sh' --train-opts '--preset=paper --num-regimes=2' data exp"
    site.run(features)
    starts = []
    for change in ("true", "rm exp/log/start.*", f"cp 0.wav 1.wav; {features}"):
        assert "accumulate.1 failed" in site.refusal(f"{change}; {step}")
        starts.append((site / "exp/log/start.1.log").exists())
    assert starts == [True, False, True]


def is_running(process):
    status = Path(f"/proc/{process}/stat")
    return status.exists() and ") Z " not in status.read_text()


@pytest.mark.parametrize(("launcher", "signal"), [(ONE_AT_A_TIME, "TERM"), ("--cmd 'sh site.sh'", "INT")])
def test_a_signal_stops_the_jobs_and_until_then_a_second_run_is_refused(site, launcher, signal):
    site.data_dir(entry=shlex.join(["sh", "-c", "echo $$ >>stalled; exec sleep 600", "{}"]) + " | cat |")
    site.write("site.sh", 'bash "$4" 1 & wait; bash "$4" 2\n')  # like run.pl, it passes no signal on
    site.run(
        f"""env --default-signal=INT enhance-data-dir {launcher} builtin:8k data out &
        until [[ -s stalled ]]; do kill -0 $!; sleep 0.05; done
        enhance-data-dir --overwrite true builtin:8k data out 2>second || true
        kill -{signal} $!; wait $! || echo $? >status"""
    )
    assert "another run is writing" in (site / "second").read_text()
    assert int((site / "status").read_text()) > 128
    (stalled,) = (site / "stalled").read_text().split()
    assert not is_running(stalled)
    site.run("flock --nonblock out/log/.lock true")


def test_a_signal_to_the_launcher_stops_its_jobs(site):
    site.run(
        r"""run-jobs --max-jobs-run 1 JOB=1:2 JOB.log sh -c 'echo \$\$ >>stalled; exec sleep 600' \| cat &
        until [[ -s stalled ]]; do kill -0 $!; sleep 0.05; done
        kill $!; ! wait $!"""
    )
    (stalled,) = (site / "stalled").read_text().split()
    assert not is_running(stalled)


def test_jobs_see_what_path_sh_sets(site):
    site.data_dir(1, entry="own-reader {} |")
    site.write("tools/own-reader", '#!/bin/sh\nexec cat "$CORPUS/$1"\n')
    (site / "tools/own-reader").chmod(0o755)
    path = '$PWD/tools:$(dirname "$(command -v python3)"):/usr/bin:/bin'
    site.write("path.sh", f"export CORPUS=$PWD$UNSET PATH={path}\n[ -f absent ] && . absent\n")
    site.run("enhance-data-dir builtin:8k data out")
    assert list(site.table("out/feats.scp")) == ["s0-0"]
