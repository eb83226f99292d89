#!/usr/bin/env bash
# Stands in for Kaldi's script, which its binary packages lack: the same programs, as one job and without scoring.

set -euo pipefail
declare -A options
while [[ $1 == --* ]]; do
  options[$1]=$2
  shift 2
done
graph=$1 data=$2 dir=$3 ivectors=${options[--online-ivector-dir]}
mkdir -p "$dir"
apply-cmvn --norm-means=false --utt2spk="ark:$data/utt2spk" "scp:$data/cmvn.scp" "scp:$data/feats.scp" ark:- |
  nnet3-latgen-faster --acoustic-scale="${options[--acwt]}" --beam=15 --allow-partial=true \
    --online-ivectors="scp:$ivectors/ivector_online.scp" --online-ivector-period="$(<"$ivectors/ivector_period")" \
    "$dir/../final.mdl" "$graph/HCLG.fst" ark:- ark:- |
  lattice-scale --acoustic-scale="${options[--post-decode-acwt]}" ark:- ark:- | gzip -c >"$dir/lat.1.gz"
