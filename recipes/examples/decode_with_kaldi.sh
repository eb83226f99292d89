#!/usr/bin/env bash
# Usage: decode_with_kaldi.sh FINAL_MDL HCLG_FST WORDS_TXT <FEATURE_ARCHIVE
#
# Print what a Kaldi GMM system with per-utterance CMN and deltas hears: a --recogniser for evaluate-enhancer.

set -euo pipefail
apply-cmn ark:- ark:- | add-deltas ark:- ark:- |
  gmm-decode-faster --beam=11 --max-active=2000 --acoustic-scale=0.083333 "$1" "$2" ark:- ark,t:- |
  awk 'NR == FNR { word[$2] = $1; next } { for (i = 2; i <= NF; i++) $i = word[$i]; print }' "$3" -
