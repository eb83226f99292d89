import contextlib
import io
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from resources import require

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi import sound_file
from gsplit_enhance.kaldi.audio import read_audio
from gsplit_enhance.kaldi.audio_table import AudioReader

SAMPLES = np.random.default_rng(0).integers(-30000, 30000, (8001, 2)).astype(np.int16)
MONO = SAMPLES[:, 0]
LIST_CHUNK = b"LIST\5\0\0\0INFO!\0"


def encoded(samples=MONO, kind="WAV", subtype="PCM_16", endian="FILE"):
    file = io.BytesIO()
    soundfile.write(file, samples / 32768, 8000, subtype, endian, kind)
    return file.getvalue()


def with_lengths(wav, riff=None, data=None):
    at = wav.index(b"data") + 4
    data_field = wav[at : at + 4] if data is None else struct.pack("<I", data)
    return (
        wav[:4]
        + struct.pack("<I", len(wav) - 8 if riff is None else riff)
        + wav[8:at]
        + data_field
        + wav[at + 4 :]
    )


WAV = encoded()


@pytest.fixture(autouse=True, params=["in memory", "on disk"])
def _short_and_long_recordings(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    if request.param == "on disk":
        monkeypatch.setattr(sound_file, "_VALUES_IN_MEMORY", 1000)
        monkeypatch.setattr(sound_file, "_BLOCK_BYTES", 1000)


@pytest.fixture(params=["a", "cat a |"])
def read(request):
    def samples_of(content):
        Path("a").write_bytes(content)
        recording = read_audio(request.param)
        return np.column_stack([channel[:] for channel in recording.channels]).squeeze()

    return samples_of


def read_table(rspecifier, segments=None):
    return {
        key: str(value) if isinstance(value, InputError) else value.channel(0)[:].tolist()
        for key, value in AudioReader(rspecifier, segments).entries()
    }


@pytest.mark.parametrize(
    ("kind", "subtype", "endian", "step"),
    [
        *(("WAV", subtype, "FILE", 0) for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        ("WAV", "PCM_16", "BIG", 0),
        ("WAVEX", "PCM_16", "FILE", 0),
        ("WAV", "PCM_U8", "FILE", 256),
        ("WAV", "ALAW", "FILE", 1024),
        *((kind, "PCM_16", "FILE", 0) for kind in ("AIFF", "RF64", "W64", "FLAC")),
        ("FLAC", "PCM_24", "FILE", 0),
        ("NIST", "PCM_16", "LITTLE", 0),
        ("NIST", "PCM_16", "BIG", 0),
        ("NIST", "ULAW", "FILE", 1024),
    ],
)
def test_every_format_lands_on_the_16_bit_scale_and_is_refused_if_cut(read, kind, subtype, endian, step):
    content = encoded(SAMPLES, kind, subtype, endian)
    np.testing.assert_allclose(read(content), SAMPLES, atol=step, rtol=0)
    Path("cut").write_bytes(content[:-1000])
    with pytest.raises(InputError, match="truncated"):
        read_audio("cut").channel(0)[:]


def id3_tag(size):
    return b"ID3\3\0\0" + bytes(size >> shift & 0x7F for shift in (21, 14, 7, 0)) + b"x" * size


@pytest.fixture(scope="module")
def lossy(sh, tmp_path_factory):
    """Loud noise and then silence, so that the first frames' bit rate understates the length."""
    require(shutil.which("ffmpeg") and shutil.which("sox"), "ffmpeg and sox are not on PATH")
    folder = tmp_path_factory.mktemp("lossy")
    soundfile.write(folder / "a.wav", np.r_[MONO // 2, np.zeros(16000, np.int16), MONO // 2], 16000)
    sh(
        "ffmpeg -v error -i a.wav -q:a 4 counted.mp3 -q:a 4 -write_xing 0 -id3v2_version 0 uncounted.mp3"
        " a.ogg a.opus -c:a libmp3lame mp3.wav && sox a.wav constant.mp3",
        folder,
    )
    return folder


@pytest.mark.parametrize("name", ["counted.mp3", "uncounted.mp3", "constant.mp3", "a.ogg", "a.opus"])
def test_lossy_audio_is_read_whole_or_refused(read, lossy, name):
    content = (lossy / name).read_bytes()
    samples = read(content)
    assert 32002 <= len(samples) < 34000
    assert 0.5 < samples[-6000:-2000].std() / (MONO // 2).std() < 1.2
    for tagged in (id3_tag(200_000) + content, id3_tag(20) + content + b"TAG" + bytes(125)):
        np.testing.assert_array_equal(read(tagged), samples)
    with pytest.raises(InputError, match="truncated"):
        read(content[:-100])


@pytest.mark.parametrize(
    ("name", "between"), [("counted.mp3", b""), ("counted.mp3", b"TAG" + bytes(125)), ("a.ogg", b"")], ids=len
)
def test_joined_lossy_files_are_not_read_in_part(read, lossy, name, between):
    with pytest.raises(InputError, match="joined"):
        read(((lossy / name).read_bytes() + between) * 2)


def test_mp3_inside_wav_is_refused(read, lossy):
    with pytest.raises(InputError, match=r"holds MP3 data.*ffmpeg"):
        read((lossy / "mp3.wav").read_bytes())


@pytest.mark.parametrize(
    "command",
    [
        "sox -V1 constant.mp3 -t {kind} -",
        "sox -V1 constant.mp3 -r 8000 -b 8 -t {kind} -",
        "ffmpeg -v error -i a.wav -f wav - | sox -V1 -t wav - -t {kind} -",
        "ffmpeg -v error -i a.wav -f wav - | sox -V1 -t wav - -r 44100 -c 2 -t {kind} -",
    ],
)
@pytest.mark.parametrize("kind", ["wav", "flac", "sph"])
def test_a_pipe_from_sox_gives_what_its_file_would(sh, lossy, caplog, command, kind):
    command = f"cd {lossy}; " + command.format(kind=kind).replace("sox", "sox -D")
    sh(f"{command.removesuffix('-')} {Path('file').absolute()}")
    np.testing.assert_array_equal(read_audio(command + " |").channel(0)[:], read_audio("file").channel(0)[:])
    assert not caplog.records


@pytest.mark.parametrize("guess", [2, 4000, 16004, 17000, 0x0FFFFFF0, 0xFFFFFFFE])
def test_a_guessed_length_is_ignored_in_a_pipe_only(caplog, guess):
    samples = np.r_[MONO[:2000], np.frombuffer(b"loud", np.int16), MONO[2002:]]  # as if a chunk began here
    Path("a").write_bytes(with_lengths(encoded(samples), (guess + 36) % 2**32, guess))
    np.testing.assert_array_equal(read_audio("cat a |").channel(0)[:], samples)
    assert ("header promised" in caplog.text) == (guess == 0x0FFFFFF0)
    with pytest.raises(InputError, match=r"truncated|more audio follows"):
        read_audio("a")
    with pytest.raises(InputError, match="status 3"):
        read_audio("cat a; exit 3 |")


def test_standard_input_is_a_pipe_or_a_file(sh):
    Path("a").write_bytes(with_lengths(WAV, 17036, 17000))
    command = "python3 -c 'from gsplit_enhance.kaldi.audio import *; print(read_audio(\"-\").duration)'"
    assert sh(f"cat a | {command}").stdout == "1.000125\n"
    assert "truncated" in sh(f"{command} < a 2>&1", check=False).stdout


def test_a_codec_that_cannot_seek(read):
    content = encoded(subtype="GSM610")
    np.testing.assert_array_equal(read(content), soundfile.read(io.BytesIO(content), dtype="int16")[0])


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
@pytest.mark.parametrize(
    ("riff", "data"), [(0, 0), (36, 0), (0xFFFFFFFF,) * 2, (0x7FFFF024, 0x7FFFF000), (0, 2)]
)
def test_unknown_lengths_mean_read_to_the_end(read, subtype, riff, data):
    np.testing.assert_array_equal(read(with_lengths(encoded(subtype=subtype), riff, data)), MONO)


def test_flac_of_unknown_length(read):
    flac = encoded(kind="FLAC")
    np.testing.assert_array_equal(read(flac[:22] + bytes(4) + flac[26:]), MONO)


@pytest.mark.parametrize(
    "content",
    [
        with_lengths(WAV + LIST_CHUNK),
        with_lengths(WAV[:36] + LIST_CHUNK + WAV[36:]),
        with_lengths(WAV[:12] + b"JUNK\2\0\0\0\0\0" + WAV[12:]),
        WAV + LIST_CHUNK,
        WAV + b"TAG" + b"title".ljust(125),
        id3_tag(30) + WAV,
        WAV + bytes(100),
        WAV + b"ID3\3\0\0\0\0\0\0",
    ],
    ids=len,
)
def test_metadata_is_not_audio(read, content):
    np.testing.assert_array_equal(read(content), MONO)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no data"),
        (MONO.tobytes(), "not recognised.*ffmpeg"),
        (encoded(kind="AU"), "AU audio cannot be checked.*ffmpeg"),
        (b"utt " + WAV, "whole archive.*FILE:OFFSET"),
        (b"\0BFM " + bytes(10), "these are features"),
        (WAV[:30], "truncated"),
        (WAV[:44], "truncated"),
        (WAV[:-1001], "truncated"),
        (id3_tag(30) + WAV[:-1001], "truncated"),
        (encoded(kind="FLAC")[:-1000], "truncated"),
        (encoded(kind="FLAC") * 2, "joined"),
        (WAV + WAV, "more audio follows"),
        (WAV[:16] + b"\xff" * 4 + WAV[20:], "corrupt"),
        (WAV[:22] + bytes(2) + WAV[24:], "cannot decode"),
        (encoded(np.r_[MONO, np.nan], subtype="FLOAT"), "NaN"),
        (encoded(kind="NIST").replace(b"-s3 pcm", b"-s26 pcm,embedded-shorten-v2.00"), "sph2pipe"),
        (encoded(kind="FLAC")[:21] + b"\xff" + encoded(kind="FLAC")[22:], "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_audio_names_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize("command", ["cat a; exit 3 |", "head -c 4000 a; exit 3 |", "exit 3 |"])
def test_a_failed_pipe_gives_no_audio(command):
    Path("a").write_bytes(with_lengths(WAV, 0, 0))
    with pytest.raises(InputError, match="status 3"):
        read_audio(command)


@pytest.mark.parametrize("rspecifier", ["ark:a", "ark:cat a |"])
def test_archives(rspecifier):
    entries = [WAV, with_lengths(WAV + LIST_CHUNK), encoded(subtype="PCM_24"), with_lengths(WAV, 0, 0)]
    Path("a").write_bytes(b"".join(b"%d %b" % pair for pair in enumerate(entries)))
    assert read_table(rspecifier) == dict.fromkeys("0123", MONO.tolist())
    for content, cause in (
        (b"a " + WAV[:-2], "key a: .*truncated"),
        (b"a " + with_lengths(WAV, 0, 0) + b"b " + WAV, "key a: .*another WAV follows"),
        (b"a " + with_lengths(WAV, len(WAV)) + b"long_key_name " + WAV, "key a: .*lengths disagree"),
    ):
        Path("a").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            read_table(rspecifier)


def test_no_file_stays_open(read):
    def lowest_free_descriptor():
        with Path("a").open("rb") as file:
            return file.fileno()

    read(WAV)
    before = lowest_free_descriptor()
    for content in (WAV, encoded(kind="FLAC")[:-1000], WAV[:22] + bytes(2) + WAV[24:]) * 20:
        with contextlib.suppress(InputError):
            read(content)
    assert lowest_free_descriptor() <= before


def test_lists_as_people_save_them():
    Path("café du nord; $(touch x).wav").write_bytes(WAV)
    Path("wav.scp").write_bytes("\ufeff\r\nré\tcafé du nord; $(touch x).wav  \r\n\r\n".encode())
    Path("segments").write_bytes("\ufeffa\tré\t0.10007  0.3 \r\n\r\nb ré .5 -1 0".encode())
    assert read_table("scp:wav.scp") == {"ré": MONO.tolist()}
    assert read_table("scp:wav.scp", "segments") == {"a": MONO[801:2400].tolist(), "b": MONO[4000:].tolist()}
    assert not Path("x").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bad r 0.5 0.55", "less than 0.1 s"),
        ("bad r 0.5 1.6", "past the recording's end"),
        ("bad r 1.1 -1", "past the recording's end"),
        ("bad r 0.5 0.4", "invalid"),
        ("bad r nan 1", "invalid"),
        ("bad r 0,1 0,5", "expected 'recording start end"),
        ("bad r 0", "expected 'recording start end"),
        ("bad r 0 1 A", "expected 'recording start end"),
        ("bad r 0 1 1", "no channel 1"),
        ("bad absent 0 1", "no entry for absent"),
        ("bad r 0 1\nbad r 0 1", "duplicate key"),
    ],
)
def test_a_bad_segment_does_not_stop_the_others(line, cause):
    Path("a").write_bytes(WAV)
    Path("segments").write_text(f"{line}\ngood r 0.5 1.4\n")
    utterances = read_table("scp:echo r a |", "segments")
    assert utterances["bad"].startswith("segments, line ")
    assert cause in utterances["bad"]
    assert utterances["good"] == MONO[4000:].tolist()


@settings(max_examples=250, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    content=st.sampled_from(
        [encoded(MONO[:1500], kind) for kind in ("WAV", "WAVEX", "FLAC", "NIST", "AIFF")]
    ),
    edits=st.lists(st.tuples(st.integers(0, 160), st.integers(0, 255)), max_size=4),
    length=st.integers(0, 5000),
    in_archive=st.booleans(),
)
def test_damaged_headers_give_audio_or_an_input_error(content, edits, length, in_archive):
    damaged = bytearray(content)
    for position, value in edits:
        damaged[position] = value
    Path("a").write_bytes(b"key " * in_archive + damaged[: length or None])
    with contextlib.suppress(InputError):
        recording = dict(AudioReader("ark:a"))["key"] if in_archive else read_audio("a")
        assert len(recording.channel(0)[:]) == round(recording.duration * recording.rate)
