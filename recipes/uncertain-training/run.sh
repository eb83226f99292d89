#!/usr/bin/env bash
# Usage: recipes/uncertain-training/run.sh --work DIR [--speech DIR] [--noise DIR] [OPTIONS]
#
# The uncertainty modelling paper's experiment on clean spoken digits: word errors against the number of
# densities, with and without a global uncertainty, trained on a tenth of the data so that models overfit.
# Needs Kaldi's programs on PATH. The table and figure are in DIR/results.
#
#   1 features    3 training with each uncertainty    5 uncertainty estimated on dev
#   2 baseline    4 choice on dev, decoding of test   6 table and figure
#
# Options:
#   --speech DIR, --noise DIR   As for recipes/open-digits/run.sh, whose clean speech is used.
#   --sizes "…"      Densities in each word state, rising from 1 (1 2 3 4 6 8).
#   --scales "…"     Uncertainties to try, as shares of the densities' mean variance (0.05 0.1 0.2 0.4).
#   --passes N       Training passes at each size, and twice as many at the first (4).
#   --work, --stage, --stop-stage, --nj, --cmd: see recipes/aurora2/run.sh --help.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=recipes/lib/recipe.sh
. "$here/../lib/recipe.sh"
# shellcheck source=recipes/lib/whole_word.sh
. "$here/../lib/whole_word.sh"

make_features() {
  local source=$work/digits/data name table
  local -A tenths=([train]='^0$' [dev]='[16]' [test]='[2-57-9]')
  "$here/../open-digits/run.sh" --work "$work/digits" --speech="$speech" --noise="$noise" --nj "$nj" --cmd "$cmd" \
    --stop-stage 2 ${stage:+--stage 0}
  for name in train dev test; do
    mkdir -p "$work/data/$name"
    for table in utt2spk text feats.scp; do
      { cat "$source/train/$table" && grep '^A1_CLEAN-' "$source/test/$table"; } | sort |
        awk -v tenths="${tenths[$name]}" 'NR % 10 ~ tenths' >"$work/data/$name/$table"
    done
    make_dynamic_features "$work/data/$name" "$work/feats/$name"
  done
  prepare_lang "$work/feats/train/text" "$work/exp/lang"
}

# train_sizes DIR ACCUMULATOR [OPTION...]: leaves a recogniser in DIR/<size> for each size.
train_sizes() {
  local dir=$1 feats=$work/feats/train lang=$work/exp/lang size
  run_jobs 1 "$dir/log/flat_start" flat_start "$feats" "$lang" "$dir"
  run_jobs "$(<"$feats/num_jobs")" "$dir/log/graphs" compile_training_graphs "$feats" "$lang" "$dir"
  for size in $sizes; do
    if ((size > 1)); then run_jobs 1 "$dir/log/mix_up.$size" mix_up "$lang" "$dir" "$size"; fi
    reestimate "$feats" "$dir" "$size" $((size > 1 ? passes : 2 * passes)) "${@:2}"
    mkdir -p "$dir/$size"
    cp "$dir/tree" "$dir/$size/"
    cp "$dir/current.mdl" "$dir/$size/final.mdl"
    run_jobs 1 "$dir/$size/log/make_graph" make_graph "$lang" "$dir/$size"
  done
}

# With the flag p, an utterance that Kaldi could not align is skipped, as gmm-acc-stats-ali skips it.
accumulate_global() {
  gmm-acc-stats-uncertain --alignments "$1" "ark,p:$2/feats.ark" "$5" "ark:$3" "$4"
}

likes_global() {
  gmm-compute-likes-uncertain "$1" "ark:$2/feats.ark" "$3" ark:-
}

# decode_sizes SET DIR [SCORER [OPTION...]]
decode_sizes() {
  local size
  for size in $sizes; do
    decode "$work/feats/$1" "$2/$size" "$2/$size/$1" "${@:3}"
  done
}

report() {
  python3 "$here/report.py" --print-args=false --sizes="$sizes" --scales="$scales" "$1" "$work"
}

baseline() {
  train_sizes "$work/exp/baseline" accumulate_plain
  decode_sizes dev "$work/exp/baseline"
  decode_sizes test "$work/exp/baseline"
}

uncertain_training() {
  local scale dir
  for scale in $scales; do
    log "scale $scale"
    dir=$work/exp/scale_$scale
    mkdir -p "$dir"
    python3 "$here/mean_variance.py" --print-args=false --scale="$scale" "$work/exp/baseline/1/final.mdl" "$dir/u.vec"
    train_sizes "$dir" accumulate_global "$dir/u.vec"
    decode_sizes dev "$dir" likes_global "$dir/u.vec"
  done
}

choose_and_test() {
  local dir
  dir=$work/exp/scale_$(report choice)
  decode_sizes test "$dir" likes_global "$dir/u.vec"
}

# The baseline's models, decoded with the vector that makes the dev speech most likely.
estimated_uncertainty() {
  local size models out name
  for size in $sizes; do
    models=$work/exp/baseline/$size out=$work/exp/estimated/$size
    mkdir -p "$out"
    cp "$models/tree" "$out/"
    cp "$models/final.mdl" "$out/current.mdl"
    run_jobs 1 "$out/log/estimate" estimate_job "$work/feats/dev" "$work/exp/lang" "$out"
    for name in dev test; do
      decode "$work/feats/$name" "$models" "$out/$name" likes_global "$out/u.vec"
    done
  done
}

estimate_job() {
  local feats=$1 dir=$3
  for job in $(seq "$(<"$feats/num_jobs")"); do
    compile_training_graphs "$@"
    align_and_accumulate "$feats" "$dir" dev true
    cat "$feats/$job/feats.ark" >&3
    cat "$dir/ali.$job.ark" >&4
  done 3>"$dir/feats.ark" 4>"$dir/ali.ark"
  gmm-est-uncertainty --alignments "$dir/current.mdl" "ark,p:$dir/feats.ark" "ark:$dir/ali.ark" "$dir/u.vec"
  rm "$dir/feats.ark"
}

table_and_figure() {
  report results
}

speech='' noise='' sizes="1 2 3 4 6 8" scales="0.05 0.1 0.2 0.4" passes=4
parse_recipe_options "speech noise sizes scales passes" "$@"
require_count passes 1
if [[ ! $sizes =~ ^1(\ [1-9][0-9]{0,2})*$ ]] || ! tr ' ' '\n' <<<"$sizes" | sort -Cnu; then
  die "--sizes takes whole numbers that rise from 1, not '$sizes'"
fi
[[ "$scales " =~ ^([0-9]*\.?[0-9]+\ +)+$ ]] || die "--scales takes numbers, not '$scales'"
kaldi_is_on_path || die "this recipe needs Kaldi's programs on PATH"

run_stage 1 make_features "${speech:+$(absolute "$speech")}"
run_stage 2 baseline "$sizes" "$passes"
run_stage 3 uncertain_training "$scales"
run_stage 4 choose_and_test
run_stage 5 estimated_uncertainty
run_stage 6 table_and_figure
if ((stop_stage >= 6)); then cat "$work/results/word_errors.txt"; fi
