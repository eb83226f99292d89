"""Shell steps for Kaldi recipes, and the job launcher that they use by default."""

import os
import signal
import sys
from pathlib import Path


def run_step(script: str) -> None:
    """Become one of this folder's scripts, with the commands installed beside the caller first on PATH."""
    commands = Path(sys.argv[0]).resolve().parent
    os.environ["PATH"] = f"{commands}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the script would inherit
    os.execvp("bash", ["bash", str(Path(__file__).with_name(script)), *sys.argv[1:]])
