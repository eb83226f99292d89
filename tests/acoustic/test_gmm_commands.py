"""The gmm-* commands between real Kaldi programs."""

import re

import kaldiio
import numpy as np
import pytest

from gsplit_enhance.acoustic.scoring import Scorer
from gsplit_enhance.kaldi.gmm_model import read_gmm_model
from gsplit_enhance.kaldi.matrices import read_matrix


def load(path):
    return dict(kaldiio.load_ark(str(path)))


def stacked(path):
    return np.vstack(list(load(path).values()))


def assert_same_accumulators(sh, work, ours, theirs, skip_transitions=False):
    """Compares every token and number, as Kaldi prints them."""
    texts = [sh(f"gmm-sum-accs --binary=false - {name}", work).stdout for name in (ours, theirs)]
    if skip_transitions:
        texts = [text[text.index("<NUMPDFS>") : text.index("<total_like>")] for text in texts]
    number = r"(?<=\s)-?\d\S*"
    assert re.sub(number, "", texts[0]) == re.sub(number, "", texts[1])
    np.testing.assert_allclose(
        *(np.float64(re.findall(number, text)) for text in texts), rtol=1e-4, atol=5e-3
    )


@pytest.mark.parametrize(("model", "rule"), [("mono.txt", "inflation"), ("tri.mdl", "posterior-over-prior")])
def test_zero_variances_give_kaldis_scores(sh, work, model, rule):
    sh(f"gmm-compute-likes-uncertain --rule={rule} {model} ark:feats.ark ark:zeros.ark ark:ours", work)
    sh(f"gmm-compute-likes {model} ark:feats.ark ark:theirs", work)
    assert list(load(work / "ours")) == list(load(work / "theirs"))
    np.testing.assert_allclose(stacked(work / "ours"), stacked(work / "theirs"), atol=1e-3)


def test_kaldis_decoder_finds_its_own_path_from_our_scores(sh, work):
    sh(
        "compile-train-graphs tri.tree tri.mdl L.fst ark:text ark:graphs"
        " && gmm-latgen-faster tri.mdl ark:graphs ark:feats.ark ark:/dev/null ark:/dev/null ark,t:theirs"
        " && gmm-compute-likes-uncertain 'gmm-copy tri.mdl - |' ark:feats.ark ark:zeros.ark ark:-"
        " | latgen-faster-mapped tri.mdl ark:graphs ark:- ark:/dev/null ark:/dev/null ark,t:ours",
        work,
    )
    assert len((work / "ours").read_text().splitlines()) == 30
    assert (work / "ours").read_text() == (work / "theirs").read_text()


@pytest.mark.parametrize("model", ["tri", "tuples"])
def test_zero_variances_give_kaldis_accumulators(sh, work, model):
    sh(
        f"ali-to-post ark:{model}.ali ark:best && gmm-align-compiled --beam=200 {model}.mdl"
        f" 'ark:compile-train-graphs {model}.tree {model}.mdl L.fst ark:text ark:- |' ark:feats.ark ark:-"
        " | ali-to-post ark:- ark:- | sum-post --scale1=0.3 --scale2=0.6 ark:- ark:best ark:post"
        f" && gmm-acc-stats {model}.mdl ark:feats.ark ark:post theirs"
        f" && gmm-acc-stats-uncertain {model}.mdl ark:feats.ark ark:zeros.ark ark:post ours",
        work,
    )
    assert_same_accumulators(sh, work, "ours", "theirs")


def test_parallel_jobs_on_alignments_add_up_to_one_job_on_posteriors(sh, work):
    script = """set -e
    for t in feats vars; do copy-feats ark:$t.ark ark,scp:$t.copy,$t.scp; split -dl 15 $t.scp $t; done
    for j in 00 01; do
      gmm-acc-stats-uncertain --alignments mono.mdl scp:feats$j scp:vars$j ark:mono.ali $j.acc
    done
    gmm-sum-accs sum 00.acc 01.acc
    ali-to-post ark:mono.ali ark:- |
      gmm-acc-stats-uncertain mono.mdl ark:feats.ark ark:vars.ark ark:- - >one
    """
    sh(script, work)
    assert_same_accumulators(sh, work, "sum", "one")


def test_global_vector_is_estimated_then_used_in_training_and_decoding(sh, work):
    random = np.random.default_rng(1)
    noise = stacked(work / "feats.ark").var(axis=0)
    noisy = {key: np.float32(random.normal(x, np.sqrt(noise))) for key, x in load(work / "feats.ark").items()}
    kaldiio.save_ark(str(work / "noisy.ark"), noisy)
    sh(
        "gmm-est-uncertainty --alignments single.mdl ark:noisy.ark ark:single.ali u.vec"
        " && gmm-acc-stats-uncertain --alignments --max-approx single.mdl ark:feats.ark u.vec ark:single.ali"
        " - | gmm-est single.mdl - biased.mdl && gmm-compute-likes biased.mdl ark:noisy.ark ark:theirs"
        " && copy-vector u.vec u.bin && gmm-compute-likes-uncertain single.mdl ark:noisy.ark u.bin ark:ours",
        work,
    )
    np.testing.assert_allclose(read_matrix(str(work / "u.vec"))[0], noise, rtol=0.2)
    np.testing.assert_allclose(stacked(work / "ours"), stacked(work / "theirs"), atol=1e-3)


