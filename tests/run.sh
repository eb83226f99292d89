#!/usr/bin/env bash
# Usage: tests/run.sh [PYTEST_OPTIONS]
#
# Set up the checkout's .venv if need be, and run the tests. Those that need Kaldi, Slurm, PyTorch or recordings
# skip with a reason where these are absent. Real speech and noise come from the Debian packages
# pocketsphinx-testdata and minetest-data; docs/benchmarks.md adds the recordings that a few tests need.

set -euo pipefail
# shellcheck source=recipes/lib/setup.sh
. "$(dirname "${BASH_SOURCE[0]}")/../recipes/lib/setup.sh"

unset PYTHONDONTWRITEBYTECODE # each command that a test starts would spend seconds compiling its imports
set_up_python
cd "$checkout"
exec python3 -m pytest "$@"
