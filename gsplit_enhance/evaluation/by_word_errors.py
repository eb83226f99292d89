"""Evaluation with transcripts and the user's recogniser."""

from collections.abc import Mapping, Sequence

from gsplit_enhance.evaluation.findings import Example, Findings, best_typical_and_worst, new_chart
from gsplit_enhance.evaluation.subjects import Utterance
from gsplit_enhance.evaluation.tables import cell
from gsplit_enhance.evaluation.word_errors import Counts, Interval, accuracy, count_errors, gain

Transcripts = Mapping[str, Sequence[str]]

MIN_UTTERANCES = 10
"""With fewer, a bootstrap's intervals are too narrow."""
_NEGLIGIBLE_POINTS = 1.0


def evaluate_word_errors(
    utterances: Mapping[str, Utterance], references: Transcripts, heard: Mapping[float, Transcripts]
) -> Findings:
    """`heard` is what was recognised at each strength, of which 0 is no enhancement."""
    counts = {strength: count_errors(references, words) for strength, words in sorted(heard.items())}
    rates = {strength: _error_rate(errors) for strength, errors in counts.items()}
    tried = [strength for strength in counts if strength]
    level = 100 - 5 / len(tried)  # picking the best of several must not turn chance into a gain
    gains = {strength: gain(counts[strength], counts[0], str, level) for strength in tried}
    best = max(tried, key=lambda strength: gains[strength].value)

    table = [
        ["strength", "word errors, % [95%]", f"fewer than with none [{level:.3g}%]"],
        ["none", cell(rates[0]), ""],
    ]
    table += [[f"{strength:g}", cell(rates[strength]), cell(gains[strength], "+")] for strength in tried]
    chart = new_chart()
    axes = chart.subplots()
    values, lows, highs = zip(Interval(0, 0, 0), *gains.values(), strict=True)
    axes.fill_between(list(counts), lows, highs, alpha=0.2)
    axes.plot(list(counts), values, marker="o")
    axes.axhline(0, color="grey", linewidth=1)
    axes.set(xlabel="strength", ylabel="points of word error removed")

    before, after = counts[0], counts[best]
    examples = [
        Example(
            label,
            utterances[key],
            f"Word errors: {before[key][0]} before and {after[key][0]} after, of {before[key][1]}",
            (references[key], heard[0].get(key, ()), heard[best].get(key, ())),
        )
        for key, label in best_typical_and_worst(
            {key: before[key][0] - after[key][0] for key in before}
        ).items()
    ]
    title = f"Word errors (utterances: {len(before)}, words: {sum(words for _, words in before.values())})"
    return Findings(title, table, _verdict(gains, best, len(before)), chart, examples, best)


def _error_rate(counts: Counts) -> Interval:
    value, low, high = accuracy(counts, str)
    return Interval(100 - value, 100 - high, 100 - low)


def _verdict(gains: Mapping[float, Interval], best: float, utterances: int) -> str:
    most = max(interval.high for interval in gains.values())
    if utterances < MIN_UTTERANCES:
        return f"The data are too few to tell: give at least {MIN_UTTERANCES} utterances, and 100 if you can."
    if gains[best].low > 0:
        return f"Enhancement helps. Use strength {best:g}: {gains[best].value:.1f} points fewer word errors."
    if most < _NEGLIGIBLE_POINTS:
        return "Enhancement does not help this recogniser on these data. Leave it out."
    return (
        f"The data are too few to tell: strength {best:g} removes between {gains[best].low:.1f} and "
        f"{gains[best].high:.1f} points of word error. Give more utterances."
    )
