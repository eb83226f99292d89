"""The front_end tool."""

import logging
import re
from pathlib import Path

import click

from gsplit_enhance import builtin
from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.feature_options import read_mfcc_config
from gsplit_enhance.cli.model_files import read_model
from gsplit_enhance.enhance.wrong_front_end import check_same_front_end
from gsplit_enhance.errors import InputError, concerning
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.kaldi.data_dir import WARP_TABLES, DataDir
from gsplit_enhance.kaldi.option_files import read_option_file
from gsplit_enhance.spectral.model import SpectralModel
from gsplit_enhance.steps.audio_check import Extractor, FeatureSample, NoAudio

logger = logging.getLogger(__name__)

# Kaldi's copy_data_dir.sh and subset_data_dir.sh drop vars.scp and conf/, but not what the tables point to.
_ENHANCED = re.compile(
    r"/archives/run-\d+/(\d+/feats\.ark:|audio/\d+/wav/)|\benhance-(audio|features) |--enhance="
)
_RESAMPLING = ("--allow-downsample=true", "--allow-upsample=true")

# "mfcc" or "fbank", and an option file. Both are empty for audio alone.
Choice = tuple[str, str]


@kaldi_command("front_end")
@click.option("--model", default="")
@click.option("--mfcc-config", default="")
@click.option("--fbank-config", default="")
@click.option("--check-audio", type=bool, default=True)
@click.option("--write-audio", type=bool, default=False)
@click.argument("data_dir", type=click.Path(path_type=Path))
def main(
    model: str, mfcc_config: str, fbank_config: str, check_audio: bool, write_audio: bool, data_dir: Path
) -> None:
    """Check DATA_DIR, and print three lines: the model's kind, the features' kind and their option file.

    Without a model, only check that --mfcc-config made the features.
    """
    if mfcc_config and fbank_config:
        raise InputError("give --mfcc-config or --fbank-config, not both")
    data = DataDir.read(data_dir)
    if not data.tables.keys() & {"feats.scp", "wav.scp"}:
        raise InputError(f"{data_dir} has neither feats.scp nor wav.scp")
    if not model:
        if check_audio:
            _check_against_audio(data, data_dir, mfcc_config, read_mfcc_config(mfcc_config), mfcc_config)
        return
    _refuse_enhanced(data, data_dir)
    found = read_model(model)
    if isinstance(found, SpectralModel):
        if "wav.scp" not in data.tables:
            raise InputError(f"{model} works from audio, but {data_dir} has no wav.scp")
        kind, config = ("fbank", fbank_config) if fbank_config else ("mfcc", mfcc_config)
        if not config:
            kind, config = _find_config(data, data_dir, check_audio, write_audio)
    else:
        if fbank_config or write_audio:
            raise InputError(f"{model} enhances MFCCs; --fbank-config and --write-audio need builtin:general")
        kind, config = "mfcc", _config_for_cepstral_model(data, data_dir, model, mfcc_config)
        options = read_mfcc_config(config) if config else found.front_end
        with concerning(f"{config} against {model}"):
            check_same_front_end(options, found.front_end)
        if check_audio and "feats.scp" in data.tables:
            _check_against_audio(data, data_dir, config, options, model)
    if config:
        read_option_file(config)  # refuses one that is absent or malformed
    click.echo(f"{found.kind}\n{kind}\n{builtin.resolve(config, '.conf')}")


def _refuse_enhanced(data: DataDir, folder: Path) -> None:
    advice = "is enhanced already, and a second pass would damage it; give the directory that it came from"
    for name in ("feats.scp", "wav.scp"):
        for key, location in data.tables.get(name, {}).items():
            if _ENHANCED.search(location):
                raise InputError(f"{folder / name}: key {key} {advice}")
    if data.tables.keys() >= {"feats.scp", "vars.scp"}:
        raise InputError(f"{folder} has a vars.scp, so it {advice}. If its features are new, delete vars.scp")


def _config_for_cepstral_model(data: DataDir, folder: Path, model: str, given: str) -> str:
    if given or (folder / "conf/mfcc.conf").exists():
        return given or str(folder / "conf/mfcc.conf")
    if "feats.scp" in data.tables:
        return ""
    if not model.startswith(builtin.PREFIX):
        raise InputError(f"{folder} has no feats.scp, so give the model's front end as --mfcc-config")
    return model


def _check_against_audio(data: DataDir, folder: Path, config: str, options: MfccOptions, owner: str) -> None:
    """The volume, the edges' treatment and VTLN leave the front end the same, so they may be other."""
    source = [f"--config={config}"] if config else []
    listed = [f"--{name}={value}" for name, value in options.to_dict().items()]
    extractors = [
        Extractor(
            ["compute-mfcc", *source, *listed, *_RESAMPLING, f"--snip-edges={snip_edges}"],
            uses_warps,
            level_column=-1 if options.htk_compat else 0,
        )
        for uses_warps in ((True, False) if data.tables.keys() & set(WARP_TABLES) else (True,))
        for snip_edges in (
            (options.snip_edges, not options.snip_edges) if options.style == "kaldi" else (True,)
        )
    ]
    try:
        if "wav.scp" not in data.tables:
            raise NoAudio("there is no wav.scp")
        difference = FeatureSample(data).difference(extractors)
    except NoAudio as error:
        if not config:
            logger.warning(
                "%s has no conf/mfcc.conf, and its audio cannot stand in for one: %s", folder, error
            )
        return
    if difference:
        raise InputError(
            f"{folder / 'feats.scp'} is not what the front end of {owner} makes of the audio: {difference}. "
            "Make the features again with that front end, or use builtin:general, which takes any. "
            "If they do have it, but come from other audio or from VTLN factors that are gone, "
            "give --check-audio false"
        )


def _find_config(data: DataDir, folder: Path, check_audio: bool, write_audio: bool) -> Choice:
    """The option file that made the directory's features, or else the only one that it has."""
    own, faults = _configs_in(folder / "conf"), []
    if check_audio and "feats.scp" in data.tables:
        sample = FeatureSample(data)
        for kind, config in dict.fromkeys([*own, *_configs_in(Path.cwd() / "conf")]):
            try:
                fault = sample.difference([Extractor([f"compute-{kind}", f"--config={config}"])])
            except InputError as error:
                if own == [(kind, config)]:  # the jobs will report what stops it
                    return kind, config
                fault = str(error)
            if not fault:
                logger.info("The front end is %s.", config)
                return kind, config
            faults.append(f"{config}: {fault}")
    elif len(own) == 1:
        return own[0]
    advice = "For features, name the front end with --mfcc-config or --fbank-config"
    if faults:
        cause = f"no option file makes {folder / 'feats.scp'} from the audio ({'; '.join(faults)})"
    else:
        cause = (
            f"{folder / 'conf'} holds {'several front ends' if own else 'no MFCC or filter-bank front end'}"
        )
    if own and not write_audio:
        raise InputError(f"{cause}. {advice}; for audio alone, give --write-audio true")
    log = logger.warning if own or "feats.scp" in data.tables else logger.info
    log("Only audio is written, as %s. %s.", cause, advice)
    return "", ""


def _configs_in(folder: Path) -> list[Choice]:
    return [(kind, str(path)) for kind in ("mfcc", "fbank") for path in sorted(folder.glob(f"*{kind}*.conf"))]
