"""Damaged and untidy tables: nothing is lost silently, and every error names its cause."""

import pickle
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.option_files import read_option_file
from gsplit_enhance.kaldi.specifiers import parse_rspecifier, parse_wspecifier
from gsplit_enhance.kaldi.tables import TableLookup, TableReader, TableWriter
from gsplit_enhance.kaldi.text import read_text_table, read_utt2spk

KEYS = ["utt1", "utt2", "utt3"]

AS_PEOPLE_SAVE_THEM = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: "".join(line.replace(" ", "\t", 1) for line in text.splitlines(True)),
    "padding": lambda text: "  " + text.replace("\n", " \t\n "),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no last newline": str.rstrip,
}


@pytest.fixture(autouse=True)
def archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with TableWriter("ark,scp:x.ark,x.scp", "ark,t:t.ark", "ark,scp:données 1.ark,spaces.scp") as writer:
        for number, key in enumerate(KEYS):
            writer.write(key, *[np.full((2, 3), number)] * 3)


def read(rspecifier):
    return {key: matrix.tolist() for key, matrix in TableReader(rspecifier)}


@pytest.mark.parametrize("style", AS_PEOPLE_SAVE_THEM)
def test_untidy_files_give_the_clean_result(style):
    def save(text):
        Path("saved").write_bytes(AS_PEOPLE_SAVE_THEM[style](text).encode())
        return "saved"

    assert read("scp:" + save(Path("spaces.scp").read_text())) == read("ark:x.ark")
    assert read("ark:" + save(Path("t.ark").read_text())) == read("ark:x.ark")
    assert read_utt2spk("ark:" + save("a1 Zoë\nb1 b\n")) == {"a1": "Zoë", "b1": "b"}
    assert read_text_table(save("a two  words\nb\n")) == {"a": "two  words", "b": ""}
    assert read_option_file(save("--Use_Energy=false # no\n#--x\n--bare\n")) == [
        ("use-energy", "false"),
        ("bare", None),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a s\nb s\n".encode("utf-16"), "UTF-16"),
        (b"a s\rb s\r", "line 1: carriage return"),
        (b"a s\n\na t\n", "line 3: duplicate key a"),
        (b"s a b\n", "expected one speaker"),
        (b"a\n", "expected one speaker"),
    ],
)
def test_ambiguous_text_tables_are_refused(content, message):
    Path("utt2spk").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_utt2spk("utt2spk")


def test_keys_in_another_encoding_pass_through_unchanged():
    Path("latin.ark").write_bytes(b"caf\xe9 [ 1 ]\n")
    with TableWriter("ark:out.ark") as writer:
        writer.write(*next(iter(TableReader("ark:latin.ark"))))
    assert Path("out.ark").read_bytes().startswith(b"caf\xe9 \0BFM")


@pytest.mark.parametrize(
    ("rspecifier", "message"),
    [
        ("ark:nowhere.ark", "cannot open nowhere.ark: No such file"),
        ("ark,p:nowhere.ark", "cannot open nowhere.ark"),
        ("ark:.", "Is a directory"),
        ("ark:cat x.ark; exit 3 |", "after key utt3: .* exited with status 3"),
        ("ark:head -c 30 x.ark; exit 3 |", "key utt1: .* exited with status 3"),
        ("scp:cat x.scp; exit 3 |", "exited with status 3"),
        ("scp:echo 'k tail -c +6 x.ark; exit 3 |' |", "key k: .* exited with status 3"),
        ("scp:echo lonely |", "key lonely: the line has no file name"),
        ("ark:cat x.ark x.ark |", "key utt1: duplicate key"),
        ("scp:cat x.scp x.scp |", "key utt1: duplicate key"),
        ("ark:x.scp", "key utt1: expected a matrix, found 'x.ark:5"),
        ("scp:x.ark", "found binary data"),
        ("ark:gzip < x.ark |", "not a Kaldi archive"),
        ("ark:printf 'k [ 1 2\n 3 ]' |", "row 2 has 1 values"),
        ("ark:printf 'k [\r 1\r 2 ]\r' |", "carriage return"),
        ("ark:echo 'k [ 1,5 ]' |", "bad number.*1,5"),
    ],
)
def test_faults_are_named(rspecifier, message):
    with pytest.raises(InputError, match=message):
        read(rspecifier)


@pytest.mark.parametrize(
    ("rspecifier", "advice"),
    [
        ("scp:echo k x.ark |", "whole archive: read it as ark:FILE, or .* FILE:OFFSET"),
        ("scp:echo k t.ark |", "whole archive"),
        ("scp:echo 'k cat x.ark |' |", "whole archive"),
        ("scp:x.ark", "this is an archive: read it with ark:"),
        ("ark:x.scp", "list of files: read it with scp:"),
        ("ark:echo k a.wav |", "list of files"),
        *(
            (form, "this is audio: .*compute-mfcc.*enhance-audio")
            for form in (
                "a.wav",
                "ark:a.wav",
                "scp:a.wav",
                "ark:a.flac",
                "scp:echo k a.flac |",
                "scp:echo 'k cat a.wav |' |",
                "ark:printf 'k '; cat a.wav |",
            )
        ),
    ],
)
def test_the_wrong_kind_of_input_is_told_the_next_step(rspecifier, advice):
    for name in ("a.wav", "a.flac"):
        soundfile.write(name, np.zeros(800), 8000)
    with pytest.raises(InputError, match=advice):
        read(rspecifier)


