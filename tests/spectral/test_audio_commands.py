import numpy as np
import pytest
import soundfile

from gsplit_enhance import FbankOptions, MfccOptions
from gsplit_enhance.cli import spool
from gsplit_enhance.corpus.synthetic import synthetic_speech
from gsplit_enhance.kaldi.tables import TableReader

GENERAL = "builtin:general"


def noisy(seed, rate=16000, seconds=1.5):
    speech = np.resize(synthetic_speech(seed, rate), int(seconds * rate))
    return (speech + np.random.default_rng(seed).normal(0, 300, len(speech))).astype(np.int16)


def read(path):
    return dict(TableReader(f"ark:{path}"))


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate("abc"):
        soundfile.write(tmp_path / f"{name}.wav", noisy(seed), 16000)
    (tmp_path / "wav.scp").write_text("a a.wav\nb b.wav\nc c.wav\n")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "options"), [("compute-mfcc", MfccOptions()), ("compute-fbank", FbankOptions())]
)
def test_features_equal_the_python_apis_and_with_no_strength_the_plain_ones(
    sh, folder, enhancer, command, options
):
    sh(f"{command} --enhance={GENERAL} --write-variances=ark:v.ark scp:wav.scp ark:f.ark", folder)
    means, variances = enhancer.features(noisy(1), options, key="b")
    np.testing.assert_array_equal(read(folder / "f.ark")["b"], means)
    np.testing.assert_array_equal(read(folder / "v.ark")["b"], variances)
    sh(f"{command} --enhance={GENERAL} scp:wav.scp ark:- | cmp - f.ark", folder)
    sh(f"{command} scp:wav.scp ark:plain.ark", folder)
    sh(f"{command} --enhance={GENERAL} --strength=0 scp:wav.scp ark:- | cmp - plain.ark", folder)


def test_threads_give_the_same_bytes_on_long_and_segmented_recordings(sh, folder):
    soundfile.write(folder / "a.wav", noisy(0, seconds=140), 16000)  # long enough to stay on disk
    (folder / "segments").write_text("a1 a 0 2\na2 a 1 55\na3 a 137 139\nb1 b 0 1\nc1 c 0.2 -1\n")
    for count in (1, 3):
        options = f"--num-threads={count} --segments=segments"
        sh(
            f"compute-mfcc {options} --enhance={GENERAL} --write-variances=ark:v{count} "
            f"scp:wav.scp ark:f{count}",
            folder,
        )
        sh(f"enhance-audio {options} {GENERAL} scp:wav.scp ark:w{count}", folder)
    sh("cmp f1 f3 && cmp v1 v3 && cmp w1 w3", folder)
    assert [len(matrix) for matrix in read(folder / "v3").values()] == [198, 5398, 198, 98, 128]


@pytest.mark.parametrize("rate", [8000, 22050, 48000])
def test_a_file_keeps_its_length_rate_and_channels(sh, tmp_path, enhancer, rate):
    stereo = np.stack([noisy(0, rate), noisy(1, rate)], axis=1)[:-3]
    soundfile.write(tmp_path / "in.flac", stereo, rate)
    sh(
        f"enhance-audio {GENERAL} in.flac out.wav && enhance-audio --strength=0 {GENERAL} in.flac same.wav",
        tmp_path,
    )
    samples, found_rate = soundfile.read(tmp_path / "out.wav", dtype="int16")
    assert found_rate == rate
    np.testing.assert_array_equal(samples, enhancer.audio(stereo, rate))
    np.testing.assert_array_equal(soundfile.read(tmp_path / "same.wav", dtype="int16")[0], stereo)


def test_kaldi_reads_it_as_a_pipe_in_a_wav_scp_and_as_an_archive(sh, kaldi, folder):
    lines = [f"{key} cat {key}.wav | enhance-audio {GENERAL} - - |\n" for key in "abc"]
    (folder / "piped.scp").write_text("".join(lines))
    sh(f"enhance-audio {GENERAL} scp:wav.scp ark,scp:out.ark,out.scp", folder)
    sh(f"enhance-audio --strength=0 {GENERAL} out.ark:2 - | cmp - <(enhance-audio {GENERAL} a.wav -)", folder)
    sh(
        "wav-copy scp:piped.scp ark:piped.ark && "
        "wav-copy scp:out.scp ark:- | cmp - piped.ark && cmp out.ark piped.ark",
        folder,
    )


