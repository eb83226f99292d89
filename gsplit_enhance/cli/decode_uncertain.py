"""The decode-uncertain command, which is a shell step."""

from gsplit_enhance.steps import run_step


def main() -> None:
    run_step("decode_uncertain.sh")
