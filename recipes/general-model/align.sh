#!/usr/bin/env bash
# Usage: align.sh DATA CMUDICT WORK
#
# Train triphones from a flat start on DATA/{wav.scp,text} with Kaldi's programs, and write each 10 ms frame's
# tied state to WORK/states.txt, for `train-enhancer --alignments`.

set -euo pipefail
export LC_ALL=C
data=$1 cmudict=$2 work=$3
mkdir -p "$work"
exec 2>"$work/log"
python3 "$(dirname "${BASH_SOURCE[0]}")/lexicon.py" "$cmudict" "$data/text" "$work"
compute-mfcc-feats --use-energy=false "scp:$data/wav.scp" ark:- |
  apply-cmvn-sliding --center=true --cmn-window=99999 ark:- ark:- |
  add-deltas ark:- "ark,scp:$work/feats.ark,$work/all.scp"
cd "$work"
fstcompile L.txt | fstarcsort --sort_type=olabel >L.fst
awk 'NR % 4 == 0' all.scp >some.scp

graphs() { compile-train-graphs tree model L.fst "ark:awk 'NR == FNR { keep[\$1]; next } \$1 in keep' $1 text.int |" ark:graphs; }
align() {
  gmm-align-compiled --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=8 --retry-beam=40 model ark:graphs "scp:$1" ark:ali
}
estimate() { gmm-acc-stats-ali model scp:some.scp ark:ali acc && gmm-est --mix-up="$1" model acc model; }

gmm-init-mono --train-feats="scp:head -20 some.scp |" topo 39 model tree
graphs some.scp
align-equal-compiled ark:graphs scp:some.scp ark:ali
for gaussians in 0 0 0 0 200 250 300 400 500 600 700 800; do
  estimate "$gaussians"
  align some.scp
done

acc-tree-stats --ci-phones=1:2 model scp:some.scp ark:ali tree.acc
cluster-phones tree.acc sets.int questions.int
cat sets.int >>questions.int
compile-questions topo questions.int questions
build-tree --max-leaves=512 --cluster-thresh=0 tree.acc roots.int questions topo tree
mv model mono
gmm-init-model tree tree.acc topo model
mv ali mono.ali
convert-ali mono model tree ark:mono.ali ark:ali
graphs some.scp
for gaussians in 1000 1500 2000 3000; do
  estimate "$gaussians"
  estimate 0
  align some.scp
done

graphs all.scp
align all.scp
ali-to-pdf model ark:ali ark,t:states.txt
