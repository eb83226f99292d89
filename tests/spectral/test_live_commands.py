"""The commands with a live model."""

import os
import select
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from resources import ROOT

from gsplit_enhance import MfccOptions
from gsplit_enhance.corpus.synthetic import synthetic_speech
from gsplit_enhance.kaldi.tables import TableReader

NOISY = (synthetic_speech(0, 16000)[:20001] + np.random.default_rng(0).normal(0, 300, 20001)).astype("<i2")
PATIENCE_SECONDS = 120


@pytest.fixture
def piped():
    """The command between two open pipes. It has answered the first three hops."""
    command = ["enhance-audio", "--print-args=false", "--raw-rate=16000", "builtin:live", "-", "-"]
    with subprocess.Popen(
        [ROOT / "bin" / command[0], *command[1:]],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])},  # noqa: PTH120
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            process.stdin.write(NOISY[:768].tobytes())
            process.opening = received(process, 1024)
            yield process
        finally:
            process.kill()


def received(process, size):
    data = b""
    while len(data) < size:
        assert select.select([process.stdout], [], [], PATIENCE_SECONDS)[0], "the output was held back"
        data += (more := process.stdout.read(size - len(data)))
        assert more, process.stderr.read()
    return data


def test_raw_audio_is_written_as_it_is_read_however_the_bytes_are_split(piped, live):
    data, found, sent = NOISY.tobytes(), piped.opening, 1536
    for size in [1, 511, 513, 3, 1021, 4097]:
        piped.stdin.write(data[sent : sent + size])
        sent += size
        found += received(piped, (sent // 512 - 1) * 512 - len(found))
    rest, log = piped.communicate(data[sent:] + b"\1")
    assert found + rest == live.audio(NOISY, 16000).tobytes()
    assert piped.returncode == 0
    assert b"half a sample" in log


def test_it_ends_quietly_when_its_reader_leaves(piped):
    piped.stdout.close()
    piped.stdin.write(NOISY[:768].tobytes())
    assert piped.wait(PATIENCE_SECONDS) == 128 + signal.SIGPIPE
    assert not piped.stderr.read()


def test_it_ends_quietly_on_an_interrupt(piped):
    piped.send_signal(signal.SIGINT)
    assert piped.wait(PATIENCE_SECONDS) == 128 + signal.SIGINT
    assert not piped.stderr.read()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--raw-rate=16000 builtin:general in.raw out", "cannot stream; use builtin:live"),
        ("--raw-rate=16 builtin:live in.raw out", "16 Hz"),
        ("--raw-rate=16000 builtin:live in.wav out", "in.wav: this audio has a header"),
        ("--raw-rate=16000 builtin:live in.raw out.wav", "the output has no header"),
        ("--raw-rate=16000 builtin:live - out", "found no data"),
        ("--raw-rate=16000 builtin:live 'cat in.raw; false |' out", "exited with status 1"),
        ("--raw-rate=16000 builtin:live in.raw in.raw", "both an input and an output"),
        ("--raw-rate=16000 builtin:live scp:wav.scp ark:out", "not a table"),
    ],
)
def test_mistakes_with_raw_audio_are_named_and_write_nothing(sh, tmp_path, arguments, message):
    NOISY.tofile(tmp_path / "in.raw")
    soundfile.write(tmp_path / "in.wav", NOISY, 16000)
    done = sh("enhance-audio " + arguments, tmp_path, check=False)
    assert done.returncode == 255
    assert message in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.raw", "in.wav"]


def test_long_recordings_on_threads_give_what_the_streams_do(sh, tmp_path, live):
    long = np.tile((NOISY * 30.0).clip(-32768, 32767).astype(np.int16), 10)  # two pieces, which clip
    soundfile.write(tmp_path / "a.wav", np.stack([long, 0 * long], axis=1), 8000)
    soundfile.write(tmp_path / "b.wav", NOISY, 16000)
    (tmp_path / "wav.scp").write_text("a a.wav\nb b.wav\n")
    sh(
        "enhance-audio --num-threads=2 builtin:live a.wav out.wav && "
        "compute-mfcc --num-threads=2 --allow-upsample=true --enhance=builtin:live "
        "--write-variances=ark:v scp:wav.scp ark:f",
        tmp_path,
    )
    stream = live.audio_stream(8000)
    wanted = np.append(stream.push(long), stream.finish())
    np.testing.assert_array_equal(
        soundfile.read(tmp_path / "out.wav", dtype="int16")[0].T, [wanted, 0 * wanted]
    )
    means, variances = (dict(TableReader(f"ark:{tmp_path / name}")) for name in "fv")
    for key, samples, rate in (("a", long, 8000), ("b", NOISY, 16000)):
        stream = live.feature_stream(MfccOptions(), rate, key=key)
        wanted = np.concatenate([stream.push(samples), stream.finish()], axis=1)
        np.testing.assert_allclose([means[key], variances[key]], wanted, rtol=1e-5)
