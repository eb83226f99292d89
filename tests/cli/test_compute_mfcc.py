import re
import sys

import kaldiio
import llvmlite.binding
import numpy as np
import pytest
import recordings
import soundfile

from gsplit_enhance.cli.feature_options import read_mfcc_config
from gsplit_enhance.corpus.mixing import resample, to_16_bits
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.features import compute_mfcc
from gsplit_enhance.frontend.options import MfccOptions

NOISE = np.random.default_rng(0).normal(0, 1000, (16000, 2)).astype(np.int16)


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    """Real 16 kHz speech in wav.scp, and 8 kHz speech in narrow.scp."""
    folder = tmp_path_factory.mktemp("speech")
    for name, rate in (("wav", 16000), ("narrow", 8000)):
        for number in range(4):
            samples = resample(recordings.speech(5 + number)[0], recordings.RATE, rate)
            samples = samples[: 3000 if (rate, number) == (8000, 0) else None]  # for --min-duration
            soundfile.write(folder / f"{name}{number}.wav", to_16_bits(samples)[0], rate)
        (folder / f"{name}.scp").write_text("".join(f"u{n} {name}{n}.wav\n" for n in range(4)))
    (folder / "utt2spk").write_text("u0 a\nu1 a\nu2 b\nu3 c\n")
    (folder / "speaker_warps").write_text("a 0.88\nb 1.1\nc 1\n")
    (folder / "warps").write_text("u0 1.2\nu1 0.9\nu2 1\nu3 0.95\n")
    return folder


@pytest.fixture
def noise(tmp_path):
    soundfile.write(tmp_path / "mono.wav", NOISE[:, 0], 16000)
    soundfile.write(tmp_path / "stereo.wav", NOISE, 16000)
    soundfile.write(tmp_path / "short.wav", NOISE[:399, 0], 16000)
    soundfile.write(tmp_path / "narrow.wav", NOISE[:, 0], 8000)
    (tmp_path / "wav.scp").write_text("a mono.wav\nb stereo.wav\n")
    return tmp_path


def read(path):
    return dict(kaldiio.load_ark(str(path)))


def assert_same_features(folder, tolerance=1e-3):
    ours, theirs = read(folder / "ours.ark"), read(folder / "theirs.ark")
    assert theirs
    assert list(ours) == list(theirs)
    for key in theirs:
        np.testing.assert_allclose(ours[key], theirs[key], atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    "arguments",
    [
        "scp:wav.scp",
        "--sample-frequency=8000 --use-energy=false --window-type=hamming --low-freq=64 scp:narrow.scp",
        "--use-energy=false --num-mel-bins=40 --num-ceps=40 --low-freq=20 --high-freq=-400 scp:wav.scp",
        "--snip-edges=false --htk-compat --window-type=hanning --energy-floor=1e6 scp:wav.scp",
        "--htk-compat --use-energy=false --window-type=sine --cepstral-lifter=0 --subtract-mean scp:wav.scp",
        "--raw-energy=false --window-type=rectangular scp:wav.scp",
        "--window-type=blackman --blackman-coeff=0.4 --remove-dc-offset=false --high-freq=7000 scp:wav.scp",
        "--frame-length=20.6 --frame-shift=12.3 --preemphasis-coefficient=0 --snip-edges=false scp:wav.scp",
        "--vtln-warp=1.15 --vtln-low=200 --vtln-high=7000 --debug-mel --max-feature-vectors=5 scp:wav.scp",
        "--vtln-map=ark:warps scp:wav.scp",
        "--vtln-map=ark:speaker_warps --utt2spk=ark:utt2spk scp:wav.scp",
        "--allow-downsample --sample-frequency=8000 scp:wav.scp",
        "--allow-downsample --sample-frequency=11025 scp:wav.scp",
        "--allow-upsample --high-freq=3800 scp:narrow.scp",
        "--sample-frequency=8000 --min-duration=0.4 scp:narrow.scp",
        "'ark:wav-copy scp:wav.scp ark:- |'",
    ],
)
def test_equals_kaldi_on_real_speech(sh, kaldi, speech, arguments):
    sh(f"compute-mfcc --dither=0 {arguments} ark:ours.ark", speech)
    sh(f"compute-mfcc-feats --dither=0 {arguments} ark:theirs.ark", speech)
    assert_same_features(speech)


