"""A small open-digits run on synthetic words, and the drop-in steps on what it leaves."""

import os
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from resources import ROOT

from gsplit_enhance.corpus.mixing import to_16_bits
from gsplit_enhance.corpus.synthetic import NOISE_KINDS, synthetic_noise, synthetic_word
from gsplit_enhance.kaldi.tables import TableReader

RECIPE = shlex.quote(str(ROOT / "recipes/open-digits/run.sh"))
AWKWARD = 'JOB\'s "é" $dir'


def table(path):
    return dict(TableReader(f"scp:{path}"))


def assert_same(first, second):
    assert list(first) == list(second)
    assert all(first[key].tobytes() == second[key].tobytes() for key in first)


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    """Options that point the download at local files in the form of the real ones."""
    folder, rng = tmp_path_factory.mktemp("mirror"), np.random.default_rng(0)
    with zipfile.ZipFile(folder / "speech.zip", "w") as archive:
        for digit, take in np.ndindex(10, 15):
            soundfile.write(folder / "word.wav", to_16_bits(synthetic_word(digit, rng))[0], 8000)
            name = f"{digit}_{('ann', 'bob')[take % 2]}_{take + 7}.wav"
            archive.write(folder / "word.wav", f"fsdd/recordings/{name}")
    for kind, name in zip(NOISE_KINDS, ("train", "coffee-shop", "city", "rain"), strict=True):
        noise = synthetic_noise(kind, 0, 22050, 5) / 32768
        soundfile.write(folder / f"{name}.ogg", np.stack([noise, noise], axis=1), 22050)
    return f"--speech-url {folder.as_uri()}/speech.zip --noise-url {folder.as_uri()}"


@pytest.fixture(scope="module")
def features(sh, mirror, tmp_path_factory):
    """The work directory after a run that cannot see Kaldi."""
    work = tmp_path_factory.mktemp("run") / AWKWARD
    folders = sh("echo $PATH").stdout.strip().split(os.pathsep)
    path = os.pathsep.join(folder for folder in folders if not (Path(folder) / "gmm-init-mono").exists())
    done = sh(f"PATH={shlex.quote(path)} {RECIPE} {mirror} --work {shlex.quote(AWKWARD)}", work.parent)
    assert "put Kaldi's programs on PATH" in done.stderr
    return work


@pytest.fixture(scope="module")
def finished(sh, kaldi, mirror, features):
    done = sh(f"{RECIPE} {mirror} --work {shlex.quote(str(features))} --sweep --ratios 0.8")
    assert done.stderr.count("done earlier") == 7
    assert done.stdout == (features / "results/table1.txt").read_text()
    return features


@pytest.fixture
def site(features, tmp_path):
    """A user's recipe folder, with data/noisy (features) and prior.mdl."""
    (tmp_path / "prior.mdl").symlink_to(features / "exp/prior.mdl")
    shutil.copytree(features / "data/test/conf", tmp_path / "data/noisy/conf")
    for name in ("utt2spk", "text", "wav.scp", "feats.scp"):
        lines = (features / "data/test" / name).read_text().splitlines(keepends=True)
        (tmp_path / "data/noisy" / name).write_text("".join(s for s in lines if "_SNR10-" in s))
    return tmp_path


def test_features_and_variances_need_no_kaldi(features):
    feats, variances = (
        dict(TableReader(f"ark:{features}/feats/test_split/1/{n}.ark")) for n in ("feats", "vars")
    )
    assert all(feats[key].shape == variances[key].shape and variances[key].min() > 0 for key in feats)
    assert {matrix.shape[1] for matrix in feats.values()} == {39}
    assert len(list((features / "corpus/SPEECHDATA/TESTA").iterdir())) == 28
    assert (features / "results/figure1.png").read_bytes().startswith(b"\x89PNG")


def test_table_and_sweep(sh, finished):
    text = (finished / "results/table1.txt").read_text()
    assert "not Aurora 2" in text
    assert "85.86 86.60 86.59 87.41" in text

    def row(name):
        return [float(x) for x in re.findall(r"(\S+) \[", re.search(rf"^ *{name}  .*", text, re.M)[0])]

    assert min(row("clean")) >= 80
    plain, _, _, split, _ = row("mean 20-0")
    assert split > plain
    command = (
        "grep -E '_SNR(20|15|10|5|0)-' data/test/text | compute-wer --text ark:- ark:exp/decode_split/hyp"
    )
    assert split == pytest.approx(100 - float(sh(command, finished).stdout.split()[1]), abs=0.011)
    sweep = re.findall(r"(\S+) \[", (finished / "results/figure2.txt").read_text())
    assert len(sweep) == 9
    assert [float(x) for x in sweep[:2]] == [row("0 dB")[1], row("0 dB")[3]]


