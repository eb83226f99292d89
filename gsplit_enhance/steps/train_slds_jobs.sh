#!/usr/bin/env bash
# Usage: train-slds-jobs [OPTIONS] DATA_DIR DIR
#
# Train a speech prior, DIR/final.mdl, on all of a data directory's clean MFCCs: each pass is a set of
# slds-acc-stats jobs and one slds-est. After an interruption, the same command goes on from the last pass,
# unless the features have changed.
#
# Example:
#   train-slds-jobs --nj 40 --cmd "$train_cmd" data/train exp/prior
#
# Options:
#   --nj N              Number of jobs (2).
#   --cmd COMMAND       Job launcher (run-jobs), such as run.pl or "slurm.pl --mem 2G".
#   --mfcc-config FILE  The front end that made the features (DATA_DIR/conf/mfcc.conf).
#   --check-audio BOOL  Make some features again from wav.scp, to be sure of that (true).
#   --train-opts "…"    Options for train-slds, which makes the first model, such as --preset=paper.
#   --num-passes N      Passes of EM (10).
#   --overwrite BOOL    Replace an earlier final.mdl once the new one is complete (false).
#   --config FILE       Shell assignments, such as nj=8, as for Kaldi's steps.

# shellcheck source=gsplit_enhance/steps/step.sh
. "$(dirname "${BASH_SOURCE[0]}")/step.sh"

# accumulate_job PARTS MODEL
accumulate_job() {
  slds-acc-stats "$2" "scp:$1/$job/feats.scp" "$1/$job.acc"
}

program='train-slds-jobs'
mfcc_config='' check_audio=true train_opts='' num_passes=10 overwrite=false
parse_options "nj cmd mfcc_config check_audio train_opts num_passes overwrite" "$@"
require_arguments 2
require_count num_passes 1
data=$(absolute "${arguments[0]}")
dir=$(absolute "${arguments[1]}")
mfcc_config=${mfcc_config:-$data/conf/mfcc.conf}
read -ra options <<<"$train_opts"
require_files "$data/feats.scp" "$mfcc_config"
if [[ -e $dir/final.mdl && $overwrite == false ]]; then
  die "$dir already holds final.mdl; give another directory or --overwrite true"
fi
lock_directory "$dir"
interruptibly step_tool front_end --mfcc-config="$mfcc_config" --check-audio="$check_audio" "$data" || exit 1

parts=$dir/unfinished-$(step_tool fingerprint "$data/feats.scp" --mfcc-config="$mfcc_config" "${options[@]}")
split-data-dir --print-args=false --per-utt "$data" "$nj" "$parts"
count=$(<"$parts/num_jobs")
accs=()
for n in $(seq "$count"); do accs+=("$parts/$n.acc"); done

[[ -e $parts/0.mdl ]] || run_jobs 1 "$dir/log/start" train-slds --mfcc-config="$mfcc_config" \
  "${options[@]}" --num-passes=0 "scp:$data/feats.scp" "$parts/0.mdl"
for pass in $(seq "$num_passes"); do
  [[ ! -e $parts/$pass.mdl ]] || continue
  log "pass $pass"
  run_jobs "$count" "$dir/log/accumulate.$pass" accumulate_job "$parts" "$parts/$((pass - 1)).mdl"
  run_jobs 1 "$dir/log/update.$pass" slds-est "$parts/$((pass - 1)).mdl" "$parts/$pass.mdl" "${accs[@]}"
done
mv "$parts/$num_passes.mdl" "$dir/final.mdl"
rm -r "$dir"/unfinished-*
log "wrote $dir/final.mdl"
