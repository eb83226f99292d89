"""train-slds, its distributed form, and enhance-features."""

import filecmp
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile

from gsplit_enhance import Enhancer, load_model, save_model, train_model
from gsplit_enhance.enhance import sample, training
from gsplit_enhance.kaldi.tables import TableReader, TableWriter

TRAIN = "train-slds --mfcc-config=mfcc.conf --preset=paper"


def write(name, matrices):
    with TableWriter(f"ark:{name}") as writer:
        for index, matrix in enumerate(matrices):
            writer.write(f"u{index:02}", matrix)


def read(name):
    return dict(TableReader(f"ark:{name}"))


@pytest.fixture(autouse=True)
def folder(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mfcc.conf").write_text("--sample-frequency=8000\n--use-energy=false\n--dither=0\n")
    write("train.ark", toy.train)
    write("noisy.ark", [toy.noisy, toy.noisy[:90], toy.clean, toy.noisy[30:]])
    for preset in ("paper", "fast"):
        save_model(toy.model(preset), f"{preset}.mdl")


@pytest.mark.parametrize("preset", ["paper", "fast"])
def test_training_is_seeded_and_equals_the_python_api(sh, preset):
    command = f"{TRAIN} --preset={preset} --num-passes=4 --tracker-steps=300"
    log = sh(f"{command} ark:train.ark again.mdl").stderr
    assert filecmp.cmp("again.mdl", f"{preset}.mdl", shallow=False)
    likelihoods = [float(value) for value in re.findall(r"log-likelihood (\S+)", log)]
    assert len(likelihoods) == 4
    assert likelihoods == sorted(likelihoods)
    sh(f"{command} --seed=1 ark:train.ark other.mdl")
    assert not filecmp.cmp("other.mdl", "again.mdl", shallow=False)


@pytest.mark.parametrize("preset", ["paper", "fast"])
def test_jobs_and_an_update_equal_one_more_pass(sh, toy, preset):
    write("a.ark", toy.train[:15])
    write("b.ark", toy.train[15:])
    sh(f"for j in a b; do slds-acc-stats {preset}.mdl ark:$j.ark $j.acc; done")
    sh(f"slds-est {preset}.mdl 5.mdl a.acc b.acc")
    found, expected = (
        load_model("5.mdl").regimes,
        train_model(toy.train, toy.options, preset, num_passes=5, tracker_steps=1).regimes,
    )
    np.testing.assert_allclose(found.offsets, expected.offsets, atol=5e-3)
    np.testing.assert_allclose(found.transitions, expected.transitions, atol=1e-3)
    assert (
        "a.acc: the statistics were accumulated with another"
        in sh("slds-est 5.mdl x a.acc", check=False).stderr
    )


def test_training_keeps_a_bounded_sample(toy, monkeypatch, caplog):
    monkeypatch.setattr(sample, "MAX_VALUES", 13 * 2000)
    monkeypatch.setattr(training.logger, "handlers", [caplog.handler])
    with caplog.at_level("INFO", training.logger.name):
        train_model(toy.train, toy.options, "paper", num_passes=0)
    assert 1500 < int(re.search(r"on (\d+) frames", caplog.text)[1]) <= 2000


@pytest.mark.parametrize(
    ("preset", "options", "overrides", "lookahead"),
    [
        (
            "paper",
            "--num-splits=2 --eta-ratio=0.5 --gamma=opt --num-iters=1",
            {"num_splits": 2, "eta_ratio": 0.5, "num_iters": 1},
            None,
        ),
        ("paper", "--num-directions=2 --gamma=0.2", {"num_directions": 2, "gamma": 0.2}, None),
        ("fast", "--contrast=0 --num-threads=3 --mfcc-config=mfcc.conf", {"contrast": 0}, None),
        ("fast", "--max-lookahead=20", {}, 20),
    ],
)
def test_options_override_the_model(sh, toy, preset, options, overrides, lookahead):
    sh(f"enhance-features {options} --write-variances=ark:v.ark 'cat {preset}.mdl |' ark:noisy.ark ark:m.ark")
    noisy, means, variances = read("noisy.ark"), read("m.ark"), read("v.ark")
    assert list(means) == list(variances) == list(noisy)
    for key, features in noisy.items():
        expected = Enhancer(toy.model(preset), **overrides).enhance(features, lookahead)
        np.testing.assert_array_equal([means[key], variances[key]], expected)
        assert not np.array_equal(means[key], Enhancer(toy.model(preset)).enhance(features).means)


def test_a_job_uses_one_thread_whatever_the_environment_says(sh):
    count = "ark:| grep Threads /proc/$PPID/status > threads; cat > /dev/null"
    sh(f"OMP_NUM_THREADS=8 OPENBLAS_NUM_THREADS=8 enhance-features fast.mdl ark:noisy.ark '{count}'")
    assert Path("threads").read_text().split() == ["Threads:", "1"]


def test_a_bad_utterance_is_named_and_the_others_go_on(sh, toy):
    write("mixed.ark", [toy.noisy, toy.noisy[:, :12], toy.noisy * np.nan, toy.noisy])
    done = sh("enhance-features fast.mdl ark:mixed.ark ark:out.ark", check=False)
    assert done.returncode == 1
    assert re.search(r"mixed.ark: key u01: .*dimension 12.*\n.*key u02: .*NaN", done.stderr)
    assert list(read("out.ark")) == ["u00", "u03"]
    sh("enhance-features fast.mdl ark,p:mixed.ark ark:out.ark")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("enhance-features absent.mdl ark:noisy.ark ark:out", "cannot open absent.mdl"),
        ("enhance-features noisy.ark ark:noisy.ark ark:out", "noisy.ark: not a gsplit-enhance model"),
        ("enhance-features builtin:44k ark:noisy.ark ark:out", "builtin:16k.* builtin:8k"),
        (
            "enhance-features --mfcc-config=builtin:16k paper.mdl ark:noisy.ark ark:out",
            "--sample-frequency=16000",
        ),
        ("enhance-features --eta-ratio=2 paper.mdl ark:noisy.ark ark:out", "--eta-ratio=2.0 must be"),
        ("enhance-features --gamma=best paper.mdl ark:noisy.ark ark:out", "a number or opt"),
        ("enhance-features --max-lookahead=-1 paper.mdl ark:noisy.ark ark:out", "--max-lookahead"),
        ("enhance-features paper.mdl ark:noisy.ark ark:paper.mdl", "both an input and an output"),
        (f"{TRAIN} ark:train.ark train.ark", "both an input and an output"),
        (f"{TRAIN} ark:train.ark mfcc.conf", "both an input and an output"),
        (f"{TRAIN} ark:train.ark no/folder/out", "no/folder/out"),
        (f"{TRAIN} --num-regimes=100000 ark:train.ark out", "1 to 4096 regimes"),
        (f"{TRAIN} 'ark:apply-cmn ark:train.ark ark:- |' out", "key u00: .*mean has been removed"),
        (f"{TRAIN} 'ark:head -c 30000 train.ark |' out", "key u0"),
    ],
)
def test_bad_input_is_explained_and_changes_no_file(sh, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = sh(command, check=False)
    assert done.returncode
    assert re.search(message, done.stderr)
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture
def an4_scp(shared_data):
    lines = []
    for path in sorted((shared_data / "an4/test").iterdir())[::10]:
        soundfile.write(f"{path.stem}.wav", *soundfile.read(path, dtype="int16"))
        lines.append(f"{path.stem} {path.stem}.wav\n")
    Path("wav.scp").write_text("".join(lines))


@pytest.mark.parametrize(
    ("extractor", "cause"),
    [
        ("compute-plp-feats", "PLP"),
        ("compute-plp-feats --use-energy=false --cepstral-scale=10", "PLP"),
        ("compute-mfcc-feats", "use-energy=true"),
        ("compute-fbank-feats --num-mel-bins=13", "filter banks"),
    ],
)
def test_a_table_from_another_extractor_reaches_no_output(sh, kaldi, an4_scp, extractor, cause):
    sh(f"{extractor} scp:wav.scp ark:wrong.ark")
    for command in (
        "enhance-features builtin:16k ark,p:wrong.ark ark:-",
        "train-slds --preset=paper --mfcc-config=builtin:16k ark:wrong.ark -",
        "slds-acc-stats builtin:16k ark:wrong.ark -",
    ):
        done = sh(command, check=False)
        assert (done.returncode, done.stdout) == (255, "")
        assert re.search(f"ERROR.*wrong.ark: key .*{cause}", done.stderr)


def test_a_table_normalised_as_a_whole_is_refused_but_one_of_quiet_audio_is_not(sh, toy):
    noisy = [
        toy.features(toy.speech + level * np.random.default_rng(0).normal(size=len(toy.speech)))
        for level in (3, 1000)
    ]
    table = [features for features in noisy for _ in range(15)]
    mean = np.concatenate(table).mean(axis=0)
    write("normalised.ark", [features - mean for features in table])
    write("quiet.ark", [features - mean * np.eye(13)[0] for features in table])
    done = sh("enhance-features fast.mdl ark:normalised.ark ark:-", check=False)
    assert (done.returncode, done.stdout) == (255, "")
    assert "mean has been removed" in done.stderr
    assert "Done 30 utterances" in sh("enhance-features fast.mdl ark:quiet.ark ark:out.ark").stderr


@pytest.mark.parametrize(("wrong", "status"), [(2, 1), (130, 255)])
def test_misfits_after_a_sound_opening_fail_alone_or_as_a_majority(sh, toy, wrong, status):
    write("mixed.ark", toy.train * 3 + [toy.noisy - toy.noisy.mean(axis=0)] * wrong)
    done = sh("enhance-features fast.mdl ark:mixed.ark ark:out.ark", check=False)
    assert re.search("key u120: .*mean has been removed", done.stderr)
    assert (done.returncode, Path("out.ark").exists()) == (status, status == 1)


def test_dither_alone_is_named_in_a_sound_table_and_refused_as_a_table(sh, toy):
    drowned = [toy.features(np.random.default_rng(seed).normal(size=8000)) for seed in range(4)]
    write("some.ark", [*drowned, toy.noisy])
    write("all.ark", drowned)
    assert re.search("key u03: .*32768", sh("enhance-features fast.mdl ark:some.ark ark:out.ark").stderr)
    done = sh("enhance-features fast.mdl ark:all.ark ark:-", check=False)
    assert (done.returncode, done.stdout) == (255, "")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            "enhance-features --gamma=1 fast.mdl ark:noisy.ark ark:out",
            "--gamma has no effect.*--num-splits=1",
        ),
        (f"{TRAIN} --tracker-steps=9 ark:train.ark out", "--tracker-steps has no effect.*--preset"),
    ],
)
def test_an_option_with_no_effect_is_named_and_the_work_is_done(sh, command, message):
    assert re.search(f"WARNING.*{message}", sh(command).stderr)
    assert Path("out").stat().st_size


