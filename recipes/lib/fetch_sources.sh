#!/usr/bin/env bash
# Usage: fetch_sources.sh LIST FOLDER [NAME...]
#
# Download each source in LIST, or only those named, to FOLDER/NAME. A line of LIST holds a name, a GitHub
# repository, a commit, and the paths to take from it. Git checks every file against the commit's hash.

set -euo pipefail
export GIT_TERMINAL_PROMPT=0 # GitHub answers for a missing repository by asking for a password
grep -v '^#' "$1" | while read -r name repository commit patterns; do
  (($# == 2)) || [[ " ${*:3} " == *" $name "* ]] || continue
  folder=$2/$name
  git init --quiet "$folder"
  git -C "$folder" config remote.origin.url "https://github.com/$repository"
  tr ' ' '\n' <<<"$patterns" | git -C "$folder" sparse-checkout set --no-cone --stdin
  git -C "$folder" fetch --quiet --depth=1 --filter=blob:none origin "$commit"
  git -C "$folder" checkout --quiet "$commit"
done
