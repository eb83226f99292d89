#!/usr/bin/env bash
# Usage: recipes/aurora2/run.sh --corpus DIR --work DIR [OPTIONS]
#
# The Gaussian splitting paper's experiment on Aurora 2. A rerun resumes after the last finished stage.
#
#    1 data directories    4 enhancement, unsplit and split    7 whole-word HMMs    10 Figure 2
#    2 MFCCs               5 CMN and deltas, with variances    8 decoding
#    3 speech prior        6 Figure 1                          9 Table 1
#
# Stages 7 to 10 need Kaldi's programs on PATH.
#
# Options:
#   --corpus DIR     SPEECHDATA, or the folder that holds it.
#   --work DIR       Where everything goes; the table and figures are in DIR/results.
#   --sets LETTERS   Test sets (A), such as ABC.
#   --preset NAME    The enhancer's preset (paper).
#   --sweep BOOL     Run stage 10, which decodes the 0 dB speech 29 times (false).
#   --ratios "…"     Values of η/η_max in that sweep (0.2 0.4 0.6 0.7 0.8 0.9 1).
#   --title TEXT     What the table and figure call the corpus (its path).
#   --stage N        Start at stage N, replacing its results and later ones.
#   --stop-stage N   Stop after stage N.
#   --nj N           Number of jobs (2).
#   --cmd COMMAND    Job launcher (run-jobs), such as "run-jobs --slurm" or "queue.pl --mem 2G".

here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=recipes/lib/recipe.sh
. "$here/../lib/recipe.sh"
# shellcheck source=recipes/lib/whole_word.sh
. "$here/../lib/whole_word.sh"

data_directories() {
  python3 "$here/prepare.py" --print-args=false "$corpus" "$sets" "$work"
}

extract_mfccs() {
  local name parts
  for name in train test; do
    parts=$work/mfcc/$name
    split-data-dir --print-args=false --per-utt "$work/data/$name" "$nj" "$parts"
    run_jobs "$(<"$parts/num_jobs")" "$parts/log/mfcc" mfcc_job "$parts" "$here/mfcc.conf"
    merge-data-dir --print-args=false --cmvn=recompute --mfcc-config="$here/mfcc.conf" \
      "$work/data/$name" "$parts" "$work/data/$name"
  done
}

mfcc_job() {
  compute_part_features "$1/$job" "" "ark,scp:$1/$job/feats.ark,$1/$job/new_feats.scp" compute-mfcc --config="$2"
}

train_prior() {
  run_jobs 1 "$work/exp/log/prior" train-slds --preset="$preset" --mfcc-config="$here/mfcc.conf" \
    "scp:$work/data/train/feats.scp" "$work/exp/prior.mdl"
}

enhance() {
  local step=(enhance-data-dir --nj "$nj" --cmd "$cmd" --overwrite true "$work/exp/prior.mdl" "$work/data/test")
  "${step[@]}" --enhance-opts --num-splits=0 "$work/data/test_unsplit"
  "${step[@]}" --enhance-opts --num-splits=1 "$work/data/test_split"
}

cmn_and_deltas() {
  local name
  for name in train test test_unsplit test_split; do
    make_dynamic_features "$work/data/$name" "$work/feats/$name"
  done
}

report() {
  python3 "$here/report.py" --print-args=false --title="${title:-$corpus}" "$1" "$work"
}

figure_1() {
  report figure1
}

train_recogniser() {
  prepare_lang "$work/feats/train/text" "$work/exp/lang"
  train_hmms "$work/feats/train" "$work/exp/lang" "$work/exp/hmm"
}

decode_test_sets() {
  local name
  decode "$work/feats/test" "$work/exp/hmm" "$work/exp/decode_plain"
  for name in unsplit split; do
    decode "$work/feats/test_$name" "$work/exp/hmm" "$work/exp/decode_$name"
    decode "$work/feats/test_$name" "$work/exp/hmm" "$work/exp/decode_${name}_uncertain" \
      likes_uncertain --rule=posterior-over-prior # the rule that the paper uses
  done
}

table_1() {
  report table
}

figure_2() {
  local sweep=$work/exp/sweep table setting ratio directions splits out
  mkdir -p "$sweep/data"
  for table in utt2spk text feats.scp; do
    grep "^${sets:0:1}._SNR0-" "$work/data/test/$table" >"$sweep/data/$table"
  done
  split-data-dir --print-args=false --per-utt "$sweep/data" "$nj" "$sweep/feats"
  {
    echo 1 0 0
    for setting in "1 1" "1 2" "1 3" "2 1"; do
      for ratio in $ratios; do echo "$setting $ratio"; done
    done
  } >"$sweep/points"
  while read -ru 3 directions splits ratio; do
    out=$sweep/${directions}_${splits}_$ratio
    # A point decoded since the table was made is from an interrupted run of this stage.
    [[ $stage || ! $out/hyp -nt $work/stages/9 ]] || continue
    log "L = $directions, K = $splits, ratio $ratio"
    run_jobs "$(<"$sweep/feats/num_jobs")" "$out/log/enhance" sweep_job "$sweep/feats" \
      --num-directions="$directions" --num-splits="$splits" --eta-ratio="$ratio" "$work/exp/prior.mdl"
    decode "$sweep/feats" "$work/exp/hmm" "$out"
  done 3<"$sweep/points"
  report figure2
}

sweep_job() {
  local part=$1/$job
  enhance-features "${@:2}" "scp:$part/feats.scp" ark:- | apply-cmn ark:- ark:- |
    append-deltas ark:- "ark:$part/feats.ark"
}

corpus='' sets=A preset=paper sweep=false ratios="0.2 0.4 0.6 0.7 0.8 0.9 1" title=''
parse_recipe_options "corpus sets preset sweep ratios title" "$@"
[[ $corpus ]] || die "--corpus DIR is required; see --help"
[[ -d $corpus ]] || die "no such directory: $corpus"
corpus=$(cd -- "$corpus" && pwd)
sets=$(tr -d ', ' <<<"$sets" | tr a-c A-C)
[[ $sets =~ ^[ABC]+$ ]] || die "--sets takes the letters A, B and C, not '$sets'"
[[ "$ratios " =~ ^((0?\.[0-9]+|1(\.0*)?)\ +)+$ ]] || die "--ratios takes numbers up to 1, not '$ratios'"

run_stage 1 data_directories "$corpus" "$sets"
run_stage 2 extract_mfccs
run_stage 3 train_prior "$preset"
run_stage 4 enhance
run_stage 5 cmn_and_deltas
run_stage 6 figure_1
((stop_stage > 6)) || exit 0
if ! kaldi_is_on_path; then
  log "The features and their variances are in $work/feats."
  log "To train and decode, put Kaldi's programs on PATH and run this again."
  exit 0
fi
run_stage 7 train_recogniser
run_stage 8 decode_test_sets
run_stage 9 table_1
if $sweep; then run_stage 10 figure_2 "$ratios"; fi
if ((stop_stage >= 9)); then cat "$work/results/table1.txt"; fi
