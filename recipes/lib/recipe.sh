# shellcheck shell=bash
# What every recipe starts with: this checkout's commands on PATH, a work directory, and numbered stages.

unset CDPATH # it makes cd print
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=gsplit_enhance/steps/common.sh
. "$checkout/gsplit_enhance/steps/common.sh"

# The checkout's own environment serves unless the user has activated another.
if [[ -z ${VIRTUAL_ENV-} && -e $checkout/.venv/installed ]]; then PATH=$checkout/.venv/bin:$PATH; fi
export PATH=$checkout/bin:$PATH PYTHONPATH=$checkout${PYTHONPATH:+:$PYTHONPATH}

program=$(basename "$(cd "$(dirname "$0")" && pwd)")/${0##*/}
work=
stage=
stop_stage=99
most_arguments=0
is_locked=false

# parse_recipe_options "NAME..." "$@": the recipe's own options, and those that all recipes have.
parse_recipe_options() {
  parse_options "work stage stop_stage nj cmd $1" "${@:2}"
  ((${#arguments[@]} <= most_arguments)) || die "unexpected argument '${arguments[most_arguments]}'; see --help"
  [[ $work ]] || die "--work DIR is required; see --help"
  [[ -z $stage ]] || require_count stage 0
  require_count stop_stage 0
  work=$(archive_dir "$work")
  if [[ -e $work && ! -d $work/stages && $(ls -A "$work") ]]; then
    die "$work holds files that no recipe made; give a new or empty directory as --work"
  fi
}

# run_stage NUMBER FUNCTION [SETTING...]
# Calls FUNCTION unless the stage has finished before, so a rerun resumes. Only --stage repeats a finished
# stage. SETTINGs are the option values its result depends on: a rerun with others is refused.
run_stage() {
  local number=$1 action=$2 record=$work/stages/$1 settings="${*:3}" later
  ((number >= ${stage:-0} && number <= stop_stage)) || return 0
  $is_locked || lock_directory "$work" "$work/stages/.lock"
  is_locked=true
  if [[ -z $stage && -e $record ]]; then
    [[ $(<"$record") == "$settings" ]] ||
      die "stage $number was run with '$(<"$record")', not '$settings'." \
        "Give --stage $number to replace its results and later ones, or another --work."
    log "stage $number, ${action//_/ }: done earlier"
    return
  fi
  log "stage $number, ${action//_/ }"
  for later in "$work"/stages/[0-9]*; do
    if [[ -e $later ]] && ((${later##*/} >= number)); then rm "$later"; fi
  done
  "$action"
  printf '%s\n' "$settings" >"$work/stages/.new"
  mv "$work/stages/.new" "$record"
}