def test_failed_download_leaves_nothing_that_looks_complete(sh, mirror, tmp_path):
    done = sh(f"{RECIPE} {mirror}/absent --work w", tmp_path, check=False)
    assert "cannot download" in done.stderr
    assert [path.name for path in (tmp_path / "w/download").iterdir()] == ["speech"]
    (tmp_path / "w/download/speech/seven.wav").touch()
    done = sh(f"{RECIPE} --speech w/download/speech --noise . --work w", tmp_path, check=False)
    assert "seven.wav: expected a name" in done.stderr


def test_enhanced_features_depend_neither_on_jobs_nor_on_the_source(sh, site):
    sh("enhance-data-dir --nj 1 prior.mdl data/noisy one && rm data/noisy/feats.scp", site)
    sh("enhance-data-dir --nj 3 prior.mdl data/noisy three", site)
    for name in ("feats.scp", "vars.scp", "cmvn.scp"):
        assert_same(table(site / "one" / name), table(site / "three" / name))


def test_segments_and_statistics_equal_kaldis(sh, kaldi, site):
    sh(
        """mkdir cut; head -n 2 data/noisy/wav.scp | sed 's/^[^ ]*/r/; 2s/r/s/' >cut/wav.scp
        printf 'a-1 r 0 0.7\\r\\na-2 s 0.1 0.6\\r\\nb-1 s 0 0.8' >cut/segments
        printf 'b-1 b\\na-1 a\\na-2 a\\n' >cut/utt2spk
        enhance-data-dir --mfcc-config data/noisy/conf/mfcc.conf prior.mdl cut out &&
        compute-cmvn-stats --spk2utt=ark:out/spk2utt scp:out/feats.scp ark,scp:cmvn.ark,cmvn.scp &&
        apply-cmvn --utt2spk=ark:out/utt2spk scp:out/cmvn.scp scp:out/feats.scp ark:/dev/null""",
        site,
    )
    assert (site / "out/utt2num_frames").read_text() == "a-1 68\na-2 48\nb-1 78\n"
    ours, kaldis = table(site / "out/cmvn.scp"), dict(TableReader(f"ark:{site}/cmvn.ark"))
    np.testing.assert_allclose([ours["a"], ours["b"]], [kaldis["a"], kaldis["b"]], rtol=1e-5)


def test_a_failed_run_keeps_the_earlier_result_and_resumes(sh, site):
    step = "enhance-data-dir --cmd 'run-jobs --max-jobs-run 1' prior.mdl data/noisy out"
    (site / "data/noisy/feats.scp").unlink()
    sh(step, site)
    earlier = table(site / "out/feats.scp")
    assert "--overwrite true" in sh(step, site, check=False).stderr

    *lines, last = (site / "data/noisy/wav.scp").read_text().splitlines()
    key, path = last.split(maxsplit=1)
    (site / "data/noisy/wav.scp").write_text("\n".join([*lines, f"{key} late.wav"]))
    step += " --overwrite true --enhance-opts --num-splits=0"
    assert f"key {key}" in sh(step, site, check=False).stderr
    assert_same(table(site / "out/feats.scp"), earlier)

    (site / "late.wav").symlink_to(path)
    sh(step, site)
    assert ["Done" in (site / f"out/log/enhance.{n}.log").read_text() for n in (1, 2)] == [False, True]
    assert not np.array_equal(table(site / "out/feats.scp")[key], earlier[key])
    assert len(list((site / "out/archives").iterdir())) == 1

    (site / "late.wav").unlink()
    assert key in sh(f"{step} --permissive", site).stderr
    assert not any(key in path.read_text() for path in (site / "out").iterdir() if path.is_file())


def test_a_built_in_prior_brings_its_front_end(sh, site):
    sh("rm -r data/noisy/{conf,feats.scp} && enhance-data-dir builtin:8k data/noisy out", site)
    assert (site / "out/conf/mfcc.conf").read_text() == (ROOT / "gsplit_enhance/builtin/8k.conf").read_text()
    assert list(table(site / "out/vars.scp")) == (site / "data/noisy/utt2spk").read_text().split()[::2]
    assert "--mfcc-config" in sh("enhance-data-dir prior.mdl data/noisy other", site, check=False).stderr


