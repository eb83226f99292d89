"""The train-slds-jobs command, which is a shell step."""

from gsplit_enhance.steps import run_step


def main() -> None:
    run_step("train_slds_jobs.sh")
