#!/usr/bin/env bash
# Stands in for Kaldi's script, which its binary packages lack: the same program and defaults, as one job.

set -euo pipefail
data=${*: -3:1} extractor=${*: -2:1} dir=${*: -1}
mkdir -p "$dir"
tr ' ' '\n' <"$extractor/splice_opts" >"$dir/splice.conf"
echo 10 >"$dir/ivector_period"
ivector-extract-online2 --cmvn-config="$extractor/online_cmvn.conf" --splice-config="$dir/splice.conf" \
  --lda-matrix="$extractor/final.mat" --global-cmvn-stats="$extractor/global_cmvn.stats" \
  --diag-ubm="$extractor/final.dubm" --ivector-extractor="$extractor/final.ie" \
  "ark:$data/spk2utt" "scp:$data/feats.scp" "ark,scp:$dir/ivector_online.ark,$dir/ivector_online.scp"
