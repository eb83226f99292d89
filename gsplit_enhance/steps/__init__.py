"""Shell steps for Kaldi recipes, and the job launcher that they use by default."""

import os
import signal
import sys
from pathlib import Path


def run_step(script: str) -> None:
    """Become one of this folder's scripts. step.sh reads which Python and which commands are ours."""
    os.environ["GSPLIT_PYTHON"] = sys.executable
    os.environ["GSPLIT_COMMANDS"] = str(Path(sys.argv[0]).resolve().parent)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the script would inherit
    os.execvp("bash", ["bash", str(Path(__file__).with_name(script)), *sys.argv[1:]])
