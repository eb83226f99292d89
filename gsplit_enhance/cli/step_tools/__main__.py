"""Run the tool that the first argument names. The steps call this file by path, whatever PYTHONPATH is."""

import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[3]))
    import_module(f"gsplit_enhance.cli.step_tools.{sys.argv[1]}").main(["--print-args=false", *sys.argv[2:]])
