#!/usr/bin/env bash
# Trains a small nnet3 system with online i-vectors on data/train, in the folders that docs/drop-in.md names.
# data/train needs feats.scp, spk2utt, text and ali: pdfs 0 to 2 are silence, and each word has the next three.

# shellcheck source=recipes/lib/recipe.sh
. "$(dirname "$0")/../../recipes/lib/recipe.sh"
# shellcheck source=recipes/lib/whole_word.sh
. "$checkout/recipes/lib/whole_word.sh"

feats=scp:data/train/feats.scp extractor=exp/nnet3/extractor dir=exp/chain/tdnn
mkdir -p $extractor $dir/graph

: >$extractor/online_cmvn.conf
echo --left-context=0 --right-context=0 >$extractor/splice_opts
compute-cmvn-stats $feats $extractor/global_cmvn.stats
awk 'BEGIN { print "["; for (i = 0; i < 10; i++) { for (j = 0; j < 40; j++) printf "%d ", i == j; print "" } print "]" }' \
  >$extractor/final.mat
projected="ark:transform-feats $extractor/final.mat $feats ark:- |"
gmm-global-init-from-feats --num-gauss=4 --num-iters=4 "$projected" $extractor/final.dubm
gmm-global-to-fgmm $extractor/final.dubm - | ivector-extractor-init --ivector-dim=4 --use-weights=false - start.ie
gmm-global-get-post --n=4 $extractor/final.dubm "$projected" ark:- |
  ivector-extractor-acc-stats start.ie "$projected" ark,s,cs:- - | ivector-extractor-est start.ie - $extractor/final.ie
steps/online/nnet2/extract_ivectors_online.sh --nj 1 --cmd run.pl data/train $extractor exp/nnet3/ivectors_train

prepare_lang data/train/text lang 3
gmm-init-mono --shared-phones=lang/shared_phones lang/topo 40 $dir/graph/final.mdl $dir/graph/tree
make_graph lang $dir/graph
pdfs=$(gmm-info $dir/graph/final.mdl | awk '/pdfs/ { print $NF }')

nnet3-init - start.raw <<END
input-node name=input dim=40
input-node name=ivector dim=4
component name=scale type=BatchNormComponent dim=120
component-node name=scale component=scale input=Append(Offset(input, -3), input, Offset(input, 3))
component name=hidden type=NaturalGradientAffineComponent input-dim=124 output-dim=96
component-node name=hidden component=hidden input=Append(scale, ReplaceIndex(ivector, t, 0))
component name=relu type=RectifiedLinearComponent dim=96
component-node name=relu component=relu input=hidden
component name=logits type=NaturalGradientAffineComponent input-dim=96 output-dim=$pdfs
component-node name=logits component=logits input=relu
component name=softmax type=LogSoftmaxComponent dim=$pdfs
component-node name=softmax component=softmax input=logits
output-node name=output input=softmax
END
ali-to-post ark:data/train/ali ark:- |
  nnet3-get-egs --num-pdfs="$pdfs" --left-context=3 --right-context=3 --num-frames=8 --online-ivector-period=10 \
    --online-ivectors=scp:exp/nnet3/ivectors_train/ivector_online.scp $feats ark:- ark:egs.ark
for epoch in 1 2 3 4 5 6; do nnet3-shuffle-egs --srand=$epoch ark:egs.ark ark:-; done |
  nnet3-merge-egs --minibatch-size=16 ark:- ark:- |
  nnet3-train --use-gpu=no "nnet3-copy --learning-rate=0.004 start.raw - |" ark:- trained.raw
nnet3-am-init $dir/graph/final.mdl trained.raw $dir/final.mdl