@pytest.mark.parametrize(
    "arguments",
    [
        "scp:wav.scp",
        "--num-mel-bins=80 --snip-edges=false --high-freq=-400 scp:wav.scp",
        "--sample-frequency=8000 --num-mel-bins=36 --use-energy --window-type=hamming scp:narrow.scp",
        "--use-energy --htk-compat --raw-energy=false --use-power=false --subtract-mean scp:wav.scp",
        "--use-energy --use-log-fbank=false --vtln-map=ark:warps scp:wav.scp",
        "--use-log-fbank=false --use-power=false --allow-downsample --sample-frequency=8000 scp:wav.scp",
    ],
)
def test_filter_banks_equal_kaldis(sh, kaldi, speech, arguments):
    sh(f"compute-fbank --dither=0 {arguments} ark:ours.ark", speech)
    sh(f"compute-fbank-feats --dither=0 {arguments} ark:theirs.ark", speech)
    ours, theirs = read(speech / "ours.ark"), read(speech / "theirs.ark")
    assert list(ours) == list(theirs)
    for key in theirs:
        np.testing.assert_allclose(ours[key], theirs[key], atol=1e-3, rtol=1e-3)


def test_equals_kaldi_without_padding_to_a_power_of_two(sh, kaldi, speech):
    """Kaldi's general FFT is itself up to 4e-3 from exact; test_mfcc_arrays compares ours with NumPy's."""
    for program, name in (("compute-mfcc", "ours"), ("compute-mfcc-feats", "theirs")):
        sh(f"{program} --dither=0 --round-to-power-of-two=false scp:wav.scp ark:{name}.ark", speech)
    assert_same_features(speech, tolerance=5e-3)


@pytest.mark.parametrize("command", ["compute-mfcc", "compute-fbank"])
def test_has_every_kaldi_option_with_its_default(sh, kaldi, command):
    theirs = re.findall(
        r"--([\w-]+) +: .*\(\w+, default = \"?(.*?)\"?\)\n", sh(f"{command}-feats --help").stderr
    )
    help_text = " ".join(sh(f"{command} --help").stderr.split("Options:")[1].replace("\n  --", "\0").split())
    ours = {re.match(r"[\w-]+", entry)[0]: entry for entry in help_text.split("\0")[1:]}
    assert len(theirs) > 30
    for name, default in theirs:
        shown = re.search(r"\[default: ([^;\]]+)", ours[name])
        assert (shown[1].lower().removesuffix(".0") if shown else "") == default or name == "help"


def test_segments_and_durations_equal_kaldis(sh, kaldi, noise):
    (noise / "segments").write_text("s1 a 0 0.50004\ns2 b 0.12347 -1 1\ns3 b 0.3 1.4 0\ns4 a 0.25 0.75\n")
    sh("wav-copy scp:wav.scp ark,scp:wav.ark,offsets.scp", noise)
    sh(
        "extract-segments scp:wav.scp segments ark:- | "
        "compute-mfcc-feats --dither=0 --write-utt2dur=ark,t:theirs.dur ark:- ark:theirs.ark",
        noise,
    )
    for table in ("scp:wav.scp", "ark:wav.ark", "scp:offsets.scp"):
        sh(
            f"compute-mfcc --dither=0 --segments=segments "
            f"--write-utt2dur=ark,t:ours.dur {table} ark:ours.ark",
            noise,
        )
        assert_same_features(noise)
        assert (noise / "ours.dur").read_text() == (noise / "theirs.dur").read_text()


