"""The enhance-data-dir command, which is a shell step."""

from gsplit_enhance.steps import run_step


def main() -> None:
    run_step("enhance_data_dir.sh")