def test_avx2_alone_gives_the_same_features(sh, toy):
    if "avx2" not in sh("cat /proc/cpuinfo", check=False).stdout:
        pytest.skip("this CPU is not known to have AVX2")
    sh("enhance-features fast.mdl ark:noisy.ark ark:native.ark")
    sh(
        "export NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma && "
        "enhance-features fast.mdl ark:noisy.ark ark:avx2.ark"
    )
    np.testing.assert_allclose(read("avx2.ark")["u00"], read("native.ark")["u00"], atol=0.02)


def test_between_real_kaldi_programs(sh, kaldi, shared_data):
    Path("wav.scp").write_text(f"utt {shared_data}/an4/test/fcaw-cen1.flac\n")
    sh(
        "compute-mfcc --config=builtin:16k scp:wav.scp ark:- | "
        "copy-feats --compress ark:- ark,scp:c.ark,c.scp && "
        "enhance-features builtin:16k scp:c.scp ark:- | add-deltas ark:- ark:out.ark"
    )
    found, given = read("out.ark")["utt"], read("c.ark")["utt"]
    assert found.shape == (len(given), 39)
    assert 0 < (found[:, :13] - given).var() < 0.1 * given.var(axis=0).mean()


def test_noisy_speech_is_refused_unless_the_check_is_off_and_some_of_it_is_warned_of(sh, toy):
    write("all.ark", [toy.noisy] * 8)
    done = sh(f"{TRAIN} ark:all.ark out.mdl", check=False)
    assert done.returncode == 255
    assert re.search("all.ark: the speech seems noisy", done.stderr)
    assert not Path("out.mdl").exists()
    sh(f"{TRAIN} --check-clean=false ark:all.ark out.mdl")
    write("some.ark", [toy.noisy] * 4 + toy.train[:8])
    assert "some of the speech seems noisy" in sh(f"{TRAIN} ark:some.ark out.mdl").stderr
    assert "seems noisy" not in sh(f"{TRAIN} ark:train.ark out.mdl").stderr


