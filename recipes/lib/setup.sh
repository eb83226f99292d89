#!/usr/bin/env bash
# Sourced, set_up_python puts a Python with this project's libraries first on PATH, making the checkout's
# .venv if need be. Run as a command, this file does that set-up for the commands in bin/.

unset CDPATH # it makes cd print
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

set_up_python() {
  local venv=$checkout/.venv python version found=
  version=$(<"$checkout/.python-version")
  if ! cmp -s "$checkout/pyproject.toml" "$venv/installed"; then
    # An environment that already has the project and its test tools serves as it is.
    if [[ ! -e $venv ]] && python3 -I -c 'import gsplit_enhance, pytest, hypothesis' 2>/dev/null; then return; fi
    # The named version comes first, since a newer Python may lack builds of the libraries.
    for python in ${PYTHON:-python$version python3}; do
      if "$python" -c "import sys; sys.exit(sys.version_info < (${version/./, }))" 2>/dev/null; then
        found=$python
        break
      fi
    done
    if [[ -z $found ]]; then
      echo "$0: ERROR: Python $version is needed. Put it on PATH, or name it in PYTHON." >&2
      exit 1
    fi
    echo "$0: installing into $venv, once" >&2
    # One made by another Python would keep its links to that one.
    [[ $("$venv/bin/python" --version 2>&1) == "$("$found" --version)" ]] || rm -rf "$venv"
    "$found" -m venv "$venv"
    # Compiling every library's modules in advance would double the time, for few that are ever imported.
    # But where Python may not keep bytecode, as in many containers, each command would compile them again.
    (cd "$checkout" && "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
      --no-compile ${PYTHONDONTWRITEBYTECODE:+--compile} -e '.[test]')
    cp "$checkout/pyproject.toml" "$venv/installed"
  fi
  export PATH=$venv/bin:$PATH
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
  set -euo pipefail
  set_up_python
fi
