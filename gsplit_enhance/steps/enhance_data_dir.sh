#!/usr/bin/env bash
# Usage: enhance-data-dir [OPTIONS] MODEL DATA_DIR OUT_DIR
#
# Make a Kaldi data directory of enhanced features, with feats.scp, vars.scp and a new cmvn.scp.
# DATA_DIR needs utt2spk and either feats.scp (raw MFCCs) or wav.scp, with or without segments.
# It is not changed. After an interruption, the same command runs only the unfinished jobs.
#
# Example:
#   enhance-data-dir --nj 8 --cmd "$train_cmd" exp/prior.mdl data/test data/test_enhanced
#
# Options:
#   --nj N              Number of jobs (2). The features do not depend on it.
#   --cmd COMMAND       Job launcher (run-jobs), such as run.pl or "slurm.pl --mem 2G".
#   --mfcc-config FILE  The front end (DATA_DIR/conf/mfcc.conf). Checked against the model, and
#                       needed if there is no feats.scp, unless MODEL is builtin:8k or builtin:16k.
#   --enhance-opts "…"  Options for enhance-features.
#   --permissive BOOL   Leave out bad utterances, up to 5%, instead of failing (false).
#   --overwrite BOOL    Replace an earlier OUT_DIR once the new features are complete (false).

# shellcheck source=gsplit_enhance/steps/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=gsplit_enhance/steps/features.sh
. "$(dirname "${BASH_SOURCE[0]}")/features.sh"

# enhance_job PARTS MODEL CONFIG FLAGS [OPTION...]
enhance_job() {
  local part=$1/$job model=$2 config=$3 flags=$4
  [[ ! -e $part/done ]] || return 0
  local enhance=(enhance-features ${config:+"--mfcc-config=$config"} "${@:5}"
    --write-variances="ark,scp:$part/vars.ark,$part/new_vars.scp" "$model")
  local output=ark,scp:$part/feats.ark,$part/new_feats.scp
  if [[ -e $part/feats.scp ]]; then
    "${enhance[@]}" "scp$flags:$part/feats.scp" "$output"
  else
    compute_part_mfcc "$part" "$config" "$flags" ark:- | "${enhance[@]}" "ark$flags:-" "$output"
  fi
  touch "$part/done"
}

# A name such as builtin:8k stands for a file in the package, which OUT_DIR needs a copy of.
config_file() {
  if [[ $1 == builtin:* ]]; then
    printf '%s\n' "$(dirname "${BASH_SOURCE[0]}")/../builtin/${1#builtin:}.conf"
  else
    printf '%s\n' "$1"
  fi
}

program='enhance-data-dir'
mfcc_config='' enhance_opts='' permissive=false overwrite=false
parse_options "nj cmd mfcc_config enhance_opts permissive overwrite" "$@"
require_arguments 3
model=${arguments[0]}
data=$(absolute "${arguments[1]}")
out=$(archive_dir "${arguments[2]}")
read -ra options <<<"$enhance_opts"

require_files "$data/utt2spk"
[[ $model == builtin:* ]] || require_files "$model"
if [[ -z $mfcc_config && -e $data/conf/mfcc.conf ]]; then mfcc_config=$data/conf/mfcc.conf; fi
if [[ ! -e $data/feats.scp ]]; then
  [[ -e $data/wav.scp ]] || die "$data has neither feats.scp nor wav.scp"
  if [[ -z $mfcc_config && $model == builtin:* ]]; then mfcc_config=$model; fi
  [[ $mfcc_config ]] || die "$data has no feats.scp, so give the model's front end as --mfcc-config"
fi
mfcc_config=$(config_file "$mfcc_config")
require_files ${mfcc_config:+"$mfcc_config"}
[[ ! $data -ef $out ]] || die "OUT_DIR must not be DATA_DIR: $out"
for entry in "$out"/*; do
  if [[ -f $entry && $overwrite == false ]]; then
    die "$out already holds ${entry##*/}; give another directory or --overwrite true"
  fi
done

# The archives' folder is named after everything that they depend on. So a rerun finds its finished jobs,
# and a run that replaces OUT_DIR never touches the archives that the present feats.scp points into.
parts=$out/archives/run-$(fingerprint "$nj" "$enhance_opts" "$permissive" "$model" "$mfcc_config" \
  "$data"/{utt2spk,feats.scp,wav.scp,segments,spk2warp,utt2warp} "$out/feats.scp")

flags=
if $permissive; then flags=,p; fi
split-data-dir --print-args=false --per-utt "$data" "$nj" "$parts"
run_jobs "$(<"$parts/num_jobs")" "$out/log/enhance" enhance_job "$parts" "$model" "$mfcc_config" "$flags" "${options[@]}"
merge-data-dir --print-args=false ${mfcc_config:+"--mfcc-config=$mfcc_config"} "$data" "$parts" "$out"
for earlier in "$out"/archives/run-*; do
  [[ $earlier == "$parts" ]] || rm -r "$earlier"
done
log "wrote $out"
