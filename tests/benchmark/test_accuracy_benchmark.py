"""The accuracy benchmark, on small corpora of synthetic speech."""

import re
import shutil
from importlib.util import find_spec

import click
import numpy as np
import pytest
import recordings
import soundfile
from resources import ROOT, require

from benchmarks.accuracy import mixtures
from benchmarks.accuracy.corpus import Corpus
from benchmarks.accuracy.front_ends import front_end, mfcc
from benchmarks.accuracy.gmm_training import train_triphones
from benchmarks.accuracy.judges import mfcc_config
from benchmarks.accuracy.language_model import pruned_bigram
from benchmarks.accuracy.tables import WordScores
from benchmarks.accuracy.tdnn_training import train_tdnn
from benchmarks.accuracy.work import cached, once, write_lines
from gsplit_enhance.corpus.strings import join_words
from gsplit_enhance.corpus.synthetic import VOCABULARY, synthetic_noise, synthetic_word

BENCHMARK = f"python3 '{ROOT}/benchmarks/accuracy' --part=dev"


def save(path, samples, rate=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples / 32768, rate)


def table(output):
    """{(judge, front end): {column: the first number in the cell}}, without the gains."""
    header, *rows = (re.split(r"  +", line.strip()) for line in output.splitlines()[1:] if line)
    names = header[2:-2]
    return {
        tuple(row[:2]): {name: float(x.split()[0]) for name, x in zip(names, row[2:], strict=False)}
        for row in rows
    }


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Has the corpora `my digits` and `mine`, which the benchmark's code mixes from made-up recordings."""
    folder, rng = tmp_path_factory.mktemp("it's here"), np.random.default_rng(0)
    for seed, name in enumerate(name for names in mixtures.NOISES.values() for name in names):
        save(folder / f"noise/{name}.flac", synthetic_noise("pink", seed, 16000, 3))
    for digit, take in np.ndindex(10, 8):
        save(folder / f"fsdd/{digit}_ann_{take}.flac", synthetic_word(digit, rng), 8000)
    for part, count in {"train": 60, "dev": 4, "test": 1}.items():
        said = {f"1-{part}-{number:02}": rng.integers(10, size=4) for number in range(count)}
        for key, words in said.items():
            samples = join_words([synthetic_word(word, rng, 16000) for word in words], 16000, rng)
            save(folder / f"librispeech/{part}/{key}.flac", samples)
        lines = (" ".join([key, *(VOCABULARY[word] for word in words)]) for key, words in said.items())
        write_lines(folder / f"librispeech/{part}.text", lines)
        save(folder / f"rooms/{part}-hall.flac", rng.normal(0, 3000, 4000) * np.logspace(0, -3, 4000))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mixtures, "TAKES", {"test": [0], "dev": [1, 2], "train": range(3, 8)})
        mixtures.build_corpus("digits", folder.joinpath, folder / "my digits")
    mixtures.build_corpus("read", folder.joinpath, folder / "mine")
    return folder


def test_the_mixtures_have_their_snrs():
    time, rng = np.arange(32000) / 16000, np.random.default_rng(0)
    speech, noise = (
        np.sin(2000 * np.pi * time) * (time < 1),
        np.sin(3000 * np.pi * time) + np.sin(60 * np.pi * time),
    )
    added = mixtures.add_noise(speech, noise, 10, 16000, rng) - speech
    in_band = added.var() / 2  # the hum does not count, nor does the pause in the speech
    assert 10 * np.log10(0.5 / in_band) == pytest.approx(10, abs=0.15)


def test_errors_are_pooled_and_capped_for_a_large_vocabulary_only():
    said = {
        "clean-a": ["x"],
        "rain_5-a": ["x"],
        "wind_5-b": ["x", "y", "z"],
        "rain_0-a": ["x"],
        "room-a": ["x"],
    }
    heard = said | {"rain_5-a": ["y"] * 3, "room-a": []}
    scores = WordScores(said, small_vocabulary=False)
    rows = scores.row(heard), scores.row(said), WordScores(said, small_vocabulary=True).row(heard)
    figures = [[cell.split(" ")[0] for cell in row.values()] for row in rows]
    assert list(rows[0]) == ["5 dB", "0 dB", "mean", "room", "clean", "gain"]
    assert figures[0] == ["25.00", "0.00", "20.00", "100.00", "0.00", ""]
    assert figures[1][-1] == "+20.00"
    assert figures[2] == ["25.00", "100.00", "40.00", "0.00", "100.00", ""]


def test_work_is_repeated_only_after_a_failure_or_a_change(tmp_path):
    made, source = [], tmp_path / "input"
    source.write_text("one")
    with pytest.raises(ZeroDivisionError):
        cached(tmp_path, "job", lambda out: ((out / "half").touch(), 1 / 0), source)
    for text in ("one", "one", "two"):
        source.write_text(text)
        assert not list(cached(tmp_path, "job", made.append, source).iterdir())
    assert len(made) == 2


def test_a_folder_of_the_users_is_not_replaced(tmp_path):
    (tmp_path / "noise").mkdir()
    (tmp_path / "noise/mine.wav").touch()
    with pytest.raises(click.ClickException, match="not made by the benchmark"):
        once(tmp_path / "noise", print)
    assert (tmp_path / "noise/mine.wav").exists()


