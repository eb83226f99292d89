"""The options of `compute-mfcc` and `compute-fbank`, and of every command that reads an `mfcc.conf`."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import click

from gsplit_enhance.errors import InputError, concerning
from gsplit_enhance.frontend.options import STYLE_DEFAULTS, WINDOW_TYPES, FrontEnd, MfccOptions
from gsplit_enhance.kaldi.option_files import parse_bool, read_option_file

# One entry for each field of MfccOptions and FbankOptions, which supply the type and the default.
_FRONT_END_HELP = {
    "style": "Whose features to compute: kaldi, or psf for python_speech_features'.",
    "sample_frequency": "Sample rate of the audio, in Hz.",
    "frame_length": "Frame length in milliseconds.",
    "frame_shift": "Frame shift in milliseconds.",
    "snip_edges": "Keep only frames that fit in the audio. If false, reflect the audio at its ends.",
    "dither": "Standard deviation of noise added to each frame, seeded by the utterance's key.",
    "remove_dc_offset": "Subtract each frame's mean.",
    "preemphasis_coefficient": "Pre-emphasis coefficient.",
    "window_type": f"One of {', '.join(WINDOW_TYPES)}.",
    "blackman_coeff": "Constant term of the blackman window.",
    "round_to_power_of_two": "Pad each frame to a power of two for the FFT.",
    "num_mel_bins": "Number of mel filters.",
    "low_freq": "Lower edge of the filter bank, in Hz.",
    "high_freq": "Upper edge of the filter bank; if 0 or less, counted from the Nyquist frequency.",
    "vtln_low": "Lower knee of the VTLN warping function, in Hz.",
    "vtln_high": "Upper knee; if negative, counted from the Nyquist frequency.",
    "num_ceps": "Number of cepstra, C0 included.",
    "cepstral_lifter": "Lifter constant; 0 for none.",
    "use_energy": "Give the log energy, in place of C0 or before the filter banks.",
    "raw_energy": "Take the energy before pre-emphasis and windowing.",
    "energy_floor": "Least energy, with --use-energy=true.",
    "htk_compat": "Put the energy, or C0 times the square root of 2, last.",
    "use_log_fbank": "Take the logarithm of each filter's output.",
    "use_power": "Filter the power spectrum; if false, the magnitudes.",
}

# The options that leave the meaning of the features alone: name, type, default and help.
_OTHER_OPTIONS: list[tuple[str, Any, Any, str]] = [
    ("segments", str, None, "Kaldi segments file: compute features for these parts of the recordings."),
    ("channel", click.IntRange(-1), -1, "Channel to use, from 0; -1 expects mono."),
    ("min_duration", float, 0.0, "Leave out audio shorter than this many seconds."),
    ("allow_downsample", bool, False, "Resample audio whose rate is above --sample-frequency."),
    ("allow_upsample", bool, False, "Resample audio whose rate is below --sample-frequency."),
    ("vtln_warp", float, 1.0, "VTLN warp factor, unless --vtln-map is given."),
    ("vtln_map", str, None, "Rspecifier of the warp factor of each utterance or speaker."),
    ("utt2spk", str, None, "Rspecifier of each utterance's speaker, for a --vtln-map by speaker."),
    ("subtract_mean", bool, False, "Subtract each utterance's mean. The result cannot be enhanced."),
    ("output_format", click.Choice(["kaldi", "htk"]), "kaldi", "Format of each matrix."),
    ("write_utt2dur", str, None, "Wspecifier for each utterance's duration in seconds."),
    ("debug_mel", bool, False, "Log the weights of the mel filters."),
    ("max_feature_vectors", int, -1, "Accepted for Kaldi's sake. It has no effect there either."),
    ("enhance", str, None, "Remove noise and reverberation with this model, such as builtin:general."),
    ("strength", float, None, "How much of them to remove, from 0 to 1.  [default: 1]"),
    ("prior", str, None, "With MFCCs, average in the estimate of this train-slds model of your speech."),
    ("write_variances", str, None, "Wspecifier for the variance of every enhanced value."),
    ("num_threads", click.IntRange(1, 256), 1, "The number of cores to enhance on."),
]
_STANDARD_OPTIONS = ("config", "verbose", "print_args", "help")


def feature_options(kind: type[FrontEnd]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Adds all the options to a click command. `front_end_of` collects those that make a `kind`."""
    front_end = [
        (field.name, field.type, field.default, _FRONT_END_HELP[field.name] + _style_defaults(field.name))
        for field in dataclasses.fields(kind)
    ]

    def add_options(command: Callable[..., Any]) -> Callable[..., Any]:
        for name, type_, default, text in reversed(front_end + _OTHER_OPTIONS):
            command = click.option("--" + name.replace("_", "-"), type=type_, default=default, help=text)(
                command
            )
        return command

    return add_options


def front_end_of[Options: FrontEnd](kind: type[Options], values: Mapping[str, Any]) -> Options:
    return kind(**{name: value for name, value in values.items() if name in _FRONT_END_HELP})


def read_mfcc_config(path: str) -> MfccOptions:
    return read_config(MfccOptions, path)


def read_config[Options: FrontEnd](kind: type[Options], path: str) -> Options:
    """The front end of an `mfcc.conf` or `fbank.conf`, which may hold any option of its command.

    Raises `InputError` if the file asks for features that cannot be enhanced.
    """
    kinds: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(kind)}
    command = "compute-mfcc" if kind is MfccOptions else "compute-fbank"
    kinds |= {name: type_ for name, type_, _, _ in _OTHER_OPTIONS} | dict.fromkeys(_STANDARD_OPTIONS, str)
    values = {}
    for option, text in read_option_file(path):
        name = option.replace("-", "_")
        if name not in kinds:
            raise InputError(f"{path}: --{option} is not an option of {command}")
        try:
            values[name] = parse_bool(text) if kinds[name] is bool else kinds[name](text or "")
        except ValueError, click.BadParameter:
            raise InputError(f"{path}: {text or ''!r} is not a valid value for --{option}") from None
    with concerning(path):
        if values.get("subtract_mean"):
            raise InputError(
                "--subtract-mean=true hides the level of the noise; enhance first, then apply-cmn"
            )
        return front_end_of(kind, values)


def _style_defaults(name: str) -> str:
    if name not in STYLE_DEFAULTS["kaldi"]:
        return ""
    return f"  [default: {STYLE_DEFAULTS['kaldi'][name]}; for psf: {STYLE_DEFAULTS['psf'][name]}]"
