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

# compute_part_mfcc PART CONFIG FLAGS WSPEC: MFCCs of a part of a data directory. FLAGS is ",p" or empty.
compute_part_mfcc() {
  local part=$1 options=("--config=$2")
  if [[ -e $part/segments ]]; then options+=("--segments=$part/segments"); fi
  if [[ -e $part/spk2warp ]]; then
    options+=("--vtln-map=ark:$part/spk2warp" "--utt2spk=ark:$part/utt2spk")
  elif [[ -e $part/utt2warp ]]; then
    options+=("--vtln-map=ark:$part/utt2warp")
  fi
  compute-mfcc "${options[@]}" "scp$3:$part/wav.scp" "$4"
}
