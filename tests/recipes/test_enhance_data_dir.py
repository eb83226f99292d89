"""What enhance-data-dir makes of a directory, and what it refuses."""

import io
import shlex
import shutil

import numpy as np
import pytest
import soundfile
from resources import ROOT
from step_site import Site

NARROW = "--sample-frequency=8000 --use-energy=false"
HIRES = f"{NARROW} --num-mel-bins=40 --num-ceps=40 --low-freq=40 --high-freq=-200"
FBANK = "--sample-frequency=8000 --num-mel-bins=30 --frame-shift=12.5"
CEPSTRAL = "enhance-data-dir --nj 1 builtin:8k"
GENERAL = "enhance-data-dir --nj 1 builtin:general"


@pytest.fixture
def site(sh, tmp_path):
    return Site(sh, tmp_path)


def kaldi_features(options, kind="mfcc"):
    return f"""compute-{kind}-feats {options} scp:data/wav.scp ark:- |
        copy-feats --compress=true ark:- ark,scp:$PWD/raw.ark,data/feats.scp"""


def config(options):
    return options.replace(" ", "\n") + "\n"


def assert_same(first, second):
    assert list(first) == list(second)
    for key in first:
        np.testing.assert_array_equal(first[key], second[key])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--high-freq=-200", "its values differ"),
        ("--sample-frequency=16000 --allow-upsample=true", "its values differ"),
        ("--frame-shift=15", "it has 66 frames, not 98"),
    ],
)
def test_the_audio_exposes_another_front_end(site, kaldi, options, cause):
    site.data_dir()
    site.run(kaldi_features(f"{NARROW} {options}"))
    assert f"key s0-0: {cause}" in site.refusal(f"{CEPSTRAL} data out")
    assert not (site / "out/feats.scp").exists()


def test_one_archive_of_another_front_end_is_found_despite_the_config(site, kaldi):
    site.data_dir(4)
    site.write("data/conf/mfcc.conf", config(NARROW))
    site.run(
        f"""{kaldi_features(NARROW)}; sed -i /s0-2/d data/feats.scp
        grep s0-2 data/wav.scp | compute-mfcc-feats {NARROW} --low-freq=100 scp:- ark,scp:other.ark,- \\
          >>data/feats.scp"""
    )
    assert "key s0-2" in site.refusal(f"{CEPSTRAL} data out")
    assert "key s0-2" in site.refusal("train-slds-jobs data exp")
    site.run(f"{CEPSTRAL} --check-audio false data out")


def test_harmless_differences_from_the_audio_pass(site, kaldi):
    """Another rate and volume of the audio, other edges, and warp factors that came later."""
    site.data_dir(rate=16000)
    site.run(kaldi_features(f"{NARROW} --allow-downsample=true --snip-edges=false"))
    site.write("data/spk2warp", "s0 0.9\ns1 1.1\n")
    soundfile.write(site / "0.wav", soundfile.read(site / "0.wav")[0] / 2, 16000)
    assert "WARNING" not in site.run(f"{CEPSTRAL} data out")


def test_rows_cut_from_a_longer_matrix_pass(site, kaldi):
    site.data_dir(1)
    site.run(f"{kaldi_features(NARROW)}; sed -i 's/s0-0/cut/; s/$/[21:88]/' data/feats.scp")
    site.write("data/segments", "cut s0-0 0.205 0.9\n")
    site.write("data/utt2spk", "cut s\n")
    assert "WARNING" not in site.run(f"{CEPSTRAL} data out")


def test_a_check_that_cannot_be_made_is_announced_and_a_second_pass_refused(site):
    site.data_dir()
    site.run(f"compute-mfcc {NARROW} scp:data/wav.scp ark,scp:raw.ark,data/feats.scp; rm *.wav")
    assert "cannot stand in" in site.run(f"{CEPSTRAL} data out")
    site.run("mkdir copy; cp out/{utt2spk,feats.scp} copy; cp out/vars.scp data")
    for source in ("copy", "data"):
        assert "enhanced already" in site.refusal(f"{CEPSTRAL} {source} twice")


@pytest.mark.parametrize(("kind", "options"), [("mfcc", HIRES), ("fbank", FBANK)])
def test_the_general_model_takes_the_front_end_that_made_the_features(site, kaldi, kind, options):
    site.data_dir(entry="cat {} |")
    site.write("data/conf/mfcc.conf", config(NARROW))  # left by an earlier make_mfcc.sh
    site.write(f"conf/{kind}_hires.conf", config(options))
    site.write("data/utt2warp", "s0-0 0.9\ns1-1 1.1\n")
    options += " --vtln-map=ark:data/utt2warp"
    site.run(
        f"""{kaldi_features(options, kind)}
        enhance-data-dir builtin:general data out
        compute-{kind} {options} --enhance=builtin:general --write-variances=ark,scp:v.ark,vars.scp \\
          scp:data/wav.scp ark,scp:$PWD/f.ark,feats.scp; sed -i "s| | $PWD/|" vars.scp
        compute-cmvn-stats --spk2utt=ark:out/spk2utt scp:feats.scp ark,scp:$PWD/c.ark,cmvn.scp"""
    )
    for name in ("feats.scp", "vars.scp"):
        assert_same(site.table(f"out/{name}"), site.table(name))
    np.testing.assert_allclose(site.table("out/cmvn.scp")["s1"], site.table("cmvn.scp")["s1"], rtol=1e-4)
    assert [path.name for path in (site / "out/conf").iterdir()] == [f"{kind}.conf"]
    assert (site / "out/frame_shift").read_text() == {"mfcc": "0.01\n", "fbank": "0.0125\n"}[kind]


