"""Evaluation with noisy audio alone."""

from collections.abc import Callable, Mapping

import numpy as np

from gsplit_enhance.evaluation.findings import Example, Findings, best_typical_and_worst, new_chart
from gsplit_enhance.evaluation.subjects import Utterance

_QUIET_DB = 25


def snr_findings(snrs: Mapping[str, float], noisy: Callable[[str], Utterance]) -> Findings:
    table = [["key", "dB"], *([key, f"{snr:.1f}"] for key, snr in snrs.items())]
    chart = new_chart()
    axes = chart.subplots()
    axes.hist(list(snrs.values()), bins=range(-60, 62, 2))
    axes.set(
        xlabel="estimated SNR, dB", ylabel="recordings", xlim=(min(snrs.values()) - 8, max(snrs.values()) + 8)
    )
    median, noisy_count = np.median(list(snrs.values())), sum(snr < _QUIET_DB for snr in snrs.values())
    verdict = (
        f"The median is {median:.0f} dB, and {noisy_count} of {len(snrs)} are below {_QUIET_DB} dB. "
        "To learn whether enhancement helps, give --text and --recogniser."
    )
    labels = best_typical_and_worst(snrs)
    examples = [Example(label, noisy(key), f"about {snrs[key]:.0f} dB") for key, label in labels.items()]
    return Findings("Estimated signal-to-noise ratio", table, verdict, chart, examples)
