#!/usr/bin/env bash
# Usage: enhance-data-dir [OPTIONS] MODEL DATA_DIR OUT_DIR
#
# Make a Kaldi data directory of enhanced features, with feats.scp, vars.scp and a new cmvn.scp.
# DATA_DIR is not changed. After an interruption, the same command runs only the jobs that are unfinished,
# or whose inputs have changed.
#
# builtin:general, or a model from train-enhancer, reads wav.scp and makes any MFCCs or filter banks, or audio
# alone if no front end is known. OUT_DIR's wav.scp gives the enhanced audio.
# builtin:8k, builtin:16k, builtin:hires or a model from train-slds reads feats.scp (raw MFCCs), or else wav.scp.
#
# Example:
#   enhance-data-dir --nj 8 --cmd "$train_cmd" builtin:general data/test data/test_enhanced
#
# Options:
#   --nj N               Number of jobs (2). The features do not depend on it.
#   --cmd COMMAND        Job launcher (run-jobs), such as run.pl or "slurm.pl --mem 2G".
#   --num-threads N      Cores for each job (1).
#   --mfcc-config FILE   The front end, if it is not in DATA_DIR/conf.
#   --fbank-config FILE  The same for filter banks, with a model that reads audio.
#   --check-audio BOOL   Make some of DATA_DIR's features again, to be sure of their front end (true).
#   --write-audio BOOL   Store the enhanced audio, instead of naming pipes that make it (false).
#   --strength S         How much a model that reads audio removes, from 0 to 1.
#   --enhance-opts "…"   Options for enhance-features, compute-mfcc or compute-fbank.
#   --cmvn WAY           follow: make cmvn.scp as DATA_DIR's was made (the default). keep: copy that one.
#                        recompute: use just each speaker's enhanced features.
#   --permissive BOOL    Leave out bad utterances, up to 5%, instead of failing (false).
#   --overwrite BOOL     Replace an earlier OUT_DIR once the new features are complete (false).
#   --config FILE        Shell assignments, such as nj=8, as for Kaldi's steps.

# shellcheck source=gsplit_enhance/steps/step.sh
. "$(dirname "${BASH_SOURCE[0]}")/step.sh"

# resumable_job PARTS SOURCE RESULT FLAGS FUNCTION [ARGUMENT...]
# Calls FUNCTION PART FLAGS ARGUMENT... to make the table RESULT from the table SOURCE, unless an earlier run
# has made all of it from the same inputs.
resumable_job() {
  local part=$1/$job result=$1/$job/$3 flags=$4 inputs status=0
  inputs=$(step_tool fingerprint "$part/$2" "$part"/{utt2spk,segments,spk2warp,utt2warp} "${@:5}")
  if [[ -e $part/done && $(<"$part/done") == "$inputs" ]]; then
    log "an earlier run finished this job"
    return
  fi
  rm -rf "$part"/{done,new_*.scp,*.ark,wav}
  "$5" "$part" "$flags" "${@:6}" || status=$?
  if [[ $flags && $status == 1 ]]; then # nothing succeeded, which the share of the whole may still allow
    touch "$result"
    [[ $3 != new_feats.scp ]] || touch "$part/new_vars.scp"
  elif ((status)); then
    return "$status"
  elif (($(wc -l <"$result") == $(wc -l <"$part/utt2spk"))); then
    printf '%s\n' "$inputs" >"$part/done"
  fi
}

# enhance_cepstra PART FLAGS MODEL --mfcc-config=[FILE] [OPTION...]
enhance_cepstra() {
  local part=$1 flags=$2 config=${4#*=} output=ark,scp:$1/feats.ark,$1/new_feats.scp
  local enhance=(enhance-features "${@:4}" --write-variances="ark,scp:$part/vars.ark,$part/new_vars.scp" "$3")
  if [[ -e $part/feats.scp ]]; then
    "${enhance[@]}" "scp$flags:$part/feats.scp" "$output"
  else
    compute_part_features "$part" "$flags" ark:- compute-mfcc --config="$config" |
      "${enhance[@]}" "ark$flags:-" "$output"
  fi
}

# compute_enhanced PART FLAGS COMMAND [OPTION...]
compute_enhanced() {
  compute_part_features "$1" "$2" "ark,scp:$1/feats.ark,$1/new_feats.scp" "${@:3}" \
    --write-variances="ark,scp:$1/vars.ark,$1/new_vars.scp"
}

# store_audio PART FLAGS COMMAND [ARGUMENT...]
store_audio() {
  local part=$1 key file
  mkdir "$part/wav"
  # A key may hold any character, so its number keeps the names apart.
  folder=$part/wav awk '{ name = substr($1, 1, 200); gsub(/[^A-Za-z0-9_.+-]/, "_", name)
    print $1, ENVIRON["folder"] "/" NR "-" name ".wav" }' <"$part/wav.scp" >"$part/destinations"
  "${@:3}" "scp$2:$part/wav.scp" "scp:$part/destinations" || return
  while read -r key file; do
    if [[ -e $file ]]; then printf '%s %s\n' "$key" "$file"; fi
  done <"$part/destinations" >"$part/new_wav.scp"
}

