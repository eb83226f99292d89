"""The `read` judges' dictionary and bigram, from the English model that the pocketsphinx package ships."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from benchmarks.accuracy.gmm_training import UNKNOWN
from benchmarks.accuracy.work import write_lines

_WORDS, _PAIRS = 5000, 100_000
_CHECKSUMS = {
    "cmudict-en-us.dict": "20b5c293e1f311fb375fe067e500ec5636f4fc7af5594967263696def9b23bfe",
    "en-us.lm.bin": "db21d0642286677699e6dbc859d2e5395570222361999387ce60f6e1d01995d6",
}


def _checked_file(name: str) -> Path:
    import pocketsphinx

    path = Path(pocketsphinx.get_model_path("en-us")) / name
    if hashlib.sha256(path.read_bytes()).hexdigest() != _CHECKSUMS[name]:
        raise click.ClickException(f"{path} has another checksum than that of pocketsphinx 5.1.1")
    return path


def _pronunciations() -> dict[str, list[str]]:
    found = defaultdict(list)
    for line in _checked_file("cmudict-en-us.dict").read_text().upper().splitlines():
        word, sounds = re.sub(r"\(\d\)", "", line).split(maxsplit=1)
        found[word].append(sounds)
    return found


def _words_in(paths: Sequence[Path]) -> set[str]:
    return {word for path in paths for word in path.read_text().split()}


def write_lexicon(texts: Sequence[Path], path: Path) -> None:
    """For every known word in the files. One garbage phone stands for the others."""
    known = _pronunciations()
    lines = [f"{word} {sounds}" for word in sorted(_words_in(texts) & known.keys()) for sounds in known[word]]
    write_lines(path, [f"{UNKNOWN} SPN", *lines])


def write_bigram(texts: Sequence[Path], path: Path) -> None:
    """An ARPA file over the known words in the files, and the commonest others."""
    import pocketsphinx

    log_probability = pocketsphinx.NGramModel.readfile(str(_checked_file("en-us.lm.bin"))).prob
    log_unit, needed = pocketsphinx.LogMath().log_to_ln(1), _words_in(texts)
    scores = {word: log_probability([word.lower()]) for word in _pronunciations()}
    in_model = [word for word, score in scores.items() if score * log_unit > -100]
    words = sorted(sorted(in_model, key=lambda word: (word not in needed, -scores[word]))[:_WORDS])
    spelt = ["</s>", *map(str.lower, words)]

    def distribution(*history: str) -> np.ndarray:
        found = np.exp(log_unit * np.array([log_probability([word, *history]) for word in spelt]))
        return (found / found.sum()).astype(np.float32)

    after = np.array([distribution(word) for word in ("<s>", *spelt[1:])])
    write_lines(path, pruned_bigram(words, distribution(), after, _PAIRS))


def pruned_bigram(words: Sequence[str], alone: np.ndarray, after: np.ndarray, most_pairs: int) -> list[str]:
    """ARPA lines, from p(w) as `alone[w]` and p(w|h) as `after[h, w]`. Index 0 is a sentence's edge.

    It keeps the pairs with the greatest p(h) p(w|h) log(p(w|h) / p(w)), and backs off for the rest with the
    weight (1 − Σ p(w|h)) / (1 − Σ p(w)), where both sums run over the kept w.
    """
    histories, nexts = ["<s>", *words], ["</s>", *words]
    worth = alone[:, None] * after * np.log(after / alone)  # a sentence starts as often as one ends
    kept = worth > max(0, np.partition(worth.ravel(), -most_pairs - 1)[-most_pairs - 1])
    backoffs = np.log10((after * ~kept).sum(axis=1) / (~kept @ alone))
    lines = ["\\data\\", f"ngram 1={len(words) + 2}", f"ngram 2={kept.sum()}", "", "\\1-grams:"]
    lines += [f"-99 <s> {backoffs[0]:.4f}", f"{np.log10(alone[0]):.4f} </s>"]
    lines += [f"{np.log10(alone[i]):.4f} {word} {backoffs[i]:.4f}" for i, word in enumerate(words, 1)]
    lines += ["", "\\2-grams:"]
    lines += [f"{np.log10(after[h, w]):.4f} {histories[h]} {nexts[w]}" for h, w in np.argwhere(kept)]
    return [*lines, "", "\\end\\"]
