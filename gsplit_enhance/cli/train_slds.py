"""The train-slds command."""

from functools import partial
from typing import Any

import click

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.feature_options import read_mfcc_config
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.enhance.presets import DEFAULT_PRESET, PRESETS
from gsplit_enhance.errors import InputError, concerning
from gsplit_enhance.kaldi.tables import TableReader


@kaldi_command("train-slds")
@click.option("--mfcc-config", metavar="FILE", required=True, help="The options that made the features.")
@click.option(
    "--preset", type=click.Choice(list(PRESETS)), default=DEFAULT_PRESET, help="Which enhancer to train."
)
@click.option(
    "--noise",
    metavar="RSPEC",
    help="Audio of noise without speech. Made-up noises are always added.",
)
@click.option("--check-clean", type=bool, default=True, help="Refuse speech that is evidently noisy.")
@click.option("--num-regimes", type=int, help="J, the number of regimes.  [default: the preset's]")
@click.option("--num-passes", type=click.IntRange(0), help="Passes of EM.  [default: the preset's]")
@click.option(
    "--tracker-steps", type=click.IntRange(1), help="Training steps of the tracker.  [default: the preset's]"
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Seed of every random choice.")
@click.argument("feats_rspecifier")
@click.argument("model_out")
def main(
    mfcc_config: str, preset: str, noise: str | None, feats_rspecifier: str, model_out: str, **options: Any
) -> None:
    """Train the model that enhance-features needs, from the MFCCs of clean speech.

    The features must be static and not normalised. Of a large corpus it keeps a random sample of about
    three hours; train-slds-jobs uses all of it.

    \b
    Example:
      train-slds --mfcc-config=conf/mfcc.conf scp:data/train/feats.scp exp/prior.mdl
    """
    from gsplit_enhance.cli.fitting_table import fitting_jobs
    from gsplit_enhance.cli.model_files import open_model_output
    from gsplit_enhance.enhance.training import NOISE_NEEDS_TRACKER, Trainer
    from gsplit_enhance.frontend.resample import at_rate
    from gsplit_enhance.kaldi.audio import Recording
    from gsplit_enhance.kaldi.audio_table import AudioReader
    from gsplit_enhance.model.files import encode_model

    def add_noise(key: str, audio: Recording) -> None:
        if audio.rate < (rate := front_end.sample_frequency):
            raise InputError(f"the noise is at {audio.rate} Hz, below the features' {rate:g} Hz")
        trainer.add_noise(at_rate(audio.channel(0), audio.rate, rate))

    if noise and not PRESETS[preset].has_tracker:
        raise InputError(NOISE_NEEDS_TRACKER)
    front_end = read_mfcc_config(mfcc_config)
    trainer = Trainer(front_end, preset, **options)
    source = TableReader(feats_rspecifier)
    with open_model_output(model_out) as stream:
        if noise:
            process_utterances(AudioReader(noise), add_noise)
        process_utterances(
            source,
            lambda key, features: trainer.add(features),
            prepare=partial(fitting_jobs, source.name, front_end),
        )
        with concerning(source.name):
            model = trainer.train()
        encode_model(stream, model)