def test_a_small_vocabulary_is_scored_as_kaldi_scores_it(sh, kaldi, site):
    command = f"{BENCHMARK} --corpus='my digits' work none"
    plain = table(sh(command, site).stdout)["gmm", "none"]
    (heard,) = site.glob("work/cache/heard-*/text")
    report = sh(
        "grep -v ^clean ../../../my*/dev/text | compute-wer --mode=all ark:- ark:text", heard.parent
    ).stdout
    assert plain["mean"] == pytest.approx(100 - float(report.split()[1]), abs=0.011)
    assert plain["clean"] > 65 > 50 > plain["0 dB"]

    command += " paper --variances --every=3"
    first, again = sh(command, site), sh(command, site)
    assert (again.stdout, again.stderr) == (first.stdout, "")
    means = [row["mean"] for row in table(first.stdout).values()]
    assert len(set(means)) == 3
    assert means[0] + 5 < min(means[1:])

    varied = table(
        sh(f"{BENCHMARK} --corpus='my digits' --every=3 --variant=ordinary work paper", site).stdout
    )
    assert varied["gmm", "paper, ordinary"] == table(first.stdout)["gmm", "paper"]
    ratios = re.findall(r"(\S+) \[\d", sh(f"{command} --calibration", site).stdout)
    assert len(ratios) == 18
    assert 0.2 < np.median(np.float32(ratios)) < 5


def test_the_large_vocabulary_judges_learn(sh, kaldi, site):
    corpus, judges = Corpus.open(str(site / "mine"), "dev", site / "read-work"), site / "judges"
    features = {
        name: mfcc(corpus.work, corpus.train / "wav.scp", mfcc_config(corpus, name)).table
        for name in ("gmm", "tdnn")
    }
    write_lines(site / "lexicon", (f"{word} {' '.join(word)}" for word in VOCABULARY))
    unigrams = [f"-1.04 {word}" for word in ("<s>", "</s>", *VOCABULARY)]
    write_lines(site / "arpa", ["\\data\\", "ngram 1=12", "\\1-grams:", *unigrams, "\\end\\"])
    judges.mkdir()
    train_triphones(features["gmm"], corpus.train / "text", site / "lexicon", site / "arpa", judges)
    train_tdnn(features["tdnn"], judges / "gmm.mdl", judges / "ali", 2, judges)
    rows = table(
        sh(f"{BENCHMARK} --corpus=mine --trained-judges=judges read-work none builtin:general", site).stdout
    )
    for judge in ("tdnn", "gmm"):
        assert rows[judge, "none"]["clean"] < 20 < rows[judge, "none"]["0 dB"]
        assert rows[judge, "builtin:general"] != rows[judge, "none"]


def test_a_share_of_the_input_is_mixed_back_into_a_peers_audio(site, tmp_path):
    corpus = Corpus.open(str(site / "mine"), "test", tmp_path / "work")
    shutil.copytree(corpus.data / "wav", tmp_path / "peer")
    for path in (paths := list((tmp_path / "peer").iterdir())):
        save(path, np.zeros(soundfile.info(path).frames))
    write_lines(tmp_path / "peer/wav.scp", (f"{path.stem} {path}" for path in paths))
    mixed = front_end(corpus, f"{tmp_path}/peer --strength=0.7").audio(corpus.data / "wav.scp").table
    found, given = (
        soundfile.read(folder / paths[0].name)[0] for folder in (mixed.parent, corpus.data / "wav")
    )
    np.testing.assert_allclose(found, 0.3 * given, atol=1 / 32768)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--corpus=absent work none", "absent is not one of read, digits, an4"),
        ("--corpus=mine work absent.mdl", "absent.mdl is not a model"),
        ("--corpus='my digits' --judge=tdnn work none", "none of these judges"),
        ("--corpus=mine --trained-judges=noise work none", "noise/tdnn.mdl"),
    ],
)
def test_a_wrong_name_is_explained(sh, site, arguments, message):
    done = sh(f"{BENCHMARK} {arguments}", site, check=False)
    assert done.returncode
    assert message in done.stderr


def test_the_pruned_bigram_keeps_the_telling_pairs_and_sums_to_one():
    words, rng = list("abcdefghi"), np.random.default_rng(0)
    unigram, after = rng.dirichlet(np.full(10, 20)), rng.dirichlet(np.full(10, 5), size=10)
    after[1] = [0.01, 0.01, 0.91, *[0.01] * 7]
    sections = "\n".join(pruned_bigram(words, unigram, after, most_pairs=12)).split("\n\n")
    singles, pairs = ([*map(str.split, section.splitlines()[1:])] for section in sections[1:3])
    alone = {row[1]: 10 ** float(row[0]) for row in singles}
    kept = {(history, word): 10 ** float(score) for score, history, word in pairs}
    assert (len(alone), len(kept)) == (11, 12)
    assert kept["a", "b"] == pytest.approx(0.91, abs=1e-3)
    for _, history, backoff in (row for row in singles if row[1] != "</s>"):
        total = sum(kept.get((history, word), 10 ** float(backoff) * alone[word]) for word in alone)
        assert total == pytest.approx(1, abs=1e-3)


def test_whisper_judges_audio(sh, tmp_path):
    require(find_spec("ctranslate2"), "the extra `whisper-judge` is not installed")
    samples, words = recordings.speech(0)
    save(tmp_path / "one/dev/clean.wav", samples)
    write_lines(
        tmp_path / "one/dev/wav.scp",
        [f"{name}-a {tmp_path}/one/dev/clean.wav" for name in ("clean", "rain_5")],
    )
    write_lines(tmp_path / "one/dev/text", [f"clean-a {' '.join(words)}", "rain_5-a SOMETHING ELSE"])
    rows = table(
        sh(f"{BENCHMARK} --corpus=one --judge=whisper work none builtin:16k builtin:general", tmp_path).stdout
    )
    assert list(rows) == [("whisper", "none"), ("whisper", "builtin:general")]
    for row in rows.values():
        assert row["clean"] < 30
        assert row["mean"] == 100