@pytest.mark.parametrize(
    "command", [f"enhance-audio {GENERAL}", f"compute-fbank --num-threads=2 --enhance={GENERAL}"]
)
def test_a_bad_recording_is_named_and_the_others_are_written(sh, folder, command):
    soundfile.write(folder / "slow.wav", noisy(0), 2000)
    (folder / "bad.scp").write_text("a a.wav\nb slow.wav\nc absent.wav\nd c.wav\n")
    done = sh(f"{command} scp:bad.scp ark,scp:out.ark,out.scp", folder, check=False)
    assert done.returncode == 1
    assert "bad.scp: key b: the audio is at 2000 Hz" in done.stderr
    assert "bad.scp: key c: absent.wav" in done.stderr
    assert [line.split()[0] for line in (folder / "out.scp").read_text().splitlines()] == ["a", "d"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"enhance-audio {GENERAL} a.wav a.wav", "both an input and an output"),
        (f"enhance-audio {GENERAL} scp:wav.scp scp:wav.scp", "both an input and an output"),
        (f"enhance-audio {GENERAL} wav.scp a.wav", "wav.scp: "),
        (f"enhance-audio {GENERAL} scp:wav.scp a.wav", "must both be tables"),
        (f"enhance-audio {GENERAL} a.wav out.flac", "the output is WAV"),
        (f"enhance-audio --strength=2 {GENERAL} b.wav a.wav", "from 0 to 1"),
        ("enhance-audio builtin:16k b.wav a.wav", "give it to enhance-features"),
        ("compute-mfcc --write-variances=ark:a.wav scp:wav.scp ark:out", "add --enhance"),
        ("compute-fbank --strength=0.5 scp:wav.scp ark:out", "add --enhance"),
        (f"compute-mfcc --config={GENERAL} scp:wav.scp ark:out", "built-in option file"),
        (f"enhance-features {GENERAL} ark:in ark:out", "compute-mfcc --enhance"),
    ],
)
def test_a_mistake_is_explained_and_changes_no_file(sh, folder, command, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = sh(command, folder, check=False)
    assert done.returncode
    assert message in done.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_spool_returns_what_overflowed_to_disk(monkeypatch):
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 100)
    matrix, held = np.arange(90, dtype=np.float32).reshape(30, 3), spool.Spool()
    for rows in np.array_split(matrix, 7):
        held.append(rows)
    assert held.shape == matrix.shape
    for _ in range(2):
        np.testing.assert_array_equal(np.concatenate(list(held.blocks())), matrix)


def test_a_prior_is_averaged_in(sh, folder):
    soundfile.write(folder / "a.wav", noisy(0, seconds=17), 16000)  # two blocks
    compute = "compute-mfcc --config=builtin:16k"
    sh(f"{compute} scp:wav.scp ark:- | enhance-features builtin:16k ark:- ark:cepstral.ark", folder)
    sh(f"{compute} --enhance={GENERAL} scp:wav.scp ark:spectral.ark", folder)
    options = f"--enhance={GENERAL} --prior=builtin:16k --write-variances=ark:v.ark"
    sh(f"{compute} {options} scp:wav.scp ark:f.ark", folder)
    cepstral, spectral, both, variances = (
        read(folder / f"{name}.ark") for name in ("cepstral", "spectral", "f", "v")
    )
    np.testing.assert_allclose(both["b"], (cepstral["b"] + spectral["b"]) / 2, atol=1e-3)
    assert (2 * both["a"] - spectral["a"] - cepstral["a"]).std() < 0.5 * (spectral["a"] - cepstral["a"]).std()
    assert variances["a"].shape == both["a"].shape
    assert variances["a"].min() > 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compute-mfcc --prior=builtin:16k", "add --enhance"),
        (f"compute-mfcc --enhance={GENERAL} --prior=builtin:8k", "--prior=builtin:8k: the front end is not"),
        (f"compute-mfcc --enhance={GENERAL} --prior={GENERAL}", GENERAL),
        (f"compute-mfcc --enhance={GENERAL} --prior=builtin:16k --strength=0.5", "at full --strength"),
        (f"compute-fbank --enhance={GENERAL} --prior=builtin:16k", "is for compute-mfcc"),
    ],
)
def test_a_prior_that_cannot_serve_is_refused(sh, folder, command, message):
    done = sh(f"{command} scp:wav.scp ark:out.ark", folder, check=False)
    assert message in done.stderr.splitlines()[-1]
    assert not (folder / "out.ark").exists()
