import io

import numpy as np
import pytest
import soundfile

from gsplit_enhance.corpus.mixing import active_speech_power, add_noise, to_16_bits
from gsplit_enhance.corpus.synthetic import NOISE_KINDS, synthetic_noise, synthetic_speech

RATE = 8000


def decibels(ratio):
    return 10 * np.log10(ratio)


def plain_p56(samples):
    """Method B sample by sample, on a ladder of thresholds 6 dB apart."""
    decay, hangover = np.exp(-1 / (0.03 * RATE)), round(0.2 * RATE)
    ladder = 2.0 ** np.arange(15)
    active, since = np.zeros(15), np.full(15, hangover)
    first = second = 0.0
    for value in np.abs(samples):
        first = decay * first + (1 - decay) * value
        second = decay * second + (1 - decay) * first
        since = np.where(second >= ladder, 0, since + 1)
        active += since < hangover
    levels = decibels(samples @ samples / active[active > 0])
    margins = levels - decibels(ladder[active > 0] ** 2)
    return np.interp(15.9, margins[::-1], levels[::-1])


def test_level_agrees_with_a_plain_transcription():
    speech = synthetic_speech(1)
    assert decibels(active_speech_power(speech, RATE)) == pytest.approx(plain_p56(speech), abs=0.05)


def test_level_of_a_tone_ignores_pauses_and_offset():
    tone = 1000 * np.sin(np.arange(10 * RATE))
    padded = np.concatenate([np.zeros(20 * RATE), tone, np.zeros(20 * RATE)]) + 500
    assert decibels(active_speech_power(padded, RATE) / (1000**2 / 2)) == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize("kind", NOISE_KINDS)
@pytest.mark.parametrize("seconds", [0.5, 10])
def test_snr_is_as_stated(kind, seconds):
    speech = synthetic_speech(2)
    noisy = add_noise(speech, synthetic_noise(kind, 0, seconds=seconds), -5, RATE, np.random.default_rng(0))
    assert decibels(active_speech_power(speech, RATE) / (noisy - speech).var()) == pytest.approx(-5, abs=1e-6)


def test_loud_signals_are_turned_down_whole():
    samples, gain = to_16_bits(np.array([65534.0, -1000.0]))
    assert (samples.tolist(), round(gain, 2)) == ([32767, -500], -6.02)
    assert to_16_bits(np.array([32767.0]))[1] == 0


@pytest.fixture
def audio(tmp_path):
    for key, samples in {"a": synthetic_speech(0), "b": synthetic_speech(0), "z": np.zeros(900)}.items():
        soundfile.write(tmp_path / f"{key}.wav", to_16_bits(samples)[0], RATE)
    soundfile.write(tmp_path / "noise.flac", to_16_bits(synthetic_noise("pink", 0, 16000))[0], 16000)
    (tmp_path / "wav.scp").write_text("a a.wav\nb b.wav\n")
    (tmp_path / "out.scp").write_text("a a.out\nb b.out\nz z.out\n")
    return tmp_path


def read(path):
    return soundfile.read(io.BytesIO(path.read_bytes()), dtype="int16")[0].astype(float)


def test_command_depends_on_seed_and_key_alone(sh, audio):
    sh("add-noise --snr=10 noise.flac scp:wav.scp scp:out.scp", audio)
    speech, first, second = read(audio / "a.wav"), read(audio / "a.out"), read(audio / "b.out")
    assert plain_p56(speech) - decibels((first - speech).var()) == pytest.approx(10, abs=0.1)
    assert not np.array_equal(first, second)
    sh("add-noise --snr=10 noise.flac 'scp:tail -n 1 wav.scp |' scp:out.scp", audio)
    assert np.array_equal(read(audio / "b.out"), second)
    sh("add-noise --snr=10 --seed=1 noise.flac scp:wav.scp scp:out.scp", audio)
    assert not np.array_equal(read(audio / "b.out"), second)


def test_command_reports_clipping_and_silence(sh, audio):
    done = sh("echo z z.wav | cat wav.scp - | add-noise --snr=-30 noise.flac scp:- scp:out.scp", audio, False)
    assert done.returncode == 1
    assert "key a: turned down" in done.stderr
    assert "key z: the speech is silent" in done.stderr
    assert (np.abs(read(audio / "a.out")) == 32767).sum() == 1
    assert (
        "z.wav: the recording is silent"
        in sh("add-noise --snr=0 z.wav scp:wav.scp ark:x", audio, False).stderr
    )


def test_kaldi_reads_the_archive(sh, kaldi, audio):
    sh("add-noise --snr=10 noise.flac scp:wav.scp ark,scp:noisy.ark,noisy.scp", audio)
    expected = sh("wav-to-duration scp:wav.scp ark,t:-", audio).stdout
    for table in ("ark:noisy.ark", "scp:noisy.scp"):
        assert sh(f"wav-to-duration --read-entire-file {table} ark,t:-", audio).stdout == expected