@pytest.mark.parametrize("name", ["x.ark", "t.ark"])
def test_every_cut_inside_an_entry_is_noticed(name):
    data = Path(name).read_bytes()
    ends = [data.index(key.encode()) for key in KEYS] + [len(data)]
    for size in range(len(data)):
        if size not in ends and not (name == "t.ark" and size + 1 in ends):  # a last newline is optional
            Path("cut.ark").write_bytes(data[:size])
            with pytest.raises(InputError, match=r"cut\.ark: .*(truncated|end of the input)"):
                read("ark:cut.ark")


class MakesAFile:
    def __reduce__(self):
        return open, ("unpickled", "w")


def test_pickles_are_never_loaded():
    Path("p.ark").write_bytes(b"k PKL" + pickle.dumps(MakesAFile()))
    for rspecifier in ("ark:p.ark", "scp:echo k p.ark:2 |"):
        with pytest.raises(InputError, match="expected a matrix"):
            read(rspecifier)
    assert not Path("unpickled").exists()


def test_only_explicit_pipes_reach_a_shell():
    name = "$(touch ran);`touch ran`.ark"
    with TableWriter(f"ark,scp:{name},odd.scp") as writer:
        writer.write("$(touch${IFS}ran)|", np.ones((1, 1)))
    assert read("scp:odd.scp") == read(f"ark:{name}") == {"$(touch${IFS}ran)|": [[1.0]]}
    Path("offset.scp").write_text("k touch ran |:0\n")
    with pytest.raises(InputError, match="cannot open"):
        read("scp:offset.scp")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (b"FM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1), "past the limit"),
        (b"FM " + struct.pack("<bibi", 4, 2**24, 4, 32), "truncated"),
        (b"DM " + struct.pack("<bibi", 4, 2**24, 4, 32), "truncated"),
        (b"FM " + struct.pack("<bibi", 4, -1, 4, -1), "corrupt"),
        (b"CM " + struct.pack("<ffii", 0, 1, 2**30, 13), "past the limit"),
        (b"FV " + struct.pack("<bi", 4, 2**31 - 1), "past the limit"),
    ],
)
def test_a_huge_claimed_matrix_takes_no_memory(header, message):
    Path("huge.ark").write_bytes(b"k \0B" + header + bytes(100))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read("ark:huge.ark")
        assert tracemalloc.get_traced_memory()[1] < 40e6
    finally:
        tracemalloc.stop()


def test_a_matrix_larger_than_one_read():
    matrix = np.arange(9_000_000, dtype="f4").reshape(-1, 40)
    with TableWriter("ark:big.ark") as writer:
        writer.write("big", matrix)
    assert np.array_equal(dict(TableReader("ark:cat big.ark |"))["big"], matrix)


@pytest.mark.parametrize("specifier", ["x.ark", "ark:", "ark,q:x", "scp,ark:a,b", "ark,scp:a", "t:x"])
def test_bad_specifiers(specifier):
    for parse in (parse_rspecifier, parse_wspecifier):
        with pytest.raises(InputError, match=specifier):
            parse(specifier)


@pytest.mark.parametrize("key", ["", "two words", "tab\t", "line\n", "k" * 5000])
def test_bad_keys_are_not_written(key):
    with pytest.raises(InputError, match="cannot be a key"), TableWriter("ark:out.ark") as writer:
        writer.write(key, np.ones((1, 1)))


@pytest.mark.parametrize("rspecifier", ["ark:x.ark", "scp:x.scp", "ark,s:cat x.ark |"])
def test_lookup_in_any_order(rspecifier):
    with TableLookup(rspecifier) as table:
        assert [table[key][0, 0] for key in ("utt2", "utt1", "utt3", "utt2")] == [1, 0, 2, 1]
        with pytest.raises(InputError, match="no entry for utt0"):
            table["utt0"]


def test_lookup_checks_promises_about_order():
    with TableLookup("ark,cs:x.ark") as table:
        assert table["utt2"][0, 0] == table["utt2"][0, 0] == 1
        with pytest.raises(InputError, match="out of sorted order"):
            table["utt1"]
    with (
        pytest.raises(InputError, match="flag s"),
        TableLookup("ark,s:echo 'b [ 1 ]'; echo 'a [ 2 ]' |") as table,
    ):
        table["b"]


def test_another_decoder_uses_the_same_specifiers():
    Path("words.ark").write_text("a one\nb two\n")
    Path("words.scp").write_text("a words.ark:8\nb words.ark\n")
    decoders = (lambda stream: stream.readline()), (lambda stream: stream.read())
    assert dict(TableReader("ark:words.ark", *decoders)) == {"a": b"one\n", "b": b"two\n"}
    assert dict(TableReader("scp:words.scp", *decoders)) == {"a": b"two\n", "b": b"a one\nb two\n"}