def test_another_front_end_is_refused(sh, site):
    with (site / "data/noisy/conf/mfcc.conf").open("a") as config:
        config.write("--cepstral-lifter=0\n")
    assert "lifter" in sh("enhance-data-dir prior.mdl data/noisy out", site, check=False).stderr
    assert (
        "must not be"
        in sh("enhance-data-dir --overwrite prior.mdl data/noisy data/noisy/", site, False).stderr
    )
    assert not (site / "out/feats.scp").exists()


@pytest.mark.parametrize("lda", [False, True])
@pytest.mark.parametrize("fmllr", [False, True])
def test_decoding_with_zero_variances_equals_kaldis(sh, finished, site, lda, fmllr):
    """The LDA matrix here computes deltas, so that the recipe's model fits it."""

    def text(matrix):
        return "[\n" + "\n".join(" ".join(map(str, row)) for row in matrix) + " ]\n"

    shutil.copytree(finished / "exp/hmm", site / "hmm", ignore=shutil.ignore_patterns("log"))
    (site / "hmm/cmvn_opts").write_text("--norm-means=true --norm-vars=false\n")
    pipe, options = "add-deltas ark:- ark:-", ""
    if lda:
        delta = np.array([-2, -1, 0, 1, 2]) / 10
        weights = [np.eye(9)[4], np.pad(delta, 2), np.convolve(delta, delta)]
        (site / "hmm/final.mat").write_text(text(np.kron(np.pad(weights, ((0, 0), (1, 0))), np.eye(13))))
        (site / "hmm/splice_opts").write_text("--left-context=5 --right-context=4\n")
        pipe = "splice-feats $(cat hmm/splice_opts) ark:- ark:- | transform-feats hmm/final.mat ark:- ark:-"
    if fmllr:
        speakers = sorted(set((site / "data/noisy/utt2spk").read_text().split()[1::2]))
        transforms = (f"{s} {text(np.eye(39, 40) * (0.8 + n / 20))}" for n, s in enumerate(speakers))
        (site / "trans.1").write_text("".join(transforms))
        (site / "num_jobs").write_text("1\n")
        pipe += " | transform-feats --utt2spk=ark:d/utt2spk ark:trans.1 ark:- ark:-"
        options = "--transform-dir ."
    sh(
        f"""set -e; enhance-data-dir --nj 1 prior.mdl data/noisy d
        copy-matrix --scale=0 scp:d/vars.scp ark,scp:zero.ark,zero.scp; mv zero.scp d/vars.scp
        decode-uncertain --nj 2 {options} hmm d hmm/decode
        gunzip -c hmm/decode/lat.{{1,2}}.gz >our.lat
        apply-cmvn --utt2spk=ark:d/utt2spk scp:d/cmvn.scp scp:d/feats.scp ark:- | {pipe} |
          gmm-latgen-faster --acoustic-scale=0.083333 --beam=13 --lattice-beam=6 --allow-partial=true \\
            hmm/final.mdl hmm/HCLG.fst ark:- ark:kaldi.lat""",
        site,
    )
    ours, kaldis = (
        sh(f"lattice-best-path --acoustic-scale=0.1 ark:{name}.lat ark,t:- ark,t:-", site).stdout
        for name in ("our", "kaldi")
    )
    assert sorted(ours.splitlines()) == sorted(kaldis.splitlines())
    assert "already holds lattices" in sh("decode-uncertain hmm d hmm/decode", site, check=False).stderr


def test_decoding_passes_a_rule_on_to_the_scorer(sh, finished, site):
    shutil.copytree(finished / "exp/hmm", site / "hmm", ignore=shutil.ignore_patterns("log"))
    sh(
        """set -e; enhance-data-dir --nj 1 prior.mdl data/noisy d
        decode-uncertain --nj 1 --likes-opts --rule=weighted hmm d hmm/decode
        gunzip -c hmm/decode/lat.1.gz >our.lat
        apply-cmvn --utt2spk=ark:d/utt2spk scp:d/cmvn.scp scp:d/feats.scp ark:- |
          append-deltas --variances=scp:d/vars.scp --write-variances=ark:vars ark:- ark:feats
        gmm-compute-likes-uncertain --rule=weighted hmm/final.mdl ark:feats ark:vars ark:- |
          latgen-faster-mapped --acoustic-scale=0.083333 --beam=13 --allow-partial=true \\
            hmm/final.mdl hmm/HCLG.fst ark:- ark:piped.lat""",
        site,
    )
    costs = (
        "lattice-to-nbest --acoustic-scale=0.083333 ark:{}.lat ark:- | nbest-to-linear ark:- '' '' '' ark,t:-"
    )
    ours, piped = (np.float64(sh(costs.format(name), site).stdout.split()[1::2]) for name in ("our", "piped"))
    assert len(ours)
    np.testing.assert_allclose(ours, piped, rtol=1e-3)


