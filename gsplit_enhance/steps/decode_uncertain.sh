#!/usr/bin/env bash
# Usage: decode-uncertain [OPTIONS] GRAPH_DIR DATA_DIR DECODE_DIR
#
# Kaldi's steps/decode.sh, using the variances in DATA_DIR/vars.scp. It writes DECODE_DIR/lat.*.gz and
# then runs local/score.sh if there is one. The GMM model is in DECODE_DIR's parent, whose cmvn_opts,
# delta_opts, splice_opts and final.mat say how the features are made.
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
#   --acwt X (0.083333), --beam X (13), --lattice-beam X (6), --max-active N (7000)
#   --likes-opts "…"     Options for gmm-compute-likes-uncertain.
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

# model_features PART MODEL_DIR: writes PART/feats.ark and PART/vars.ark as the model expects them.
model_features() {
  local part=$1 model_dir=$2 feats=scp:$1/feats.scp variances=scp:$1/vars.scp options adaptation=()
  local speakers=--utt2spk=ark:$part/utt2spk
  read_options options "$model_dir/cmvn_opts"
  if [[ -e $part/cmvn.scp ]]; then
    apply_step "$part" normalised "$feats" "$variances" apply_cmvn "${options[@]}" "$speakers" "scp:$part/cmvn.scp"
    feats=ark:$part/normalised.feats.ark variances=ark:$part/normalised.vars.ark
  elif [[ ${options[*]} != *--norm-means=false* ]]; then
    read -ra options <<<"${options[*]//--norm-means=true/}"
    apply_step "$part" normalised "$feats" "$variances" apply-cmn "$speakers" "${options[@]}"
    feats=ark:$part/normalised.feats.ark variances=ark:$part/normalised.vars.ark
  fi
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

# decode_job PARTS MODEL_DIR MODEL GRAPH_DIR LIKES_OPTS DECODER [OPTION...]
decode_job() {
  local part=$1/$job model=$3 graph=$4 options
  read -ra options <<<"$5"
  model_features "$part" "$2"
  gmm-compute-likes-uncertain "${options[@]}" "$model" "ark:$part/feats.ark" "ark:$part/vars.ark" ark:- |
    "${@:6}" "$model" "$graph/HCLG.fst" ark:- ark:- | gzip -c >"$1/lat.$job.gz"
  rm "$part"/*.ark
}

make_lattices() {
  local parts=$dir/unfinished decoder=(latgen-faster-mapped) options n
  if ((num_threads > 1)); then decoder=(latgen-faster-mapped-parallel --num-threads="$num_threads"); fi
  [[ ! -e $data/feats.scp || -e $data/vars.scp ]] || die "$data has no vars.scp; make one with enhance-data-dir"
  require_files "$model" "$graph"/{HCLG.fst,words.txt} "$data/feats.scp" ${transform_dir:+"$transform_dir/num_jobs"}
  require_programs "${decoder[0]}"
  if [[ -e $dir/lat.1.gz && $overwrite == false ]]; then
    die "$dir already holds lattices; give another directory, --overwrite true, or --stage 1 to score them"
  fi
  lock_directory "$dir"
  if [[ -z $transform_dir && $model != *.alimdl && -e $(dirname "$model")/final.alimdl ]]; then
    log "WARNING: $model was trained with fMLLR, but there is no --transform-dir"
  fi

  rm -rf "$parts"
  split-data-dir --print-args=false "$data" "$nj" "$parts"
  if [[ $transform_dir ]]; then
    for n in $(seq "$(<"$transform_dir/num_jobs")"); do cat "$transform_dir/trans.$n"; done >"$parts/trans.ark"
  fi
  read -ra options <<<"$decode_extra_opts"
  decoder+=(--acoustic-scale="$acwt" --beam="$beam" --lattice-beam="$lattice_beam" --max-active="$max_active"
    --allow-partial=true --word-symbol-table="$graph/words.txt" "${options[@]}")
  job_threads=$num_threads run_jobs "$(<"$parts/num_jobs")" "$dir/log/decode" \
    decode_job "$parts" "$model_dir" "$model" "$graph" "$likes_opts" "${decoder[@]}"
  rm -f "$dir"/lat.[0-9]*.gz
  mv "$parts"/lat.*.gz "$parts/num_jobs" "$dir/"
  rm -r "$parts"
  log "wrote $dir/lat.*.gz"
}

program='decode-uncertain'
stage=0 num_threads=1 iter='' model='' transform_dir='' acwt=0.083333 beam=13 lattice_beam=6 max_active=7000
likes_opts='' decode_extra_opts='' scoring_opts='' skip_scoring=false overwrite=false
parse_options "nj cmd stage num_threads iter model transform_dir acwt beam lattice_beam max_active likes_opts \
  decode_extra_opts parallel_opts scoring_opts skip_scoring overwrite" "$@"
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
