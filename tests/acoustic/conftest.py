"""Small recognisers that real Kaldi programs train on random frames."""

import kaldiio
import numpy as np
import pytest

DIM = 20

TOPOLOGY = """<Topology>
<TopologyEntry> <ForPhones> 1 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.25 <Transition> 2 0.25 </State>
<State> 1 <PdfClass> 1 <Transition> 2 0.5 <Transition> 1 0.5 </State>
<State> 2 <PdfClass> 2 <Transition> 2 0.5 <Transition> 3 0.5 </State>
<State> 3 </State> </TopologyEntry>
<TopologyEntry> <ForPhones> 2 3 4 </ForPhones>
<State> 0 %s <Transition> 0 0.5 <Transition> 1 0.5 </State>
<State> 1 </State> </TopologyEntry> </Topology>
"""

TRAIN = f"""set -e
for p in 1 2 3 4; do echo 0 0 $p $p; done | cat - <(echo 0) | fstcompile >L.fst
for m in mono tuples; do
  gmm-init-mono --train-feats=ark:feats.ark $m.topo {DIM} $m.mdl $m.tree
  compile-train-graphs $m.tree $m.mdl L.fst ark:text ark:- |
    align-equal-compiled ark:- ark:feats.ark ark:$m.ali
done
acc-tree-stats mono.mdl ark:feats.ark ark:mono.ali tree.acc
seq 4 >questions.int
seq 4 | sed 's/^/shared split /' >roots
compile-questions mono.topo questions.int questions
build-tree --max-leaves=25 --thresh=0 --cluster-thresh=0 tree.acc roots questions mono.topo tri.tree
gmm-init-model tri.tree tree.acc mono.topo tri.mdl
convert-ali mono.mdl tri.mdl tri.tree ark:mono.ali ark:tri.ali
cp mono.mdl single.mdl && cp mono.ali single.ali
gmm-acc-stats-ali single.mdl ark:feats.ark ark:single.ali - | gmm-est single.mdl - single.mdl
for m in mono tuples tri; do
  for size in 35 45 0; do
    gmm-acc-stats-ali $m.mdl ark:feats.ark ark:$m.ali - | gmm-est --mix-up=$size $m.mdl - $m.mdl
  done
  gmm-copy --binary=false $m.mdl $m.txt
done
"""


@pytest.fixture(scope="session")
def models(kaldi, sh, tmp_path_factory):
    """Models and alignments: mono, tri, tuples (self-loops have their own pdfs) and single (densities)."""
    folder = tmp_path_factory.mktemp("models")
    random = np.random.default_rng(0)
    scales = np.geomspace(20, 0.1, DIM)
    feats = {f"u{i:02}": np.float32(scales * random.normal(size=(60 + 3 * i, DIM))) for i in range(30)}
    kaldiio.save_ark(str(folder / "feats.ark"), feats)
    for name, share in ("zeros", 0), ("vars", 0.2):
        variances = {k: np.float32(share * scales**2 * random.random(x.shape)) for k, x in feats.items()}
        kaldiio.save_ark(str(folder / f"{name}.ark"), variances)
    (folder / "text").write_text(
        "".join(f"{k} {' '.join(map(str, random.integers(1, 5, 6)))}\n" for k in feats)
    )
    (folder / "mono.topo").write_text(TOPOLOGY % "<PdfClass> 0")
    (folder / "tuples.topo").write_text(TOPOLOGY % "<ForwardPdfClass> 0 <SelfLoopPdfClass> 1")
    sh(TRAIN, cwd=folder)
    return folder


@pytest.fixture
def work(models, tmp_path):
    """A directory of the test's own, with links to all of `models`."""
    for path in models.iterdir():
        (tmp_path / path.name).symlink_to(path)
    return tmp_path