def test_mmi_at_zero_variance_gives_kaldis_statistics_of_frame_posteriors(sh, work):
    transition_pdfs = read_gmm_model(str(work / "single.mdl")).transition_pdfs.tolist()
    counts = np.arange(1, max(transition_pdfs) + 2)
    (work / "counts").write_text(f"[ {' '.join(map(str, counts))} ]\n")
    sh("gmm-compute-likes single.mdl ark:feats.ark ark:likes", work)
    with (work / "post").open("w") as table:
        for key, likes in load(work / "likes").items():
            joint = counts * np.exp(likes - likes.max(axis=1, keepdims=True))
            rows = [
                [f"{transition_pdfs.index(j)} {p}" for j, p in enumerate(row / row.sum())] for row in joint
            ]
            print(key, *(f"[ {' '.join(row)} ]" for row in rows), file=table)
    sh(
        "gmm-acc-mmi-stats-uncertain --alignments --pdf-counts=counts single.mdl ark:feats.ark ark:zeros.ark"
        " ark:single.ali num den && gmm-acc-stats single.mdl ark:feats.ark ark:post their-den"
        " && gmm-acc-stats-ali single.mdl ark:feats.ark ark:single.ali their-num",
        work,
    )
    assert_same_accumulators(sh, work, "num", "their-num")
    assert_same_accumulators(sh, work, "den", "their-den", skip_transitions=True)


def test_kaldis_update_raises_the_mmi_criterion(sh, work):
    accumulate = (
        "gmm-acc-mmi-stats-uncertain --alignments {} ark:feats.ark ark:vars.ark ark:single.ali num den"
    )
    update = "gmm-est-gaussians-ebw single.mdl num den next.mdl"
    log = sh(f"{accumulate.format('single.mdl')} && {update} && {accumulate.format('next.mdl')}", work).stderr
    before, after = map(float, re.findall(r"right pdf is (\S+)", log))
    assert after > before


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: dict(reversed(table.items())), "order differ.*u00.*u29"),
        (lambda table: dict(list(table.items())[:-1]), "keys differ.*u29"),
        (lambda table: table | {"u03": table["u03"][1:]}, "key u03: .*shape"),
        (lambda table: table | {"u03": -table["u03"]}, "key u03: .*negative variance"),
    ],
    ids=["order", "keys", "shape", "negative"],
)
def test_variances_that_do_not_fit_are_named(sh, work, spoil, message):
    kaldiio.save_ark(str(work / "bad.ark"), spoil(load(work / "vars.ark")))
    done = sh("gmm-compute-likes-uncertain mono.mdl ark:feats.ark ark:bad.ark ark:out", work, check=False)
    assert done.returncode
    assert re.search(message, done.stderr)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("'ark:select-feats 0-12 ark:feats.ark ark:- |' ark:vars.ark ark:mono.ali", "model has dimension 20"),
        ("ark:feats.ark 'echo [ 1 2 ] |' ark:mono.ali", "one vector of the model's dimension 20"),
        ("ark:feats.ark vars.ark ark:mono.ali", "needs ark: or scp:"),
        ("ark:feats.ark ark:vars.ark 'ark:echo u00 0 1 |'", "pdf-ids"),
        ("ark:feats.ark ark:vars.ark 'ark:echo u00 1 2 |'", "key u00: the posteriors cover 2 frames"),
        ("ark:feats.ark ark:vars.ark 'ark:head -c 3000 mono.ali |'", "truncated"),
    ],
)
def test_failed_accumulation_keeps_the_previous_file(sh, work, inputs, message):
    (work / "acc").write_text("previous")
    done = sh(f"gmm-acc-stats-uncertain --alignments mono.mdl {inputs} acc", work, check=False)
    assert done.returncode
    assert message in done.stderr
    assert (work / "acc").read_text() == "previous"


def test_a_table_of_variances_gets_the_tempered_rule(sh, work):
    sh("copy-matrix --scale=3 ark:vars.ark ark:large.ark", work)
    sh("gmm-compute-likes-uncertain tri.mdl ark:feats.ark ark:large.ark ark:out", work)
    mixtures = read_gmm_model(str(work / "tri.mdl")).mixtures
    expected = Scorer(mixtures, "posterior-over-prior").score(
        stacked(work / "feats.ark"), stacked(work / "large.ark") / 4
    )
    np.testing.assert_allclose(stacked(work / "out"), expected, atol=1e-4)
