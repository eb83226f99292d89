# shellcheck shell=bash
# Options, errors and jobs for the steps and the recipes. Source it first.

set -Eeuo pipefail
export LC_ALL=C # Kaldi's tables are sorted by byte
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1} OPENBLAS_NUM_THREADS=${OPENBLAS_NUM_THREADS:-1}

program=$0
# shellcheck disable=SC2034 # used by the scripts that source this
nj=2 job='' # run_jobs sets $job inside each job
cmd=run-jobs

log() {
  printf '%s: %s\n' "$program" "$*" >&2
}

die() {
  log "ERROR: $*"
  exit 1
}

# The comment at the top of the running script is its help.
usage() {
  sed -n '1d; /^#/!q; s/^# \{0,1\}//p' "$0" >&2
}

# parse_options "NAME..." "$@"
# Sets $some_name from --some-name=VALUE or --some-name VALUE, and the array $arguments to the rest.
# A variable that holds true or false is a switch, which may also be given bare.
parse_options() {
  local names=" $1 " option name value
  shift
  arguments=()
  while (($#)); do
    option=$1
    shift
    case $option in
      -h | --help) usage && exit 0 ;;
      --*) ;;
      *) arguments+=("$option") && continue ;;
    esac
    name=${option%%=*}
    name=${name#--}
    name=${name//-/_}
    [[ $name =~ ^[a-z_]+$ && $names == *" $name "* ]] || die "unknown option ${option%%=*}; see --help"
    if [[ $option == *=* ]]; then
      value=${option#*=}
    elif is_switch "${!name}" && ! is_switch "${1-}"; then
      value=true
    else
      (($#)) || die "$option needs a value"
      value=$1
      shift
    fi
    if is_switch "${!name}" && ! is_switch "$value"; then
      die "${option%%=*} takes true or false, not '$value'"
    fi
    printf -v "$name" %s "$value"
  done
  require_count nj 1
}

is_switch() {
  [[ $1 == true || $1 == false ]]
}

# require_count VARIABLE LEAST. Bash would evaluate any other text in arithmetic.
require_count() {
  if [[ ! ${!1} =~ ^(0|[1-9][0-9]{0,5})$ ]] || ((${!1} < $2)); then
    die "--${1//_/-} takes a whole number from $2 up, not '${!1}'"
  fi
}

require_arguments() {
  if ((${#arguments[@]} != $1)); then
    usage
    die "expected $1 arguments, got ${#arguments[@]}"
  fi
}

require_files() {
  local file
  for file; do
    [[ -f $file ]] || die "no such file: $file"
  done
}

require_programs() {
  local name
  for name; do
    command -v "$name" >/dev/null || die "$name is not on PATH"
  done
}

absolute() {
  if [[ $1 == /* ]]; then printf '%s\n' "$1"; else printf '%s\n' "$PWD/$1"; fi
}

# Prints the absolute form of a directory that archives will be written to.
archive_dir() {
  local path
  path=$(absolute "$1")
  # In ark,scp:A,S a comma ends A, and in an scp file a line break ends the path.
  [[ $path$1 != *[,$'\n']* ]] || die "Kaldi's tables cannot name a path with a comma or a line break: $path"
  printf '%s\n' "$path"
}

# fingerprint WORD...: a number that changes with the words, and with the files that any of them name.
fingerprint() {
  local word
  for word; do
    printf '%s\n' "$word"
    if [[ -f $word ]]; then cksum <"$word" && date -r "$word" +%s; fi
  done | cksum | cut -d ' ' -f 1
}

# run_jobs COUNT LOG_STEM COMMAND [ARGUMENT...]
# Runs COMMAND through $cmd with $job set to 1..COUNT, logging to LOG_STEM.$job.log. COMMAND may be a shell
# function: jobs see every function but no variable, so pass what it needs as arguments.
# The launcher is only handed a script, kept beside the logs, so quoting and pipefail do not depend on it.
run_jobs() {
  local count=$1 folder=${2%/*} name=${2##*/} script=scripts/${2##*/}.sh launcher link status=0
  shift 2
  mkdir -p "$folder/scripts"
  rm -f "$folder/$name".[0-9]*.log
  {
    echo 'set -Eeuo pipefail'
    declare -f
    printf 'export %q\n' "PATH=$PATH" LC_ALL=C "OMP_NUM_THREADS=$OMP_NUM_THREADS" \
      "OPENBLAS_NUM_THREADS=$OPENBLAS_NUM_THREADS" ${PYTHONPATH:+"PYTHONPATH=$PYTHONPATH"}
    # shellcheck disable=SC2016
    printf 'cd %q\nprogram=%q\njob=$1\n' "$PWD" "$name"
    printf '%q ' "$@"
    echo
  } >"$folder/$script"

  read -ra launcher <<<"$cmd"
  require_programs "${launcher[0]-the value of --cmd}"
  if [[ $folder != *[!A-Za-z0-9_./+-]* && $folder != *JOB* ]]; then
    "${launcher[@]}" "JOB=1:$count" "$folder/$name.JOB.log" bash "$folder/$script" JOB || status=$?
  elif [[ ${launcher[0]} == run-jobs ]]; then
    (cd "$folder" && "${launcher[@]}" "JOB=1:$count" "$name.JOB.log" bash "$script" JOB) || status=$?
  else
    # Kaldi's launchers give the log's name to a shell unquoted, so they get a plain alias of its folder.
    link=jobs.$$.$RANDOM
    ln -s "$folder" "$link"
    "${launcher[@]}" "JOB=1:$count" "$link/$name.JOB.log" bash "$link/$script" JOB || status=$?
    rm "$link"
  fi
  if ((status)); then
    grep -shE '^WARNING|ERROR' "$folder/$name".[0-9]*.log | tail -n 6 >&2 || true
    die "$name failed; the logs are $folder/$name.*.log"
  fi
}
