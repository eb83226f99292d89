# shellcheck shell=bash
# What every step starts with: the recipe's path.sh, as in Kaldi, and then our own settings and functions.

PATH=$GSPLIT_COMMANDS:$PATH
# shellcheck source=/dev/null
if [[ -f path.sh ]]; then . ./path.sh; fi
[[ $(command -v split-data-dir) == "$GSPLIT_COMMANDS"/* ]] || PATH=$GSPLIT_COMMANDS:$PATH

# shellcheck source=gsplit_enhance/steps/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=gsplit_enhance/steps/features.sh
. "$(dirname "${BASH_SOURCE[0]}")/features.sh"
