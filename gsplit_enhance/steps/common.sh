# shellcheck shell=bash
# Options, errors and jobs for the steps and the recipes. Source it first.

set -Eeuo pipefail
export LC_ALL=C # Kaldi's tables are sorted by byte
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1} OPENBLAS_NUM_THREADS=${OPENBLAS_NUM_THREADS:-1}

program=$0
# shellcheck disable=SC2034 # used by the scripts that source this
nj=2 job='' # run_jobs sets $job inside each job
cmd=run-jobs
job_threads=1
step_tools=$(CDPATH='' cd "$(dirname "${BASH_SOURCE[0]}")/../cli/step_tools" && pwd)

# step_tool NAME [ARGUMENT...]: one of the commands in cli/step_tools.
step_tool() {
  "${GSPLIT_PYTHON:-python3}" -P "$step_tools/__main__.py" "$@"
}

# Bash runs this when a signal ends it, too. Only then can a command still be running.
stop_jobs() {
  [[ $(jobs -pr) ]] || return 0
  step_tool stop_jobs $$
  rm -f jobs.$$.* # see run_jobs
}
trap stop_jobs EXIT

# Runs a long command so that SIGINT acts at once, where bash would first wait for the command to end.
interruptibly() {
  "$@" &
  wait $!
}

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
# As in Kaldi, --config names a file of shell assignments, over which the other options prevail.
parse_options() {
  local names=" config $1 " switches=' ' settings=() option name value
  shift
  arguments=()
  for name in $names; do
    if is_switch "${!name-}"; then switches+="$name "; fi
  done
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
    elif [[ $switches == *" $name "* ]] && ! is_switch "${1-}"; then
      value=true
    else
      (($#)) || die "$option needs a value"
      value=$1
      shift
    fi
    if [[ $name == config ]]; then read_config "$value"; else settings+=("$name=$value"); fi
  done
  for option in "${settings[@]}"; do
    printf -v "${option%%=*}" %s "${option#*=}"
  done
  for name in $switches; do
    is_switch "${!name}" || die "--${name//_/-} takes true or false, not '${!name}'"
  done
  require_count nj 1
}

read_config() {
  local names switches settings arguments # the file cannot disturb parse_options
  [[ -r $1 && ! -d $1 ]] || die "cannot read the --config file $1"
  bash -n "$1" || die "the --config file $1 must hold shell assignments, such as beam=13"
  if grep -q '^[[:space:]]*--' "$1"; then
    die "the --config file $1 holds a program's options, not shell assignments; is it meant for --mfcc-config?"
  fi
  set +eu
  eval "$(tr -d '\r' <"$1")"
  set -eu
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

# lock_directory DIR [LOCK_FILE]: refuses a second run until this one and all of its jobs have ended.
lock_directory() {
  local file=${2:-$1/log/.lock} status=0
  mkdir -p "${file%/*}"
  exec 9>>"$file"
  flock --nonblock --conflict-exit-code 75 9 2>/dev/null || status=$?
  ((status != 75)) || die "another run is writing $1; wait for it, stop it, or give another directory"
  ((status == 0)) || log "WARNING: cannot lock $file, so a second run on $1 would go unnoticed"
}

# show_faults LOG_STEM: the last warnings and errors of the jobs.
show_faults() {
  grep -shE '^WARNING|ERROR' "$1".[0-9]*.log | tail -n 6 >&2 || true
}

# run_jobs COUNT LOG_STEM COMMAND [ARGUMENT...]
# Runs COMMAND through $cmd with $job set to 1..COUNT, logging to LOG_STEM.$job.log. COMMAND may be a shell
# function: jobs see every function but no variable, so pass what it needs as arguments.
# Each job asks for $job_threads cores.
# The launcher is only handed a script, kept beside the logs, so quoting and pipefail do not depend on it.
run_jobs() {
  local count=$1 folder=${2%/*} name=${2##*/} script=scripts/${2##*/}.sh launcher link status=0
  shift 2
  mkdir -p "$folder/scripts"
  rm -f "$folder/$name".[0-9]*.log
  {
    echo 'set -Eeuo pipefail'
    declare -f
    declare -p step_tools
    printf 'export %q\n' "PATH=$PATH" LC_ALL=C "OMP_NUM_THREADS=$OMP_NUM_THREADS" \
      "OPENBLAS_NUM_THREADS=$OPENBLAS_NUM_THREADS" ${PYTHONPATH:+"PYTHONPATH=$PYTHONPATH"} \
      ${GSPLIT_PYTHON:+"GSPLIT_PYTHON=$GSPLIT_PYTHON"}
    # shellcheck disable=SC2016
    printf 'cd %q\nprogram=%q\njob=$1\n' "$PWD" "$name"
    printf '%q ' "$@"
    echo
  } >"$folder/$script"

  read -ra launcher <<<"$cmd"
  require_programs "${launcher[0]-the value of --cmd}"
  if ((job_threads > 1)); then launcher+=(--num-threads "$job_threads"); fi
  if [[ $folder != *[!A-Za-z0-9_./+-]* && $folder != *JOB* ]]; then
    interruptibly "${launcher[@]}" "JOB=1:$count" "$folder/$name.JOB.log" bash "$folder/$script" JOB || status=$?
  elif [[ ${launcher[0]} == run-jobs ]]; then
    (cd "$folder" && exec "${launcher[@]}" "JOB=1:$count" "$name.JOB.log" bash "$script" JOB) &
    wait $! || status=$?
  else
    # Kaldi's launchers give the log's name to a shell unquoted, so they get a plain alias of its folder.
    link=jobs.$$.$RANDOM
    ln -s "$folder" "$link"
    interruptibly "${launcher[@]}" "JOB=1:$count" "$link/$name.JOB.log" bash "$link/$script" JOB || status=$?
    rm "$link"
  fi
  if ((status)); then
    show_faults "$folder/$name"
    die "$name failed; the logs are $folder/$name.*.log"
  fi
}
