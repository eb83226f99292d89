#!/usr/bin/env bash
# Usage: decode-uncertain [OPTIONS] GRAPH_DIR DATA_DIR DECODE_DIR
#
# Kaldi's steps/decode.sh or steps/nnet3/decode.sh, using the variances in DATA_DIR/vars.scp. It writes
# DECODE_DIR/lat.*.gz and then runs local/score.sh if there is one. The GMM or nnet3 model is in DECODE_DIR's
# parent, whose cmvn_opts, final.mat and other files say how the features are made. A network runs three times.
#
# Example:
#   decode-uncertain --nj 8 --cmd "$decode_cmd" exp/tri2/graph data/test_enhanced exp/tri2/decode_uncertain
#
# Options:
#   --nj N               Number of jobs (2), at most one for each speaker.
#   --cmd COMMAND        Job launcher (run-jobs), such as run.pl or "slurm.pl --mem 2G".
#   --config FILE        Shell assignments, such as beam=11, over which the other options prevail.
#   --num-threads N      Threads for each job's search (1).
#   --stage N            From 1 up, only score the lattices that are there (0).
#   --iter NAME          Use NAME.mdl in DECODE_DIR's parent (final).
#   --model FILE         Use this model instead.
#   --transform-dir DIR  Where to find the speakers' fMLLR transforms, trans.*.
#   --online-ivector-dir DIR  Where to find a network's i-vectors.
#   --acwt X (0.083333), --beam X (13), --lattice-beam X (6), --max-active N (7000)
#                        For a network, the first three default to 0.1, 15 and 8.
#   --post-decode-acwt X Scale the lattices' acoustic costs, by 10 for a chain model (1).
#   --likes-opts "…"     Options for gmm-compute-likes-uncertain, or for nnet3-compute.
#   --decode-extra-opts "…"  Options for latgen-faster-mapped.
#   --parallel-opts "…"  Ignored, as in steps/decode.sh.
#   --scoring-opts "…"   Options for local/score.sh.
#   --skip-scoring BOOL  Stop at the lattices (false).
#   --overwrite BOOL     Replace earlier lattices once the new ones are complete (false).

# shellcheck source=gsplit_enhance/steps/step.sh
. "$(dirname "${BASH_SOURCE[0]}")/step.sh"

# read_options ARRAY FILE: the words of a file that may be absent.
read_options() {
  local words=
  if [[ -e $2 ]]; then words=$(tr '\r\n' '  ' <"$2"); fi
  read -ra "$1" <<<"$words"
}

apply_cmvn() {
  step_tool apply_cmvn "$@"
}

# normalise PART MODEL_DIR: applies the model's CMVN, and points the caller's $feats and $variances at the result.
normalise() {
  local part=$1 speakers=--utt2spk=ark:$1/utt2spk options
  read_options options "$2/cmvn_opts"
  if [[ -e $part/cmvn.scp ]]; then
    apply_step "$part" normalised "$feats" "$variances" apply_cmvn "${options[@]}" "$speakers" "scp:$part/cmvn.scp"
  elif [[ ${options[*]} != *--norm-means=false* ]]; then
    read -ra options <<<"${options[*]//--norm-means=true/}"
    apply_step "$part" normalised "$feats" "$variances" apply-cmn "$speakers" "${options[@]}"
  else
    return 0
  fi
  feats=ark:$part/normalised.feats.ark variances=ark:$part/normalised.vars.ark
}