@pytest.mark.parametrize("energy", ["true", "false"])
def test_htk_files_equal_kaldis(sh, kaldi, noise, energy):
    for program, name in (("compute-mfcc", "ours"), ("compute-mfcc-feats", "theirs")):
        sh(
            f"{program} --dither=0 --output-format=htk --use-energy={energy} scp:wav.scp ark:{name}.htk",
            noise,
        )
        sh(f"copy-feats --htk-in ark:{name}.htk ark:{name}.ark", noise)
    assert_same_features(noise)
    assert (noise / "ours.htk").read_bytes()[:14] == (noise / "theirs.htk").read_bytes()[:14]


def test_runs_as_make_mfcc_calls_it_on_digital_silence(sh, kaldi, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(800_000), 16000)
    for dither, tolerance in ((0, 1e-3), (1, 0.6)):
        (tmp_path / "mfcc.conf").write_text(f"--dither={dither}\n--use-energy=false # C0\n")
        for program, name in (("compute-mfcc", "ours"), ("compute-mfcc-feats", "theirs")):
            command = f"echo a a.wav | {program} --verbose=2 --config=mfcc.conf scp,p:- ark:-"
            sh(f"{command} | copy-feats ark:- ark:{name}.ark", tmp_path)
        ours, theirs = (read(tmp_path / f"{name}.ark")["a"].astype(float) for name in ("ours", "theirs"))
        np.testing.assert_allclose(ours.mean(axis=0), theirs.mean(axis=0), atol=tolerance)
        np.testing.assert_allclose(ours.std(axis=0), theirs.std(axis=0), atol=tolerance)


def test_a_job_split_changes_nothing(sh, noise):
    sh("compute-mfcc scp:wav.scp ark:all.ark", noise)
    sh("for n in 1 2; do sed -n ${n}p wav.scp | compute-mfcc scp:- ark:-; done | cmp - all.ark", noise)


def test_avx2_gives_the_same_features(sh, noise):
    if "+avx2" not in llvmlite.binding.get_host_cpu_features().flatten():
        pytest.skip("this CPU has no AVX2")
    sh("compute-mfcc scp:wav.scp ark:theirs.ark", noise)
    sh("NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma compute-mfcc scp:wav.scp ark:ours.ark", noise)
    assert_same_features(noise, tolerance=1e-4)


def test_channels(sh, noise):
    assert "key b: using channel 0 of 2" in sh("compute-mfcc scp:wav.scp ark:0.ark", noise).stderr
    assert "no channel 1" in sh("compute-mfcc --channel=1 scp,p:wav.scp ark:1.ark", noise).stderr
    for channel in (0, 1):
        expected = compute_mfcc(NOISE[:, channel], MfccOptions(), "b")
        np.testing.assert_array_equal(read(noise / f"{channel}.ark")["b"], expected)


def test_psf_style_and_binary_warps(sh, noise):
    sh("compute-mfcc --style=psf scp:wav.scp ark:psf.ark", noise)
    expected = compute_mfcc(NOISE[:, 0], MfccOptions(style="psf"))
    np.testing.assert_array_equal(read(noise / "psf.ark")["a"], expected)
    (noise / "warps").write_bytes(b"a \0B\4" + np.float32(0.875).tobytes())
    done = sh("compute-mfcc --vtln-map=ark:warps scp,p:wav.scp ark:warped.ark", noise)
    assert "no entry for b" in done.stderr
    expected = compute_mfcc(NOISE[:, 0], MfccOptions(), "a", vtln_warp=0.875)
    np.testing.assert_array_equal(read(noise / "warped.ark")["a"], expected)


