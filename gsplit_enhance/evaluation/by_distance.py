"""Evaluation with clean speech and noise: how close the features come, and whether the variances say so."""

import zlib
from collections.abc import Callable, Mapping

import numpy as np

from gsplit_enhance.corpus.mixing import add_noise, resample, to_16_bits
from gsplit_enhance.errors import concerning
from gsplit_enhance.evaluation.findings import Example, Findings, best_typical_and_worst, new_chart
from gsplit_enhance.evaluation.subjects import Subject, Utterance, plain_features

SNRS = (None, 20, 15, 10, 5, 0)
"""None is clean speech."""
_EXAMPLE_SNR = 5


class Distances:
    """Sums of squared errors and of variances. Errors lose their mean in each utterance, as under CMN."""

    def __init__(self) -> None:
        self._frames = 0
        self._squares = self._variances = np.zeros(1)

    def add(self, errors: np.ndarray, variances: np.ndarray | float = 0.0) -> None:
        self._frames += len(errors)
        self._squares = self._squares + len(errors) * errors.var(axis=0, dtype=np.float64)
        self._variances = self._variances + np.broadcast_to(variances, errors.shape).sum(
            axis=0, dtype=np.float64
        )

    @property
    def root_mean_square(self) -> float:
        return float(np.sqrt(self._squares.mean() / self._frames))

    @property
    def calibration(self) -> np.ndarray:
        """Squared error over variance, for each feature. 1 is calibrated."""
        return self._squares / self._variances


class DistanceEvaluation:
    """Takes clean utterances one by one, and mixes each with one of `noises` at every SNR."""

    def __init__(self, subject: Subject, noises: Mapping[str, Utterance]) -> None:
        self._subject, self._noises = subject, noises
        self._before, self._after = ({snr: Distances() for snr in SNRS} for _ in range(2))
        self._shares_left: dict[str, float] = {}

    def add(self, clean: Utterance) -> None:
        mixtures = {snr: self._mixed(clean, snr) for snr in SNRS}
        reference = plain_features(clean, self._subject.front_end)
        for snr, noisy in mixtures.items():
            means, variances = self._subject.features(noisy, 1)
            before, after = plain_features(noisy, self._subject.front_end) - reference, means - reference
            self._before[snr].add(before)
            self._after[snr].add(after, variances)
            if snr == _EXAMPLE_SNR:
                self._shares_left[clean.key] = np.sqrt(
                    after.var(axis=0).sum() / (before.var(axis=0).sum() + 1e-20)
                )

    def findings(self, clean: Callable[[str], Utterance]) -> Findings:
        names = ["clean" if snr is None else f"{snr} dB" for snr in SNRS]
        before, after = ([sums[snr].root_mean_square for snr in SNRS] for sums in (self._before, self._after))
        ratios = [self._after[snr].calibration.mean() for snr in SNRS]
        table = [["SNR", "noisy", "enhanced", "squared error / variance"]]
        table += [
            [name, *(f"{x:.2f}" for x in row)]
            for name, *row in zip(names, before, after, ratios, strict=True)
        ]
        chart = new_chart()
        axes = chart.subplots()
        axes.plot(names, before, marker="o", label="noisy")
        axes.plot(names, after, marker="o", label="enhanced")
        axes.set(xlabel="SNR", ylabel="RMS distance to the clean features")
        axes.legend()

        closer = [name for name, old, new in zip(names, before, after, strict=True) if new < old]
        verdict = f"Enhancement brings the features closer at {', '.join(closer) or 'no SNR'}."
        labels = best_typical_and_worst({key: -share for key, share in self._shares_left.items()})
        examples = [
            Example(
                label,
                self._mixed(clean(key), _EXAMPLE_SNR),
                f"at {_EXAMPLE_SNR} dB, where {self._shares_left[key]:.0%} of the distance is left",
            )
            for key, label in labels.items()
        ]
        title = f"RMS distance to the clean features after CMN (utterances: {len(self._shares_left)})"
        return Findings(
            title, table, f"{verdict} Only a recogniser can tell what that is worth.", chart, examples
        )

    def _mixed(self, clean: Utterance, snr: float | None) -> Utterance:
        if snr is None:
            return clean
        rng = np.random.default_rng(zlib.crc32(clean.key.encode(errors="surrogateescape")))
        noise = self._noises[str(rng.choice(list(self._noises)))]
        with concerning(f"with the noise {noise.key}"):
            mixed = add_noise(
                clean.samples, resample(noise.samples, noise.rate, clean.rate), snr, clean.rate, rng
            )
        return clean._replace(samples=to_16_bits(mixed)[0])
