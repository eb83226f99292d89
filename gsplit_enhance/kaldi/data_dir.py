"""Kaldi data directories: read and check, take a subset, split into jobs, write."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.output import OutputGroup
from gsplit_enhance.kaldi.text import read_text_table, read_utt2spk, to_bytes

# What each file's keys are. Without `segments`, every utterance is its own recording.
KEYED_BY = {
    "utterance": ("utt2*", "text", "segments", "feats.scp", "vars.scp", "vad.scp"),
    "speaker": ("spk2*", "cmvn.scp"),
    "recording": ("reco2*", "wav.scp"),
}
# Files that Kaldi's scoring and alignment scripts expect to travel with the tables.
COMPANIONS = ("stm", "glm", "ctm", "frame_shift", "conf/mfcc.conf", "conf/fbank.conf")
WARP_TABLES = ("spk2warp", "utt2warp")
# A gap in one of these would lose or misplace an utterance.
MUST_BE_COMPLETE = ("segments", "wav.scp", "feats.scp", "vars.scp")


def _kind_of_key(name: str) -> str | None:
    if name.endswith("~") or ("." in name and not name.endswith(".scp")):  # utt2spk.bak and the like
        return None
    return next((kind for kind, names in KEYED_BY.items() if any(fnmatchcase(name, n) for n in names)), None)


def _table_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if _kind_of_key(path.name) and not path.is_dir())


def format_table(table: Mapping[str, str]) -> bytes:
    """One line for each key, in Kaldi's order."""
    return b"".join(to_bytes(f"{key} {table[key]}\n") for key in sorted(table, key=to_bytes))


def read_transcripts(path: str | Path) -> dict[str, list[str]]:
    """The words of each utterance in a `text` file."""
    return {key: line.split() for key, line in read_text_table(str(path)).items()}


@dataclass
class DataDir:
    """A directory's tables by file name. `utt2spk` lists the utterances, and `spk2utt` is made from it."""

    tables: dict[str, dict[str, str]]

    @classmethod
    def read(cls, folder: Path) -> DataDir:
        """Read every table, and check that each utterance has its audio or features and the reverse."""
        tables = {"utt2spk": read_utt2spk(str(folder / "utt2spk"))}
        if not tables["utt2spk"]:
            raise InputError(f"{folder / 'utt2spk'} lists no utterances")
        for path in _table_files(folder):
            if path.name not in ("utt2spk", "spk2utt"):
                tables[path.name] = read_text_table(str(path))
        data = cls(tables)
        for name in filter(tables.__contains__, MUST_BE_COMPLETE):
            data._check_keys(folder / name)
        return data

    def _check_keys(self, path: Path) -> None:
        table = self.tables[path.name]
        is_segmented_audio = path.name == "wav.scp" and "segments" in self.tables
        wanted = self._keys(self.tables["utt2spk"])["recording" if is_segmented_audio else "utterance"]
        if missing := [key for key in wanted if not table.get(key)]:
            raise InputError(f"{path} has no entry for {min(missing)} ({len(missing)} missing in all)")
        # Kaldi's scripts do not know vars.scp, so they leave it whole when they drop utterances.
        may_have_more = is_segmented_audio or path.name == "vars.scp"
        if not may_have_more and (extra := table.keys() - wanted):
            raise InputError(f"{path} has key {min(extra)}, which utt2spk lacks ({len(extra)} in all)")

    def _keys(self, utterances: Collection[str]) -> dict[str, set[str]]:
        return {
            "utterance": set(utterances),
            "speaker": {self.tables["utt2spk"][key] for key in utterances},
            "recording": set(map(self.recording_of, utterances)),
        }

    def recording_of(self, utterance: str) -> str:
        return (self.tables.get("segments", {}).get(utterance) or utterance).split()[0]

    def speakers(self) -> dict[str, list[str]]:
        """Each speaker's utterances, both in Kaldi's order."""
        groups = defaultdict(list)
        for key in sorted(self.tables["utt2spk"], key=to_bytes):
            groups[self.tables["utt2spk"][key]].append(key)
        return {speaker: groups[speaker] for speaker in sorted(groups, key=to_bytes)}

    def subset(self, utterances: Collection[str]) -> DataDir:
        keys = self._keys(utterances)
        return DataDir(
            {
                name: {key: table[key] for key in keys[_kind_of_key(name) or "utterance"] if key in table}
                for name, table in self.tables.items()
            }
        )

    def split(self, count: int, per_utterance: bool) -> Iterator[DataDir]:
        """At most `count` parts of similar size. A speaker stays in one part unless `per_utterance`."""
        groups = list(self.speakers().values())
        if per_utterance:
            groups = [[key] for group in groups for key in group]
        parts_left, utterances_left = min(count, len(groups)), len(self.tables["utt2spk"])
        part: list[str] = []
        for index, group in enumerate(groups, 1):
            part += group
            if len(part) * parts_left >= utterances_left or len(groups) - index < parts_left:
                yield self.subset(part)
                parts_left, utterances_left, part = parts_left - 1, utterances_left - len(part), []

    def write(self, folder: Path, companions: Mapping[str, bytes] | None = None) -> None:
        """Replace the folder's tables, all together. `companions` are other files, by relative path."""
        spk2utt = {speaker: " ".join(keys) for speaker, keys in self.speakers().items()}
        files = dict(companions or {})
        files |= {name: format_table(table) for name, table in {"spk2utt": spk2utt, **self.tables}.items()}
        with OutputGroup() as group:
            # feats.scp goes last, since its presence tells scripts that the directory is ready.
            for name in sorted(files, key=lambda name: name == "feats.scp"):
                path = folder.absolute() / name
                path.parent.mkdir(parents=True, exist_ok=True)
                if path.is_symlink():  # its target belongs to another directory
                    path.unlink()
                group.open(str(path)).stream.write(files[name])
        for path in _table_files(folder):
            if path.name not in files:
                path.unlink()
