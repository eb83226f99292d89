import re
from importlib.util import find_spec

import numpy as np
import pytest
import recordings
import soundfile
from resources import ROOT, require

from gsplit_enhance import FbankOptions
from gsplit_enhance.evaluation.word_errors import edit_distance, plain_words


@pytest.fixture
def noisy(tmp_path):
    require(all(map(find_spec, ("torch", "lhotse", "transformers"))), "the extra `examples` is not installed")
    paths = [tmp_path / f"u{number}.wav" for number in range(3)]
    for number, path in enumerate(paths):
        soundfile.write(path, recordings.in_noise(number, 10) / 32768, recordings.RATE)
    (tmp_path / "wav.scp").write_text("".join(f"{path.stem} {path}\n" for path in paths))
    (tmp_path / "text").write_text("".join(f"u{n} {' '.join(recordings.speech(n)[1])}\n" for n in range(3)))
    return paths


def test_lhotse_cuts_are_enhanced_in_a_loaders_workers(sh, tmp_path, noisy, enhancer):
    import lhotse

    cuts = lhotse.CutSet.from_cuts(lhotse.Recording.from_file(path).to_cut() for path in noisy)
    cuts.to_file(tmp_path / "cuts.jsonl.gz")
    lines = sh(
        f"python3 '{ROOT}/recipes/examples/lhotse_loader.py' cuts.jsonl.gz", tmp_path
    ).stdout.splitlines()
    options = FbankOptions(num_mel_bins=80, dither=0, snip_edges=False, high_freq=-400)
    for cut, line in zip(cuts, lines, strict=True):
        samples, theirs = cut.load_audio()[0], cut.compute_features(lhotse.Fbank())
        np.testing.assert_allclose(enhancer.features(samples, options, strength=0).means, theirs, atol=0.01)
        key, frames, dim, mean = line.split()
        assert (key, int(frames), int(dim)) == (cut.id, *theirs.shape)
        assert float(mean) == pytest.approx(enhancer.features(samples, options).means.mean(), abs=1e-3)


WHISPER = f"python3 '{ROOT}/recipes/examples/transcribe_with_whisper.py'"


def test_whisper_understands_the_enhanced_audio(sh, tmp_path, noisy):
    heard = sh(f"{WHISPER} --enhance <wav.scp", tmp_path).stdout
    said = plain_words((tmp_path / "text").read_text())
    assert edit_distance(said, plain_words(heard)) < 0.3 * len(said)


def test_whisper_serves_as_the_recogniser_of_an_evaluation(sh, tmp_path, noisy):
    done = sh(
        f'evaluate-enhancer --text=text --recogniser="{WHISPER}" --strengths=0.7 builtin:general scp:wav.scp',
        tmp_path,
    )
    rates = [float(rate) for rate in re.findall(r"^ *(?:none|0.7) +(\S+)", done.stdout, re.M)]
    assert len(rates) == 2
    assert max(rates) < 35
    assert "too few to tell" in done.stdout
