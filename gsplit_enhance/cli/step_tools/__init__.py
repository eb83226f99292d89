"""Commands that only the shell steps call, through `step_tool` in steps/common.sh."""