# split_for_resuming DATA PARTS: keeps what earlier jobs made, in the parts that remain.
split_for_resuming() {
  local part
  split-data-dir --print-args=false --per-utt "$1" "$nj" "$2"
  for part in "$2"/[0-9]*; do
    ((${part##*/} <= $(<"$2/num_jobs"))) || rm -r "$part"
  done
}

# run_resumable LOG_NAME PARTS SOURCE RESULT FUNCTION [ARGUMENT...]
run_resumable() {
  job_threads=$num_threads run_jobs "$(<"$2/num_jobs")" "$out/log/$1" resumable_job "${@:2:3}" "$flags" "${@:5}"
}

enhance_from_features() {
  local source=wav.scp
  [[ -z $strength ]] || die "--strength needs a model that reads audio, such as builtin:general"
  if [[ -e $data/feats.scp ]]; then source=feats.scp; fi
  run_resumable enhance "$parts" "$source" new_feats.scp \
    enhance_cepstra "$model" --mfcc-config="$front_end" "${options[@]}"
}

enhance_from_audio() {
  local enhance_audio=(enhance-audio --print-args=false ${strength:+"--strength=$strength"})
  local recordings=$parts/recordings
  if [[ $front_end ]]; then
    run_resumable enhance "$parts" wav.scp new_feats.scp compute_enhanced "compute-$feature_kind" \
      --config="$front_end" --enhance="$model" ${strength:+"--strength=$strength"} "${options[@]}"
  else
    [[ -z $enhance_opts ]] || die "--enhance-opts has no effect, as no features are made; see --strength"
    write_audio=true
    rm -f "$parts"/[0-9]*/{done,new_*.scp,*.ark}
  fi

  # The segments of one recording may lie in several parts, so whole recordings are split anew.
  mkdir -p "$recordings"
  cat "$parts"/[0-9]*/wav.scp | sort -u >"$recordings/wav.scp"
  if $write_audio; then
    awk '{ print $1, $1 }' <"$recordings/wav.scp" >"$recordings/utt2spk"
    split_for_resuming "$recordings" "$parts/audio"
    run_resumable audio "$parts/audio" wav.scp new_wav.scp \
      store_audio "${enhance_audio[@]}" --num-threads="$num_threads" "$model"
    cat "$parts"/audio/[0-9]*/new_wav.scp >"$parts/new_wav.scp"
  else
    rm -rf "$parts/audio"
    if [[ $model != builtin:* ]]; then # a copy, so that the pipes outlive a change to the model's file
      cp "$model" "$parts/enhancer.mdl"
      model=$parts/enhancer.mdl
    fi
    step_tool pipe_audio "$recordings/wav.scp" "${enhance_audio[@]}" "$model" >"$parts/new_wav.scp"
  fi
  merge_options+=(--wav-scp="$parts/new_wav.scp")
}

program='enhance-data-dir'
num_threads=1 mfcc_config='' fbank_config='' check_audio=true write_audio=false strength='' enhance_opts=''
cmvn=follow permissive=false overwrite=false
parse_options "nj cmd num_threads mfcc_config fbank_config check_audio write_audio strength enhance_opts cmvn \
  permissive overwrite" "$@"
require_arguments 3
require_count num_threads 1
[[ $cmvn =~ ^(follow|keep|recompute)$ ]] || die "--cmvn takes follow, keep or recompute, not '$cmvn'"
model=${arguments[0]}
data=$(absolute "${arguments[1]}")
out=$(archive_dir "${arguments[2]}")
read -ra options <<<"$enhance_opts"
if ((num_threads > 1)); then options=(--num-threads="$num_threads" "${options[@]}"); fi
flags=
if $permissive; then flags=,p; fi

require_files "$data/utt2spk"
[[ $cmvn != keep ]] || require_files "$data/cmvn.scp"
for file in "$model" "$mfcc_config" "$fbank_config"; do
  [[ -z $file || $file == builtin:* ]] || require_files "$file"
done
[[ ! $data -ef $out ]] || die "OUT_DIR must not be DATA_DIR: $out"
for entry in "$out"/*; do
  if [[ -f $entry && $overwrite == false ]]; then
    die "$out already holds ${entry##*/}; give another directory or --overwrite true"
  fi
done
lock_directory "$out"

interruptibly step_tool front_end --model="$model" --mfcc-config="$mfcc_config" --fbank-config="$fbank_config" \
  --check-audio="$check_audio" --write-audio="$write_audio" "$data" >"$out/log/front_end" || exit 1
{ read -r model_kind && read -r feature_kind && IFS= read -r front_end; } <"$out/log/front_end"
merge_options=(--cmvn="$cmvn" ${front_end:+"--$feature_kind-config=$front_end"})

# The archives' folder is named after OUT_DIR's present tables. So a rerun finds its finished jobs, and a run
# that replaces OUT_DIR never touches the archives that those tables point into.
parts=$out/archives/run-$({ cat "$out"/{feats,wav}.scp 2>/dev/null || true; } | cksum | cut -d ' ' -f 1)
split_for_resuming "$data" "$parts"
if [[ $model_kind == spectral ]]; then enhance_from_audio; else enhance_from_features; fi
if ! interruptibly merge-data-dir --print-args=false "${merge_options[@]}" "$data" "$parts" "$out"; then
  show_faults "$out/log/enhance"
  show_faults "$out/log/audio"
  die "$out was not written; the logs are in $out/log"
fi
for earlier in "$out"/archives/run-*; do
  [[ $earlier == "$parts" ]] || rm -r "$earlier"
done
log "wrote $out"
