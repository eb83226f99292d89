"""The commands of docs/drop-in.md, run as they stand.

Kaldi's binary packages lack its scripts, so `kaldi_steps` stands in. With KALDI_ROOT set, the real ones run.
"""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import recordings
import soundfile
from recordings import RATE
from resources import ROOT
from step_site import Site

from gsplit_enhance.corpus.mixing import to_16_bits
from gsplit_enhance.evaluation.word_errors import edit_distance
from gsplit_enhance.kaldi.tables import TableReader

HERE = Path(__file__).parent
WORD_COUNTS = (22, 8, 16)
HIRES = "--use-energy=false\n--num-mel-bins=40\n--num-ceps=40\n--low-freq=20\n--high-freq=-400\n"


@pytest.fixture
def site(sh, kaldi, tmp_path):
    return Site(sh, tmp_path)


def commands_under(heading):
    section = (ROOT / "docs/drop-in.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [block.replace("--nj 8", "--nj 1") for block in re.findall(r"```sh\n(.*?)```", section, re.S)]


def write_data_dir(site, name, utterances):
    """From pairs of samples and words. Each utterance is its own speaker."""
    keys = [f"s-{number:02}" for number in range(len(utterances))]
    for table in ("spk2utt", "utt2spk"):
        site.write(f"{name}/{table}", "".join(f"{key} {key}\n" for key in keys))
    site.write(f"{name}/wav.scp", "".join(f"{key} {name}/{key}.wav\n" for key in keys))
    with (site / f"{name}/text").open("w") as text:
        for key, (samples, words) in zip(keys, utterances, strict=True):
            soundfile.write(site / f"{name}/{key}.wav", to_16_bits(samples)[0], RATE)
            print(key, *words, file=text)


def store(name, features):
    """The command that makes a directory's feats.scp and cmvn.scp from a pipeline."""
    return f"""{features} | copy-feats --compress=true ark:- ark,scp:$PWD/{name}/feats.ark,{name}/feats.scp
        compute-cmvn-stats --spk2utt=ark:{name}/spk2utt scp:{name}/feats.scp \\
          ark,scp:{name}/cmvn.ark,{name}/cmvn.scp\n"""


def labelled_speech(number):
    """A sentence whose "words" are its stretches of 0.3 s: samples, word ids, and each frame's pdf.

    The tiny network only has to know them again. Silence has pdfs 0 to 2, and each word the next three.
    """
    samples = recordings.speech(number)[0]
    frames, first = (len(samples) - 400) // 160 + 1, 1 + sum(WORD_COUNTS[:number])
    words = np.arange(first, first + WORD_COUNTS[number])
    spoken = np.arange(3 * words[0], 3 * words[-1] + 3).repeat(10)
    before = (frames - len(spoken)) // 2
    return (
        samples,
        words,
        np.concatenate([[1] * before, spoken, [0, 0], [2] * (frames - before - len(spoken) - 2)]),
    )


def test_a_network_with_ivectors_makes_fewer_errors(site):
    if root := os.environ.get("KALDI_ROOT"):
        for name in ("steps", "utils"):
            (site / name).symlink_to(Path(root) / "egs/wsj/s5" / name)
        site.write("path.sh", "export PATH=$PWD/utils:$PWD/utils/parallel:$PATH LC_ALL=C\n")
        for name in ("local/score.sh", "exp/chain/tdnn/graph/phones.txt"):
            site.write(name, "")
            (site / name).chmod(0o755)
    else:
        (site / "steps").symlink_to(HERE / "kaldi_steps")
    speech = [labelled_speech(number) for number in range(len(WORD_COUNTS))]
    names = [[f"w{word:02}" for word in words] for _, words, _ in speech]
    train = [(gain, number) for gain in (0.5, 0.7, 1, 1.4) for number in range(len(speech))]
    write_data_dir(site, "data/train", [(gain * speech[n][0], names[n]) for gain, n in train])
    write_data_dir(
        site, "data/test_hires", [(recordings.in_noise(n, 10), said) for n, said in enumerate(names)]
    )
    site.write(
        "data/train/ali",
        "".join(f"s-{i:02} {' '.join(map(str, speech[n][2]))}\n" for i, (_, n) in enumerate(train)),
    )
    site.write("conf/mfcc_hires.conf", HIRES)
    for name in ("data/train", "data/test_hires"):
        site.run(store(name, f"compute-mfcc-feats --config=conf/mfcc_hires.conf scp:{name}/wav.scp ark:-"))
    site.run(str(HERE / "tiny_nnet3.sh"))

    def errors(commands, decode_dir):
        site.run(
            f"""train_cmd=run-jobs decode_cmd=run-jobs; {commands}
            lattice-best-path --acoustic-scale=0.1 'ark:gunzip -c {decode_dir}/lat.1.gz |' ark,t:heard"""
        )
        heard = [
            [f"w{n:0>2}" for n in line.split()[1:]] for line in (site / "heard").read_text().splitlines()
        ]
        return sum(map(edit_distance, names, heard, strict=True))

    (commands,) = commands_under("nnet3 systems")
    plain = errors(commands.partition("\n")[2].replace("_enh", ""), "exp/chain/tdnn/decode")
    enhanced = errors(commands, "exp/chain/tdnn/decode_enh")
    assert enhanced < 0.6 * plain


@pytest.mark.parametrize("source", ["audio", "segments", "features"])
def test_mfccs_with_pitch_come_closer_to_the_clean_ones(site, source):
    site.write("conf/mfcc.conf", (ROOT / "gsplit_enhance/builtin/16k.conf").read_text())
    site.write("conf/pitch.conf", f"--sample-frequency={RATE}\n")
    for name, heard in ("clean", recordings.speech(1)[0]), ("test", recordings.in_noise(1, 5)):
        write_data_dir(site, f"data/{name}", [(heard, ["A"])])
        mfccs = f"ark:compute-mfcc-feats --config=conf/mfcc.conf scp:data/{name}/wav.scp ark:- |"
        pitch = f"ark:compute-and-process-kaldi-pitch-feats scp:data/{name}/wav.scp ark:- |"
        site.run(store(f"data/{name}", f"paste-feats --length-tolerance=2 '{mfccs}' '{pitch}' ark:-"))
    from_audio, from_features, join = commands_under("MFCCs with pitch")
    if source == "segments":
        site.write("data/test/wav.scp", "whole data/test/s-00.wav\n")
        site.write("data/test/segments", f"s-00 whole 0 {len(heard) / RATE}\n")
        cut = '"ark:extract-segments scp:$dir/wav.scp $dir/segments ark:- |"'
        from_audio = from_audio.replace("scp:$dir/wav.scp", cut)
    normalise = "apply-cmvn --utt2spk=ark:$dir/utt2spk scp:$dir/cmvn.scp scp:$dir/feats.scp ark:normalised"
    site.run((from_features if source == "features" else from_audio) + join + normalise)

    clean, noisy = (site.table(f"data/{name}/feats.scp")["s-00"] for name in ("clean", "test"))
    enhanced = dict(TableReader(f"ark:{site / 'normalised'}"))["s-00"]
    variances = site.table("data/test_enh/vars.scp")["s-00"]
    assert enhanced.shape == variances.shape == clean.shape
    assert (site / "data/test_enh/utt2num_frames").read_text().split() == ["s-00", str(len(clean))]
    assert np.allclose(enhanced.mean(axis=0), 0, atol=1e-3)
    assert (variances > 0).all(axis=0).tolist() == [True] * 13 + [False] * 3
    before, after = ((features - clean).var(axis=0) for features in (noisy, enhanced))
    assert after[:4].sum() < 0.7 * before[:4].sum()  # where this noise does most of its harm
    assert after[13:].sum() < (1.01 if source == "features" else 0.8) * before[13:].sum()
