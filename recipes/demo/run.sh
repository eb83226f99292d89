#!/usr/bin/env bash
# Usage: recipes/demo/run.sh [--work DIR] [RECORDING]
#
# Enhance your noisy RECORDING with builtin:general, and write the result, its features, and a page with
# spectrograms and players. With no RECORDING, use SYNTHETIC speech in noise, and measure the distance to its
# clean features. It sets up the checkout's .venv if need be, and needs neither data, Kaldi nor PyTorch.
# DIR is exp/demo in the checkout unless given.

here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=recipes/lib/recipe.sh
. "$here/../lib/recipe.sh"
# shellcheck source=recipes/lib/setup.sh
. "$here/../lib/setup.sh"

# Shows a command as a user would type it, and runs it in the work directory.
show() {
  echo "  $*" >&2
  if ! (cd "$work" && "$@" 2>"$work/log"); then
    grep -E '^(WARNING|ERROR)' "$work/log" >&2 || true
    die "$1 failed; see $work/log"
  fi
}

get_audio() {
  echo 'recording noisy.audio' >"$work/noisy.scp"
  rm -f "$work/noisy.audio"
  if [[ $recording ]]; then
    ln -s "$recording" "$work/noisy.audio"
  else
    python3 "$here/corpus.py" --print-args=false "$work"
    echo 'synthetic-speech noisy.audio' >"$work/noisy.scp"
    show add-noise --snr=5 noise.wav scp:speech.scp scp:noisy.scp
  fi
}

enhance() {
  show enhance-audio builtin:general noisy.audio enhanced.wav
  show compute-mfcc --allow-downsample --allow-upsample --enhance=builtin:general \
    --write-variances=ark:variances.ark scp:noisy.scp ark:enhanced.ark
}

evaluate() {
  if [[ $recording ]]; then
    show evaluate-enhancer builtin:general scp:noisy.scp report.html
  else
    show evaluate-enhancer --noise=scp:noise.scp builtin:general scp:speech.scp report.html
    echo "This is synthetic speech. docs/results.md has word errors on real speech."
  fi
  echo "See and hear it: $work/report.html"
}

work=$checkout/exp/demo most_arguments=1 stage=1 # every stage is quick, so none is skipped
parse_recipe_options "" "$@"
recording=${arguments[0]:+$(absolute "${arguments[0]}")}
require_files ${recording:+"$recording"}
[[ $recording != "$work"/* ]] || die "$recording is among the demo's own files; give another --work"
set_up_python

run_stage 1 get_audio
run_stage 2 enhance
run_stage 3 evaluate
