#!/usr/bin/env bash
# Usage: recipes/demo/run.sh [--work DIR] [--stage N]
#
# Enhance a small SYNTHETIC corpus, print the distance to the clean cepstra before and after, and draw one
# utterance. It sets up the checkout's .venv if need be, and needs neither data nor Kaldi.
# DIR is exp/demo in the checkout unless given. --stage 1 runs everything again.

here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=recipes/lib/recipe.sh
. "$here/../lib/recipe.sh"
# shellcheck source=recipes/lib/setup.sh
. "$here/../lib/setup.sh"

config=$here/../aurora2/mfcc.conf

# Shows a command as a user would type it, and runs it in the work directory with a log.
show() {
  echo "  $*" >&2
  (cd "$work" && run_jobs 1 "$work/log/$1" "$@")
}

synthesise_corpus() {
  python3 "$here/corpus.py" --print-args=false "$work"
  cp "$config" "$work/mfcc.conf"
  show add-noise --snr=5 noise.wav scp:clean.scp ark,scp:noisy.wav.ark,noisy.scp
}

extract_mfccs() {
  local name
  for name in train clean noisy; do
    show compute-mfcc --config=mfcc.conf "scp:$name.scp" "ark:$name.ark"
  done
}

train_prior() {
  show train-slds --mfcc-config=mfcc.conf --preset=paper ark:train.ark prior.mdl
}

enhance() {
  show enhance-features --write-variances=ark:variances.ark prior.mdl ark:noisy.ark ark:enhanced.ark
}

normalise() {
  local name
  for name in clean noisy enhanced; do
    show apply-cmn "ark:$name.ark" "ark:$name.cmn.ark"
  done
}

draw() {
  show plot-features --mfcc-config=mfcc.conf --clean=ark:clean.ark --variances=ark:variances.ark \
    synthetic-000 ark:noisy.ark ark:enhanced.ark demo.png
}

work=$checkout/exp/demo
parse_recipe_options "" "$@"
set_up_python

run_stage 1 synthesise_corpus
run_stage 2 extract_mfccs
run_stage 3 train_prior
run_stage 4 enhance
run_stage 5 normalise
run_stage 6 draw
((stop_stage >= 6)) || exit 0
python3 "$here/distance.py" --print-args=false "$work"
echo "Picture: $work/demo.png"
