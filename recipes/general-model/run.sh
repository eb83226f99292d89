#!/usr/bin/env bash
# Usage: recipes/general-model/run.sh --work DIR [--model general|live] [--steps N] [--batch-size N] [--init MODEL]
#                                     [--keep-start SHARE] [--num-threads N] [--stage N] [--stop-stage N]
#
# Train builtin:general or builtin:live on the public sources in sources.txt and packages.txt, as DIR/general.mdl or
# DIR/live.mdl. With --init, go on from that model, and with --keep-start, average the result with it. For a second
# model in one DIR, give --stage 4.
#
# It needs git, unzip, FFmpeg, apt-get with Debian 12's package lists, Kaldi's and OpenFst's programs on PATH, the extra
# `train`, and 10 GB of disk. A step of 10 takes a little over a second on two cores, and after an interruption
# the same command resumes. gsplit_enhance/builtin/README.md credits the data, and gives the shipped models' runs.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=recipes/lib/recipe.sh
. "$here/../lib/recipe.sh"

fetch_packages() {
  local name package checksum pattern folder
  while read -r name package checksum pattern; do
    folder=$work/sources/$name
    mkdir -p "$folder"
    (cd "$folder" && apt-get download -qq "$package")
    sha256sum --check --quiet <<<"$checksum $(echo "$folder"/*.deb)" || die "$package has another checksum"
    dpkg-deb --fsys-tarfile "$folder"/*.deb | tar -x -C "$folder" --wildcards "$pattern" '*/copyright'
    rm "$folder"/*.deb
  done < <(grep -v '^#' "$here/packages.txt")
  # 0 A.D. keeps all its data in one archive.
  folder=$work/sources/noise/0ad
  unzip -qo "$folder/usr/share/games/0ad/mods/public/public.zip" 'audio/ambient/*' audio/LICENSE.txt -d "$folder"
  rm -r "$folder/usr/share/games"
}

fetch_sources() {
  require_programs git apt-get dpkg-deb unzip ffmpeg
  "$here/../lib/fetch_sources.sh" "$here/sources.txt" "$work/sources"
  fetch_packages
}

prepare_audio() {
  python3 "$here/prepare.py" "$work/sources" "$work/data"
}

align_transcripts() {
  require_programs gmm-align-compiled fstcompile
  "$here/align.sh" "$work/data/transcribed" "$work/sources/cmudict/cmudict.dict" "$work/alignments" ||
    die "alignment failed; see $work/alignments/log"
}

train() {
  local start=(--alignments="ark:$work/alignments/states.txt")
  if [[ $model == live ]]; then start+=(--live); fi
  if [[ $init ]]; then start=(--init="$init" --adapt=false --learning-rate=0.002 --keep-start="$keep_start"); fi
  # Otherwise glibc returns each step's large arrays to the system, and faults them in again.
  MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=2000000000 train-enhancer "${start[@]}" \
    --speech="scp:$work/data/"{transcribed,readers,volunteers,digits}/wav.scp --noise="scp:$work/data/noise/wav.scp" \
    --steps="$steps" --batch-size="$batch_size" --num-threads="$num_threads" "$work/$model.mdl"
}

model=general steps=5250 batch_size=10 init='' keep_start=0 num_threads=2
parse_recipe_options "model steps batch_size init keep_start num_threads" "$@"
[[ $model == general || $model == live ]] || die "--model must be general or live, not '$model'"

run_stage 1 fetch_sources
run_stage 2 prepare_audio
run_stage 3 align_transcripts
run_stage 4 train "$model" "$steps" "$init" "$keep_start" "$batch_size"
