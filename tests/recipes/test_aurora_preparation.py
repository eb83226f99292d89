"""The first stage of recipes/aurora2 on copies as they turn up, written here without the product's help."""

import shutil

import numpy as np
import pytest
import soundfile
from resources import ROOT

from gsplit_enhance.corpus.synthetic import synthetic_noise, synthetic_speech

SPEECH = synthetic_speech(0, num_words=1).round()
LOUD = (synthetic_noise("white", 0, seconds=0.5) * 8).clip(-32768, 32767).round()


def write_corpus(root, order=">", case=str.upper, sets=(("A", 4),)):
    files = {"TRAIN/CLEAN/FAK_3Z82A.08": SPEECH, "TRAIN/CLEAN/MBD_O1B.08": SPEECH // 300}
    for name, noises in sets:
        for n in range(1, noises + 1):
            files[f"TEST{name}/CLEAN{n}/FAK_{n}A.08"] = SPEECH
            files |= {f"TEST{name}/N{n}_SNR{snr}/FAK_{n}A.08": LOUD for snr in (20, 15, 10, 5, 0, -5)}
    for name, samples in files.items():
        path = root / case(f"SPEECHDATA/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        samples.astype(f"{order}i2").tofile(path)
    return root / case("SPEECHDATA")


def prepare(sh, folder, options="--corpus corpus", check=True):
    return sh(f"'{ROOT}/recipes/aurora2/run.sh' --work work --stop-stage 1 {options}", folder, check)


@pytest.mark.parametrize(
    ("order", "case", "corpus"), [(">", str.upper, "corpus"), ("<", str.lower, "corpus/speechdata/")]
)
def test_either_byte_order_and_case(sh, tmp_path, order, case, corpus):
    root = write_corpus(tmp_path / "corpus", order, case)
    (root / case("TRAIN/CLEAN/._FAK_3Z82A.08")).write_bytes(b"Mac OS X")
    done = prepare(sh, tmp_path, f"--corpus={corpus}")
    assert f"{'big' if order == '>' else 'little'}-endian" in done.stderr
    work = tmp_path / "work"
    assert (work / "data/train/text").read_text() == "FAK_3Z82A three zero eight two\nMBD_O1B oh one\n"
    assert (work / "data/train/spk2utt").read_text() == "FAK FAK_3Z82A\nMBD MBD_O1B\n"
    assert len((work / "data/test/text").read_text().splitlines()) == 28
    for name, samples in {"train/MBD_O1B": SPEECH // 300, "test/A3_SNR-5-FAK_3A": LOUD}.items():
        assert np.array_equal(soundfile.read(work / f"wav/{name}.wav", dtype="int16")[0], samples)


def test_other_sets_are_options(sh, tmp_path):
    write_corpus(tmp_path / "corpus", sets=(("B", 4), ("C", 2)))
    assert "no folder TESTA" in prepare(sh, tmp_path, check=False).stderr
    prepare(sh, tmp_path, "--corpus corpus --sets BC")
    assert len((tmp_path / "work/data/test/text").read_text().splitlines()) == 42


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda root: shutil.rmtree(root / "TESTA/N4_SNR-5"), "no folder N4_SNR-5"),
        (lambda root: (root / "TESTA/N2_SNR0/FAK_2A.08").unlink(), "N2_SNR0 holds no"),
        (lambda root: (root / "TESTA/CLEAN2/FAK_9A.08").write_bytes(b"ab"), "N2_SNR20 lacks FAK_9A"),
        (lambda root: (root / "TRAIN/CLEAN/FAK_30A.08").write_bytes(b"ab"), "FAK_30A.08: cannot read a"),
        (lambda root: (root / "TRAIN/CLEAN/FAK_1A.08").write_bytes(b"abc"), "FAK_1A.08: 3 bytes"),
        (lambda root: (root / "TRAIN/CLEAN/FAK_1A.08").write_bytes(b"RIFF" * 20), "has a header"),
        (lambda root: SPEECH.astype("<i2").tofile(root / "TRAIN/CLEAN/FAK_1A.08"), "FAK_1A.08 is little"),
    ],
)
def test_a_faulty_copy_stops_the_first_stage(sh, tmp_path, spoil, cause):
    spoil(write_corpus(tmp_path / "corpus"))
    done = prepare(sh, tmp_path, check=False)
    assert done.returncode
    assert cause in done.stderr
    assert not list((tmp_path / "work").glob("data/*"))