def audio_of(site, name):
    """As Kaldi reads it."""
    result = {}
    for key in (site / name).read_text().split("\n")[:-1]:
        site.write("one.scp", key + "\n")
        site.run("wav-copy scp:one.scp ark:one.ark")
        key, _, wav = (site / "one.ark").read_bytes().partition(b" ")
        result[key.decode()] = soundfile.read(io.BytesIO(wav), dtype="int16")[0]
    return result


def test_wav_scp_gives_enhanced_audio_whether_piped_or_stored(site, kaldi):
    site.record("it's $a.wav", 0)
    site.record("b.wav", 1)
    site.write("data/wav.scp", "../r/1 it's $a.wav\nr2 cat b.wav | cat |\n")
    site.run("printf '%s b.wav\\n' r3 r5 | wav-copy scp:- ark,scp:w.ark,- >>data/wav.scp")
    site.write("data/segments", "a ../r/1 0 0.5\nb r2 0 0.5\nc r2 0.4 1\nd r3 0 1\n")
    site.write("data/utt2spk", "a s\nb s\nc s\nd s\n")
    site.write("fbank.conf", config(FBANK))
    step = "enhance-data-dir --strength 0.8 --fbank-config fbank.conf builtin:general data"
    site.run(
        f"""{step} piped; {step} --write-audio true stored
        head -n 3 data/wav.scp | enhance-audio --strength=0.8 builtin:general scp:- ark,scp:e.ark,e.scp"""
    )
    expected = audio_of(site, "e.scp")
    assert not np.array_equal(expected["r2"], soundfile.read(site / "b.wav", dtype="int16")[0])
    for name in ("piped", "stored"):
        assert_same(audio_of(site, f"{name}/wav.scp"), expected)
        assert (site / name / "segments").read_text() == (site / "data/segments").read_text()
        assert (site / name / "utt2num_frames").read_text() == "a 39\nb 39\nc 47\nd 79\n"
        site.run(f"rm {name}/{{feats,vars}}.scp")
        assert "enhanced already" in site.refusal(f"{GENERAL} {name} twice")
    assert len(list((site / "stored/archives").rglob("*.wav"))) == 3


def test_audio_alone_replaces_everything_that_came_from_the_noisy_features(site):
    site.data_dir()
    site.write("data/conf/mfcc.conf", config(NARROW))
    site.run(f"{GENERAL} data out")
    site.run(f"compute-mfcc {HIRES} scp:data/wav.scp ark,scp:raw.ark,data/feats.scp")
    assert "dimension 40, not 13" in site.refusal(f"{GENERAL} data other")
    assert "Only audio" in site.run(f"rm -r data/conf; {GENERAL} --overwrite true data out")
    files = {
        path.name
        for path in (site / "out").rglob("*")
        if path.is_file() and path.parent.name in ("out", "conf")
    }
    assert files == {"wav.scp", "utt2spk", "spk2utt"}
    for line in (site / "out/wav.scp").read_text().splitlines():
        assert soundfile.info(line.split(maxsplit=1)[1]).frames == 8000


@pytest.mark.parametrize("write_audio", ["false", "true"])
def test_a_model_file_awkward_paths_and_a_bad_recording(site, kaldi, write_audio):
    site.record("a.wav", 0, seconds=0.3)
    site.write("data/wav.scp", "a a.wav\nb absent.wav\n")
    site.write("data/segments", "".join(f"a{n} a 0 0.2\n" for n in range(20)) + "b b 0 1\n")
    site.write("data/utt2spk", "".join(f"a{n} s\n" for n in range(20)) + "b s\n")
    shutil.copy(ROOT / "gsplit_enhance/builtin/general.mdl", site / "my.mdl")
    out = 'JOB\'s "é" $dir'
    options = f"--permissive true --write-audio {write_audio} --mfcc-config builtin:8k"
    site.run(f"enhance-data-dir {options} my.mdl data {shlex.quote(out)}; rm my.mdl")
    assert len(site.table(f"{out}/feats.scp")) == 20
    assert {key: len(samples) for key, samples in audio_of(site, f"{out}/wav.scp").items()} == {"a": 2400}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{CEPSTRAL} --write-audio true", "need builtin:general"),
        (f"{CEPSTRAL} --strength 0.5", "--strength needs"),
        (f"{GENERAL} --mfcc-config data/utt2spk --fbank-config data/utt2spk", "not both"),
        (f"mkdir data/conf; touch data/conf/{{mfcc,fbank}}.conf; {GENERAL}", "several front ends"),
        (f"mv data/wav.scp data/feats.scp; {GENERAL}", "has no wav.scp"),
    ],
)
def test_contradictions_are_refused(site, command, cause):
    site.data_dir(1)
    assert cause in site.refusal(f"{command} data out")