@pytest.mark.parametrize(("flag", "status"), [("", 1), (",p", 0)])
def test_bad_utterances_are_reported_by_key_and_the_rest_are_written(sh, noise, flag, status):
    faults = {
        "missing": ("absent.wav", "No such file"),
        "short": ("short.wav", "shorter than one frame"),
        "rate": ("narrow.wav", "8000 Hz.*--allow-upsample"),
        "failed": ("cat mono.wav; false |", "exited with status 1"),
        "partial": ("cut.wav", "truncated"),
        "text": ("wav.scp", "cannot decode the audio"),
        "first": ("mono.wav", "duplicate key"),
    }
    lines = [
        "first mono.wav",
        *(f"{key} {where}" for key, (where, _) in faults.items()),
        "last cat mono.wav |",
    ]
    (noise / "wav.scp").write_text("\n".join(lines))
    (noise / "cut.wav").write_bytes((noise / "mono.wav").read_bytes()[:9000])
    done = sh(f"compute-mfcc --write-utt2dur=ark,t:utt2dur scp{flag}:wav.scp ark:out.ark", noise, check=False)
    assert done.returncode == status
    for key, (_, cause) in faults.items():
        assert re.search(f"wav.scp: key {key}: .*{cause}", done.stderr)
    assert list(read(noise / "out.ark")) == (noise / "utt2dur").read_text().split()[::2] == ["first", "last"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--utt2spk=ark:wav.scp scp:wav.scp ark:out.ark", "--vtln-map"),
        ("--vtln-warp=nan scp:wav.scp ark:out.ark", "VTLN"),
        ("--num-mel-bins=300 scp:wav.scp ark:out.ark", "too many"),
        ("--segments=absent scp:wav.scp ark:out.ark", "absent"),
        ("scp:wav.scp ark:mono.wav", "both an input and an output"),
        ("--segments=segments scp:wav.scp ark:mono.wav", "both an input and an output"),
    ],
)
def test_fatal_errors_touch_no_file(sh, noise, arguments, cause):
    (noise / "segments").write_text("s1 b 0 1\ns2 a 0 1\n")
    before = {path: path.read_bytes() for path in noise.iterdir()}
    done = sh(f"compute-mfcc --print-args=false {arguments}", noise, check=False)
    assert done.returncode == 255
    assert cause in done.stderr
    assert {path: path.read_bytes() for path in noise.iterdir()} == before


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory in Linux's units")
def test_an_hour_of_audio_takes_little_memory(sh, noise):
    with (noise / "hour.wav").open("wb") as file:  # sparse, so it takes no disk space
        size = 3600 * 16000 * 4
        file.write((noise / "stereo.wav").read_bytes()[:40] + size.to_bytes(4, "little"))
        file.truncate(44 + size)
    (noise / "hour.scp").write_text("hour cat hour.wav |\n")
    sh("compute-mfcc scp:wav.scp ark:/dev/null", noise)  # compiling is not what is measured
    report = "import os, resource, sys; os.system(sys.argv[1]); print(resource.getrusage(-1).ru_maxrss)"
    peak_kilobytes = int(sh(f"python -c '{report}' 'compute-mfcc scp:hour.scp ark:out.ark'", noise).stdout)
    assert read(noise / "out.ark")["hour"].shape == (359998, 13)
    assert peak_kilobytes < 220_000  # the audio alone is 230 MB


def test_a_config_file_as_people_save_it(tmp_path):
    text = "\ufeff--Use_Energy=F\t# C0\r\n\r\n --sample-frequency=8000 \r\n"
    text += "--allow-downsample\r\n--verbose=1\n--htk-compat"
    (tmp_path / "mfcc.conf").write_bytes(text.encode())
    expected = MfccOptions(use_energy=False, sample_frequency=8000, htk_compat=True)
    assert read_mfcc_config(str(tmp_path / "mfcc.conf")) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--use-log-fbank=true", "not an option"),
        ("--num-ceps=13.5", "--num-ceps"),
        ("--dither", "--dither"),
        ("--use-energy=yes", "--use-energy"),
        ("--channel=-2", "--channel"),
        ("--num-ceps=40", "--num-mel-bins"),
        ("--subtract-mean", "enhance first"),
    ],
)
def test_a_bad_config_file_is_named(tmp_path, line, cause):
    (tmp_path / "mfcc.conf").write_text(line)
    with pytest.raises(InputError, match=f"mfcc.conf: .*{cause}"):
        read_mfcc_config(str(tmp_path / "mfcc.conf"))
