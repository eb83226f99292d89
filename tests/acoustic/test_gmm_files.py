"""Kaldi's models, posteriors and alignments, whole and damaged."""

import io
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.gmm_model import decode_gmm_model, read_gmm_model
from gsplit_enhance.kaldi.gmm_posteriors import decode_alignment, decode_posteriors
from gsplit_enhance.kaldi.tables import TableReader

TEXT_MODEL = b"""<TransitionModel>
<Topology> <TopologyEntry> <ForPhones> 1 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State>
</TopologyEntry> </Topology>
<Triples> 1
1 0 0
</Triples> <LogProbs> [ 0 -0.7 -0.7 ]
</LogProbs> </TransitionModel>
<DIMENSION> 2 <NUMPDFS> 1 <DiagGMM> <WEIGHTS> [ 0.25 0.75 ]
<MEANS_INVVARS> [
  1 2
  3 4 ]
<INV_VARS> [
  0.5 1
  2 4 ]
</DiagGMM>
"""
POSTERIORS = "a [ 1 0.5 2 0.5 ] [ ] [ 3 1 ]\nempty \nb [ 4 1 5 -0.25 6 0.125 ] [ ]\n"


def stream(data, buffer_size=8192):
    return io.BufferedReader(io.BytesIO(data), buffer_size)


def integer(value):
    return struct.pack("<bi", 4, value)


@pytest.mark.parametrize("buffer_size", [1, 7, 8192])
@pytest.mark.parametrize(
    "data",
    [
        TEXT_MODEL,
        TEXT_MODEL.replace(b"\n", b" \r\n\r\n"),
        b"\xef\xbb\xbf" + TEXT_MODEL.replace(b" ", b"\t"),
        TEXT_MODEL.strip(),
    ],
    ids=["clean", "crlf and blank lines", "bom and tabs", "no last newline"],
)
def test_text_model_as_people_save_it(data, buffer_size):
    mixtures, transition_pdfs = decode_gmm_model(stream(data, buffer_size))
    assert mixtures.weights.tolist() == [0.25, 0.75]
    assert mixtures.means.tolist() == [[2, 2], [1.5, 1]]
    assert mixtures.variances.tolist() == [[2, 1], [0.5, 0.25]]
    assert transition_pdfs.tolist() == [-1, 0, 0]


@pytest.mark.parametrize("name", ["mono.mdl", "mono.txt", "tri.mdl", "tri.txt", "tuples.mdl", "tuples.txt"])
def test_every_transition_id_has_the_pdf_that_kaldi_gives_it(sh, models, name):
    ours = read_gmm_model(str(models / name)).transition_pdfs[1:]
    assert f"number of transition-ids {len(ours)}\n" in sh(f"gmm-info {name}", models).stdout
    theirs = sh(f"echo a $(seq {len(ours)}) | ali-to-pdf {name} ark:- ark,t:-", models).stdout
    assert ours.tolist() == [int(pdf) for pdf in theirs.split()[1:]]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("nnet3-init nnet.config - | nnet3-am-init mono.mdl - -", "nnet3"),
        ("nnet3-init --binary=false nnet.config -", "nnet3"),
        ("gmm-global-init-from-feats --num-gauss=2 --num-iters=2 ark:feats.ark -", "UBM"),
        ("copy-transition-model mono.mdl -", "a transition model and nothing after it"),
        ("cat mono.tree", "decision tree"),
        ("head -c 2000 mono.mdl", "truncated"),
        ("cat feats.ark", "expected a Kaldi diagonal GMM model"),
    ],
)
def test_other_kinds_of_model_are_refused_by_name(sh, work, command, message):
    (work / "nnet.config").write_text(
        "input-node name=input dim=3\ncomponent name=a type=AffineComponent input-dim=3 output-dim=6\n"
        "component-node name=a component=a input=input\noutput-node name=output input=a\n"
    )
    sh(f"{command} >other.mdl", work)
    with pytest.raises(InputError, match=rf"other\.mdl: .*{message}"):
        read_gmm_model(str(work / "other.mdl"))


