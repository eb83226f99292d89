import numpy as np
import pytest

from gsplit_enhance.evaluation.word_errors import accuracy, count_errors, gain


def test_errors_equal_kaldis(sh, kaldi, tmp_path):
    rng = np.random.default_rng(0)
    said, heard = (
        {f"u{n}": list(rng.choice(list("abc"), rng.integers(7))) for n in range(300)} for _ in "12"
    )
    del heard["u7"]
    for name, table in (("said", said), ("heard", heard)):
        (tmp_path / name).write_text("".join(f"{key} {' '.join(words)}\n" for key, words in table.items()))
    report = sh("compute-wer --text --mode=all ark:said ark:heard", tmp_path).stdout
    assert accuracy(count_errors(said, heard)).value == pytest.approx(
        100 - float(report.split()[1]), abs=0.006
    )


def test_interval_is_binomial_and_repeats_of_a_recording_do_not_narrow_it():
    once = {f"u{n}": (int(n < 200), 1) for n in range(1000)}
    value, low, high = accuracy(once)
    assert value == 80
    assert (high - low) / 2 == pytest.approx(196 * np.sqrt(0.2 * 0.8 / 1000), rel=0.08)
    repeated = {f"SNR{snr}-{key}": count for snr in (-5, 0, 5) for key, count in once.items()}
    assert accuracy(repeated) == pytest.approx(accuracy(once))


def test_gain_is_paired():
    baseline = {f"u{n}": (1 + n % 9, 10) for n in range(50)}
    better = {key: (errors - 1, words) for key, (errors, words) in baseline.items()}
    assert gain(better, baseline) == pytest.approx((10, 10, 10))
