#!/usr/bin/env bash
# Usage: recipes/open-digits/run.sh --work DIR [--speech DIR] [--noise DIR] [OPTIONS]
#
# Aurora 2's protocol on open recordings. Stage 0 builds DIR/corpus in Aurora 2's layout and format, and
# recipes/aurora2/run.sh does the rest. The figures are not Aurora 2's.
#
# Options:
#   --speech DIR      WAV or FLAC files named DIGIT_SPEAKER_TAKE. Takes 0 to 9 are the test set.
#                     By default the Free Spoken Digit Dataset is downloaded.
#   --noise DIR       At least four noise recordings. By default four are downloaded.
#   --speech-url URL  Download the speech's zip file from here instead.
#   --noise-url URL   Download the noises from this folder instead.
#   --work, --stage, --stop-stage, --nj, --cmd, --preset, --sweep, --ratios: see recipes/aurora2/run.sh --help.

here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=recipes/lib/recipe.sh
. "$here/../lib/recipe.sh"

build_corpus() {
  [[ $speech ]] || python3 "$here/download.py" --print-args=false --url="$speech_url" speech "$work/download/speech"
  [[ $noise ]] || python3 "$here/download.py" --print-args=false --url="$noise_url" noise "$work/download/noise"
  rm -rf "$work/corpus.partial"
  python3 "$here/make_corpus.py" --print-args=false \
    "${speech:-$work/download/speech}" "${noise:-$work/download/noise}" "$work/corpus.partial/SPEECHDATA"
  rm -rf "$work/corpus"
  mv "$work/corpus.partial" "$work/corpus"
}

speech='' noise='' speech_url='' noise_url='' preset='' sweep=false ratios=''
parse_recipe_options "speech noise speech_url noise_url preset sweep ratios" "$@"
speech=${speech:+$(absolute "${speech%/}")} noise=${noise:+$(absolute "${noise%/}")}

run_stage 0 build_corpus "${speech:-downloaded speech}" "${noise:-downloaded noise}"
exec "$here/../aurora2/run.sh" --corpus "$work/corpus" --work "$work" --title "open digits, which is not Aurora 2" \
  --nj "$nj" --cmd "$cmd" --stop-stage "$stop_stage" --sweep "$sweep" \
  ${stage:+--stage "$stage"} ${preset:+--preset "$preset"} ${ratios:+--ratios "$ratios"}