# gmm_features PART MODEL_DIR: writes PART/feats.ark and PART/vars.ark as the model expects them.
gmm_features() {
  local part=$1 model_dir=$2 feats=scp:$1/feats.scp variances=scp:$1/vars.scp options adaptation=()
  local speakers=--utt2spk=ark:$part/utt2spk
  normalise "$part" "$model_dir"
  if [[ -e $part/../trans.ark ]]; then adaptation=("ark:$part/../trans.ark"); fi
  if [[ -e $model_dir/final.mat ]]; then
    read_options options "$model_dir/splice_opts"
    options=(splice-transform "$speakers" "${options[@]}" "$model_dir/final.mat" "${adaptation[@]}")
  elif ((${#adaptation[@]})); then
    read_options options "$model_dir/delta_opts"
    ((${#options[@]} == 0)) || die "fMLLR on deltas needs the default ones, but delta_opts has ${options[*]}"
    options=(splice-transform "$speakers" --deltas=true "${adaptation[@]}")
  else
    read_options options "$model_dir/delta_opts"
    options=(append-deltas "${options[@]}")
  fi
  apply_step "$part" "" "$feats" "$variances" "${options[@]}"
}

# The scorers take PART MODEL_DIR MODEL [OPTION...], and print an archive of log-likelihoods.

gmm_scores() {
  gmm_features "$1" "$2"
  gmm-compute-likes-uncertain "${@:4}" "$3" "ark:$1/feats.ark" "ark:$1/vars.ark" ark:-
}

nnet3_scores() {
  local part=$1 model_dir=$2 feats=scp:$1/feats.scp variances=scp:$1/vars.scp options
  local network=(nnet3-compute --use-gpu=no --use-priors=true "${@:4}" "$3")
  if [[ -e $model_dir/online_cmvn ]]; then
    read_options options "$model_dir/cmvn_opts"
    [[ ${options[*]} != *--norm-vars=true* ]] || die "variances cannot follow online CMVN with --norm-vars=true"
    apply-cmvn-online "${options[@]}" --spk2utt="ark:$part/spk2utt" "$model_dir/global_cmvn.stats" "$feats" \
      "ark,scp:$part/normalised.ark,$part/normalised.scp"
    sort -o "$part/normalised.scp" "$part/normalised.scp" # it went speaker by speaker
    feats=scp:$part/normalised.scp
  elif [[ -e $model_dir/cmvn_opts ]]; then
    normalise "$part" "$model_dir"
  fi
  step_tool split_frames "$feats" "$variances" "ark:$part/lower.ark" "ark:$part/upper.ark"
  step_tool average_scores "$feats" ark:<("${network[@]}" "$feats" ark:-) \
    ark:<("${network[@]}" "ark:$part/lower.ark" ark:-) ark:<("${network[@]}" "ark:$part/upper.ark" ark:-) ark:-
}

# decode_job PARTS MODEL_DIR MODEL GRAPH_DIR POST_DECODE_ACWT SCORER COUNT SCORER_OPTION... DECODER [OPTION...]
# COUNT is the number of SCORER_OPTIONs.
decode_job() {
  local part=$1/$job model=$3 graph=$4 scale=(cat) scorer=$6 scorer_options=("${@:8:$7}") decoder=("${@:8+$7}")
  if [[ $5 ]]; then scale=(lattice-scale --acoustic-scale="$5" ark:- ark:-); fi
  "$scorer" "$part" "$2" "$model" "${scorer_options[@]}" |
    "${decoder[@]}" "$model" "$graph/HCLG.fst" ark:- ark:- | "${scale[@]}" | gzip -c >"$1/lat.$job.gz"
  rm "$part"/*.ark
}

# Each of these sets $scorer, and the search's defaults as in Kaldi's step for that kind of model.

use_gmm() {
  [[ -z $online_ivector_dir ]] || die "--online-ivector-dir needs an nnet3 model, which $model is not"
  scorer=gmm_scores
  : "${acwt:=0.083333}" "${beam:=13}" "${lattice_beam:=6}"
  if [[ -z $transform_dir && $model != *.alimdl && -e $(dirname "$model")/final.alimdl ]]; then
    log "WARNING: $model was trained with fMLLR, but there is no --transform-dir"
  fi
}

use_nnet3() {
  [[ -z $transform_dir ]] || die "--transform-dir needs a GMM model, which $model is not"
  [[ ! -e $data/conf/fbank.conf ]] || die "$data holds filter banks, but the split for a network needs MFCCs"
  require_programs nnet3-compute
  scorer=nnet3_scores
  : "${acwt:=0.1}" "${beam:=15}" "${lattice_beam:=8}"
  if [[ -e $model_dir/frame_subsampling_factor ]]; then
    scorer_options=(--frame-subsampling-factor="$(<"$model_dir/frame_subsampling_factor")" "${scorer_options[@]}")
  fi
  if [[ $online_ivector_dir ]]; then
    require_files "$online_ivector_dir"/{ivector_online.scp,ivector_period}
    scorer_options+=(--online-ivectors="scp:$online_ivector_dir/ivector_online.scp"
      --online-ivector-period="$(<"$online_ivector_dir/ivector_period")")
  fi
}

make_lattices() {
  local parts=$dir/unfinished decoder=(latgen-faster-mapped) scorer scorer_options options n
  if ((num_threads > 1)); then decoder=(latgen-faster-mapped-parallel --num-threads="$num_threads"); fi
  [[ ! -e $data/feats.scp || -e $data/vars.scp ]] || die "$data has no vars.scp; make one with enhance-data-dir"
  require_files "$model" "$graph"/{HCLG.fst,words.txt} "$data/feats.scp" ${transform_dir:+"$transform_dir/num_jobs"}
  require_programs "${decoder[0]}"
  if [[ -e $dir/lat.1.gz && $overwrite == false ]]; then
    die "$dir already holds lattices; give another directory, --overwrite true, or --stage 1 to score them"
  fi
  read -ra scorer_options <<<"$likes_opts"
  if grep -qaF '<Nnet3>' "$model"; then use_nnet3; else use_gmm; fi
  lock_directory "$dir"

  rm -rf "$parts"
  split-data-dir --print-args=false "$data" "$nj" "$parts"
  if [[ $transform_dir ]]; then
    for n in $(seq "$(<"$transform_dir/num_jobs")"); do cat "$transform_dir/trans.$n"; done >"$parts/trans.ark"
  fi
  read -ra options <<<"$decode_extra_opts"
  decoder+=(--acoustic-scale="$acwt" --beam="$beam" --lattice-beam="$lattice_beam" --max-active="$max_active"
    --allow-partial=true --word-symbol-table="$graph/words.txt" "${options[@]}")
  job_threads=$num_threads run_jobs "$(<"$parts/num_jobs")" "$dir/log/decode" \
    decode_job "$parts" "$model_dir" "$model" "$graph" "$post_decode_acwt" \
    "$scorer" "${#scorer_options[@]}" "${scorer_options[@]}" "${decoder[@]}"
  rm -f "$dir"/lat.[0-9]*.gz
  mv "$parts"/lat.*.gz "$parts/num_jobs" "$dir/"
  rm -r "$parts"
  log "wrote $dir/lat.*.gz"
}

program='decode-uncertain'
stage=0 num_threads=1 iter='' model='' transform_dir='' online_ivector_dir=''
acwt='' post_decode_acwt='' beam='' lattice_beam='' max_active=7000
likes_opts='' decode_extra_opts='' scoring_opts='' skip_scoring=false overwrite=false
parse_options "nj cmd stage num_threads iter model transform_dir online_ivector_dir acwt post_decode_acwt \
  beam lattice_beam max_active likes_opts decode_extra_opts parallel_opts scoring_opts skip_scoring overwrite" "$@"
require_arguments 3
require_count num_threads 1
[[ $stage =~ ^-[0-9]+$ ]] || require_count stage 0
graph=$(absolute "${arguments[0]}")
data=$(absolute "${arguments[1]}")
dir=$(absolute "${arguments[2]}")
model_dir=$(dirname "$dir")
model=${model:-$model_dir/${iter:-final}.mdl}

if [[ $stage == 0 || $stage == -* ]]; then
  make_lattices
else
  [[ -e $dir/lat.1.gz ]] || die "$dir holds no lattices for --stage $stage to score"
  lock_directory "$dir"
fi

if ! $skip_scoring && [[ -x local/score.sh ]]; then
  read -ra options <<<"$scoring_opts"
  interruptibly local/score.sh --cmd "$cmd" "${options[@]}" "${arguments[1]}" "${arguments[0]}" "${arguments[2]}" ||
    die "local/score.sh failed; --stage 1 repeats it"
elif ! $skip_scoring; then
  log "there is no local/score.sh, so the lattices are not scored"
fi