@pytest.mark.parametrize("claim", [1 << 23, 2**31 - 1, -5])
@pytest.mark.parametrize("marker", [b"<Topology> ", b"<Triples> ", b"<NUMPDFS> ", b"FV ", b"FM "])
def test_a_header_that_claims_a_huge_size_is_refused_in_little_memory(models, marker, claim):
    before, _, after = (models / "mono.mdl").read_bytes().partition(marker)
    damaged = stream(before + marker + integer(claim) + after[5:])
    tracemalloc.start()
    with pytest.raises(InputError):
        decode_gmm_model(damaged)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


# Each edit is a place, a number of bytes to drop there, and what to put instead.
patches = st.binary(max_size=5) | st.sampled_from(
    [b"-1 ", b"nan ", b"1e300 ", b" 0 ", b"]", b"\xff\xff\xff\x7f"]
)
edits = st.lists(st.tuples(st.integers(0, 1500), st.integers(0, 5), patches), min_size=1, max_size=3)


def damage(data, edits):
    for place, dropped, patch in edits:
        place %= len(data) + 1
        data = data[:place] + patch + data[place + (dropped or len(patch)) :]
    return data


@pytest.mark.filterwarnings("error")
@settings(max_examples=400, deadline=None, derandomize=True)
@given(edits=edits, binary=st.booleans())
def test_a_damaged_model_is_refused_or_usable(models, edits, binary):
    data = (models / "tuples.mdl").read_bytes() if binary else TEXT_MODEL
    try:
        mixtures, transition_pdfs = decode_gmm_model(stream(damage(data, edits)))
    except InputError:
        return
    assert np.isfinite(mixtures.means).all()
    assert (mixtures.variances > 0).all()
    assert mixtures.starts[-1] == len(mixtures.weights) == len(mixtures.means)
    assert transition_pdfs.max() < mixtures.num_pdfs


@pytest.mark.filterwarnings("error")
@settings(max_examples=400, deadline=None, derandomize=True)
@given(edits=edits, binary=st.booleans(), decode=st.sampled_from([decode_posteriors, decode_alignment]))
def test_damaged_posteriors_are_refused_or_consistent(edits, binary, decode):
    data = (
        b"\0B" + b"".join(map(integer, [2, 1, 7, 9, 2, 3, 9, 4, 9])) if binary else b"[ 7 1 ] [ 3 .5 4 .5 ]\n"
    )
    try:
        occupancy = decode(stream(damage(data, edits)))
    except InputError:
        return
    assert len(occupancy.frames) == len(occupancy.labels) == len(occupancy.weights)
    assert (occupancy.frames < occupancy.num_frames).all()


@pytest.mark.parametrize("source", ["cat post", "sed 's/$/\\r/' post", "copy-post ark:post ark:-"])
def test_posteriors_with_empty_and_shared_frames(kaldi, sh, tmp_path, source):
    (tmp_path / "post").write_text(POSTERIORS)
    sh(f"{source} >copy", tmp_path)
    table = TableReader(f"ark:{tmp_path}/copy", decode_posteriors)
    assert {key: [size, *map(list, columns)] for key, (size, *columns) in table} == {
        "a": [3, [0, 0, 2], [1, 2, 3], [0.5, 0.5, 1]],
        "empty": [0, [], [], []],
        "b": [2, [0, 0, 0], [4, 5, 6], [1, -0.25, 0.125]],
    }


@pytest.mark.parametrize("form", ["ark", "ark,t"])
def test_posteriors_and_alignments_are_not_mistaken_for_each_other(sh, work, form):
    sh(f"copy-int-vector ark:mono.ali {form}:ali && ali-to-post ark:ali {form}:post", work)
    for name, decode in ("ali", decode_posteriors), ("post", decode_alignment):
        with pytest.raises(InputError, match="--alignments"):
            next(iter(TableReader(f"ark:{work}/{name}", decode)))
