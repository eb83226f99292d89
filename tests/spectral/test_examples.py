from importlib.util import find_spec

import numpy as np
import pytest
import recordings
import soundfile
from resources import ROOT, require

from gsplit_enhance import FbankOptions
from gsplit_enhance.corpus.scoring import edit_distance


@pytest.fixture
def noisy(tmp_path):
    require(all(map(find_spec, ("torch", "lhotse", "transformers"))), "the extra `examples` is not installed")
    paths = [tmp_path / f"u{number}.wav" for number in range(3)]
    for number, path in enumerate(paths):
        soundfile.write(path, recordings.in_noise(number, 10) / 32768, recordings.RATE)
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


def test_whisper_understands_the_enhanced_audio(sh, tmp_path, noisy):
    done = sh(f"python3 '{ROOT}/recipes/examples/transcribe_with_whisper.py' u0.wav u1.wav u2.wav", tmp_path)
    heard = [[word.strip('.,!?";').upper() for word in line.split()[1:]] for line in done.stdout.splitlines()]
    said = [[word.upper() for word in recordings.speech(number)[1]] for number in range(3)]
    errors = sum(edit_distance(whole[: len(words)], words) for whole, words in zip(said, heard, strict=True))
    assert sum(map(len, heard)) > 25
    assert errors < 0.25 * sum(map(len, heard))