@pytest.mark.parametrize(
    ("cmvn_opts", "statistics"),
    [("--norm-vars=true --skip-dims=2:3", "modify-cmvn-stats 0:1"), ("", "copy-matrix")],
)
def test_decoding_uses_cmvn_scp_and_takes_kaldis_options(sh, finished, site, cmvn_opts, statistics):
    shutil.copytree(finished / "exp/hmm", site / "hmm", ignore=shutil.ignore_patterns("log"))
    (site / "hmm/final.mdl").rename(site / "hmm/7.mdl")
    (site / "hmm/cmvn_opts").write_text(cmvn_opts)
    (site / "decode.config").write_text('first_beam=8\nbeam=1\nacwt=0.1\nscoring_opts="--min-lmwt 4"\n')
    (site / "local").mkdir()
    (site / "local/score.sh").write_text('#!/bin/sh\necho "$@" >>scored\n')
    (site / "local/score.sh").chmod(0o755)
    sh(
        f"""set -e; mv data/noisy d
        copy-matrix --scale=0 scp:d/feats.scp ark,scp:zero.ark,d/vars.scp
        compute-cmvn-stats --binary=true scp:d/feats.scp global
        awk '{{ print $2, "global" }}' d/utt2spk | sort -u | {statistics} scp:- ark,scp:cmvn.ark,d/cmvn.scp
        step="decode-uncertain --beam 20 --config decode.config --num-threads 2 --iter 7 --parallel-opts x"
        $step --stage -1 --decode-extra-opts --determinize-lattice=true hmm d hmm/decode
        $step --stage 1 hmm absent hmm/decode
        gunzip -c hmm/decode/lat.*.gz >our.lat
        apply-cmvn {cmvn_opts} --utt2spk=ark:d/utt2spk scp:d/cmvn.scp scp:d/feats.scp ark:- |
          add-deltas ark:- ark:- | gmm-latgen-faster --acoustic-scale=0.1 --beam=20 --lattice-beam=6 \\
            --allow-partial=true hmm/7.mdl hmm/HCLG.fst ark:- ark:kaldi.lat""",
        site,
    )
    ours, kaldis = (
        sh(f"lattice-best-path --acoustic-scale=0.1 ark:{name}.lat ark,t:- ark,t:-", site).stdout
        for name in ("our", "kaldi")
    )
    assert sorted(ours.splitlines()) == sorted(kaldis.splitlines())
    assert (
        "latgen-faster-mapped-parallel --num-threads=2" in (site / "hmm/decode/log/decode.1.log").read_text()
    )
    scored = [f"--cmd run-jobs --min-lmwt 4 {data} hmm hmm/decode" for data in ("d", "absent")]
    assert (site / "scored").read_text().splitlines() == scored


def test_prior_trained_as_jobs_enhances_like_one_trained_whole(sh, features, site):
    train = shlex.quote(str(features / "data/train"))
    step = f"train-slds-jobs --nj 3 --num-passes 2 --train-opts --preset=paper {train} jobs"
    sh(
        f"""set -e; {step}
        train-slds --preset=paper --num-passes=2 --mfcc-config={train}/conf/mfcc.conf \\
          scp:{train}/feats.scp whole.mdl
        enhance-features jobs/final.mdl scp:data/noisy/feats.scp ark:jobs.ark
        enhance-features whole.mdl scp:data/noisy/feats.scp ark:whole.ark""",
        site,
    )
    jobs, whole = (np.vstack([m for _, m in TableReader(f"ark:{site}/{n}.ark")]) for n in ("jobs", "whole"))
    assert np.median(np.abs(jobs - whole)) < 0.01
    assert "already holds final.mdl" in sh(step, site, check=False).stderr


def test_plot_features(sh, features, tmp_path):
    key = next(iter(table(features / "data/test_split/vars.scp")))
    command = "plot-features --mfcc-config=test/conf/mfcc.conf --variances=scp:test_split/vars.scp {} "
    command += f"scp:test/feats.scp scp:test_split/feats.scp {tmp_path}/a.png"
    assert "no entry for absent" in sh(command.format("absent"), features / "data", check=False).stderr
    assert not list(tmp_path.iterdir())
    sh(command.format(key), features / "data")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
