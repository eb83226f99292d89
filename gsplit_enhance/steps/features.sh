# shellcheck shell=bash
# Feature commands as the steps and the recipes call them.

# apply_step FOLDER NAME FEATS_RSPEC VARS_RSPEC COMMAND [ARGUMENT...]
# Runs a feature command into FOLDER/NAME.feats.ark and, unless VARS_RSPEC is empty, FOLDER/NAME.vars.ark.
apply_step() {
  local stem=$1/${2:+$2.} feats=$3 variances=$4 command=$5
  shift 5
  "$command" ${variances:+"--variances=$variances" "--write-variances=ark:${stem}vars.ark"} "$@" \
    "$feats" "ark:${stem}feats.ark"
}

# compute_part_features PART FLAGS WSPEC COMMAND [OPTION...]
# Runs compute-mfcc or compute-fbank on a part of a data directory. FLAGS is ",p" or empty.
compute_part_features() {
  local part=$1 command=("${@:4}")
  if [[ -e $part/segments ]]; then command+=("--segments=$part/segments"); fi
  if [[ -e $part/spk2warp ]]; then
    command+=("--vtln-map=ark:$part/spk2warp" "--utt2spk=ark:$part/utt2spk")
  elif [[ -e $part/utt2warp ]]; then
    command+=("--vtln-map=ark:$part/utt2warp")
  fi
  "${command[@]}" "scp$2:$part/wav.scp" "$3"
}