def siren(rate):
    """Two tones in turn, which none of the made-up noises is like."""
    time = np.arange(4 * rate) / rate
    return np.sin(2 * np.pi * np.where(time % 0.2 < 0.1, 700, 1700) * time) / 2


def test_recorded_noise_is_learned_at_any_level_and_rate(sh, toy):
    soundfile.write("siren.wav", np.append(np.zeros(8000), siren(16000)), 16000)
    options = "--preset=fast --num-passes=4 --tracker-steps=300"
    sh(f"echo siren siren.wav | {TRAIN} {options} --noise=scp:- ark:train.ark siren.mdl")
    noisy = toy.features(toy.speech + 2 * toy.speech.std() * siren(8000)[: len(toy.speech)])
    taught, untaught = (Enhancer(load_model(name)).enhance(noisy).means for name in ("siren.mdl", "fast.mdl"))
    assert toy.error(taught) < 0.7 * toy.error(untaught)


@pytest.mark.parametrize(
    ("samples", "rate", "preset", "message"),
    [
        (np.zeros(8000), 8000, "fast", "key hum: the noise is silent"),
        (np.ones(500) / 2, 8000, "fast", "key hum: the noise is shorter"),
        (siren(4000), 4000, "fast", "key hum: the noise is at 4000 Hz"),
        (siren(8000), 8000, "paper", "--noise needs a preset with a tracker"),
    ],
    ids=["silent", "short", "narrow", "paper"],
)
def test_useless_noise_is_refused(sh, samples, rate, preset, message):
    soundfile.write("hum.wav", samples, rate)
    done = sh(f"echo hum hum.wav | {TRAIN} --preset={preset} --noise=scp:- ark:train.ark out", check=False)
    assert done.returncode
    assert message in done.stderr
    assert not Path("out").exists()
