import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.data_dir import DataDir

TIDY = {
    "utt2spk": "a-1 a\na-2 a\né-1 é\n",
    "text": "a-1 one two\na-2 three\né-1 four\n",
    "segments": "a-1 r1 0 1\na-2 r2 0 1\né-1 r2 1 2\n",
    "wav.scp": "r1 my audio/r1.wav\nr2 cat r2.wav |\n",
    "spk2gender": "a m\né f\n",
    "spk2utt": "a a-1 a-2\né é-1\n",
}


def write(folder, tables):
    folder.mkdir()
    for name, text in tables.items():
        (folder / name).write_bytes(text.encode())
    return folder


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "".join(line.replace(" ", "\t", 1) + "  \n\n" for line in text.splitlines()),
        lambda text: "\n".join(reversed(text.splitlines())),
    ],
)
def test_untidy_files_give_tidy_ones(tmp_path, save):
    untidy = {name: save(text) for name, text in TIDY.items()} | {"utt2spk.bak": "x\nx\n"}
    DataDir.read(write(tmp_path / "in", untidy)).write(tmp_path / "out")
    assert {path.name: path.read_bytes().decode() for path in (tmp_path / "out").iterdir()} == TIDY


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("utt2spk", "", "lists no utterances"),
        ("utt2spk", "a-1 a\na-1 b\n", "duplicate key a-1"),
        ("utt2spk", "a-1 a\na-2 a\n", "segments has key é-1"),
        ("wav.scp", "r1 r1.wav\n", "wav.scp has no entry for r2"),
        ("feats.scp", "a-1 f:1\na-2\né-1 f:3\n", "feats.scp has no entry for a-2"),
    ],
)
def test_inconsistent_directories_are_refused(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        DataDir.read(write(tmp_path / "in", TIDY | {name: text}))


def test_subset_follows_speakers_and_recordings(tmp_path):
    tables = DataDir.read(write(tmp_path / "in", TIDY)).subset(["é-1"]).tables
    assert (tables["wav.scp"], tables["spk2gender"]) == ({"r2": "cat r2.wav |"}, {"é": "f"})


def test_variances_may_outlive_their_utterances(tmp_path):
    data = DataDir.read(
        write(tmp_path / "in", {"utt2spk": "a s", "feats.scp": "a f", "vars.scp": "a v\nb w"})
    )
    assert next(data.split(1, False)).tables["vars.scp"] == {"a": "v"}


def test_writing_leaves_the_targets_of_links_alone(tmp_path):
    source, out = write(tmp_path / "in", TIDY), write(tmp_path / "out", {"vars.scp": "stale"})
    (out / "text").symlink_to(source / "text")
    DataDir.read(source).subset(["a-1"]).write(out)
    assert (source / "text").read_bytes().decode() == TIDY["text"]
    assert not (out / "vars.scp").exists()


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.integers(1, 12), st.booleans())
def test_parts_hold_each_utterance_once(sizes, count, per_utterance):
    speakers = {f"s{s}-{n}": f"s{s}" for s, size in enumerate(sizes) for n in range(size)}
    parts = [part.tables["utt2spk"] for part in DataDir({"utt2spk": speakers}).split(count, per_utterance)]
    assert [key for part in parts for key in sorted(part)] == sorted(speakers)
    assert len(parts) == min(count, len(speakers if per_utterance else sizes))
    assert per_utterance or sum(len(set(part.values())) for part in parts) == len(sizes)
