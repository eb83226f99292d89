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

from gsplit_enhance.acoustic.splitting import OFFSET
from gsplit_enhance.corpus.mixing import to_16_bits
from gsplit_enhance.evaluation.word_errors import edit_distance
from gsplit_enhance.kaldi.tables import TableReader, TableWriter

HERE = Path(__file__).parent
WORD_COUNTS = (22, 8, 16)
NETWORK = "exp/chain/tdnn"
LAUNCHERS = "train_cmd=run-jobs decode_cmd=run-jobs\n"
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


@pytest.fixture(scope="module")
def recipe(sh, kaldi, tmp_path_factory):
    """A trained network with i-vectors, and noisy speech that the page's first lines have decoded."""
    site = Site(sh, tmp_path_factory.mktemp("nnet3"))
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
    site.run(LAUNCHERS + commands_under("nnet3 systems")[0])
    return site


def best_paths(site, lattices):
    """Each utterance's words, and its path's graph and acoustic costs."""
    site.run(
        f"""gunzip -cf {lattices} | lattice-1best --acoustic-scale=0.1 ark:- ark:- |
        nbest-to-linear ark:- ark:/dev/null ark,t:words ark,t:graph ark,t:acoustic"""
    )
    words, *costs = (
        [line.split()[1:] for line in (site / name).read_text().splitlines()]
        for name in ("words", "graph", "acoustic")
    )
    return [[f"w{word:0>2}" for word in heard] for heard in words], np.array(costs, float)


def test_a_network_with_ivectors_makes_fewer_errors(recipe):
    enhanced, uncertain = commands_under("nnet3 systems")
    recipe.run(LAUNCHERS + uncertain + enhanced.partition("\n")[2].replace("_enh", ""))
    said = [line.split()[1:] for line in (recipe / "data/test_hires/text").read_text().splitlines()]
    plain, *errors = (
        sum(map(edit_distance, said, best_paths(recipe, f"{NETWORK}/{name}/lat.1.gz")[0], strict=True))
        for name in ("decode", "decode_enh", "decode_enh_ud")
    )
    assert max(errors) < 0.7 * plain  # 13 to 15 of 25 to 27, differing from run to run


@pytest.mark.parametrize(
    ("files", "normalise", "subsampling"),
    [
        ({}, "copy-feats", 1),
        ({"cmvn_opts": "", "frame_subsampling_factor": "3"}, "apply-cmvn scp:$data/cmvn.scp", 3),
        (
            {"cmvn_opts": "--cmn-window=700", "online_cmvn": ""},
            "apply-cmvn-online --cmn-window=700 $stats",
            1,
        ),
    ],
)
def test_a_networks_scores_are_the_mean_over_the_split(recipe, tmp_path, files, normalise, subsampling):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with TableWriter(f"ark:{recipe / 'tilt.ark'}") as writer:
        for key, variances in recipe.table("data/test_hires_enh/vars.scp").items():
            writer.write(key, variances**0.5 * (np.arange(40) == 1))
    recipe.run(
        f"""data=data/test_hires_enh ivectors=exp/nnet3/ivectors_test_hires_enh
        stats=exp/nnet3/extractor/global_cmvn.stats
        cp $stats {NETWORK}/final.mdl {tmp_path}
        decode-uncertain --nj 1 --skip-scoring true --acwt 1 --post-decode-acwt 10 \\
          --online-ivector-dir $ivectors {NETWORK}/graph $data {tmp_path}/decode
        for offset in -{OFFSET} 0 {OFFSET}; do
          {normalise} scp:$data/feats.scp ark:- | matrix-sum --scale2=$offset ark:- ark:tilt.ark ark:- |
            nnet3-compute --use-gpu=no --use-priors=true --frame-subsampling-factor={subsampling} \\
              --online-ivectors=scp:$ivectors/ivector_online.scp --online-ivector-period=10 \\
              {NETWORK}/final.mdl ark:- ark:$offset.scores
        done
        matrix-sum --average ark:{{-{OFFSET},0,{OFFSET}}}.scores ark:- |
          latgen-faster-mapped --acoustic-scale=1 --beam=15 --allow-partial=true \\
            {NETWORK}/final.mdl {NETWORK}/graph/HCLG.fst ark:- ark:- |
          lattice-scale --acoustic-scale=10 ark:- ark:kaldi.lat"""
    )
    ours, kaldis = (best_paths(recipe, name) for name in (tmp_path / "decode/lat.1.gz", "kaldi.lat"))
    assert ours[0] == kaldis[0]
    np.testing.assert_allclose(ours[1], kaldis[1], rtol=1e-4)


def test_a_missing_ivector_fails_the_decoding(recipe):
    recipe.run("cp -r exp/nnet3/ivectors_test_hires_enh few; sed -i /s-02/d few/ivector_online.scp")
    step = f"decode-uncertain --nj 1 --acwt 1 --online-ivector-dir few {NETWORK}/graph data/test_hires_enh"
    assert "ends before key s-02" in recipe.refusal(f"{step} {NETWORK}/few")
    assert not (recipe / f"{NETWORK}/few/lat.1.gz").exists()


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
