#!/usr/bin/env bash
# Sourced, set_up_python puts a Python with this project's libraries first on PATH, making the checkout's
# .venv if need be. Run as a command, this file does that set-up for the commands in bin/.

unset CDPATH # it makes cd print
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

set_up_python() {
  local venv=$checkout/.venv python found=
  if ! cmp -s "$checkout/pyproject.toml" "$venv/installed"; then
    # An environment that already has the project and its test tools serves as it is.
    if [[ ! -e $venv ]] && python3 -I -c 'import gsplit_enhance, pytest, hypothesis' 2>/dev/null; then return; fi
    for python in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
      if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        found=$python
        break
      fi
    done
    if [[ -z $found ]]; then
      echo "$0: ERROR: Python 3.11 or later is needed. Put it on PATH, or name it in PYTHON." >&2
      exit 1
    fi
    echo "$0: installing into $venv, once" >&2
    "$found" -m venv "$venv"
    # Compiling every library's modules in advance would double the time, for few that are ever imported.
    (cd "$checkout" && "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile -e '.[test]')
    cp "$checkout/pyproject.toml" "$venv/installed"
  fi
  export PATH=$venv/bin:$PATH
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
  set -euo pipefail
  set_up_python
fi
