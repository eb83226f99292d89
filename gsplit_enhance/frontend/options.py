"""The description of a front end: everything that decides what its features mean."""

import dataclasses
import math
import numbers
import struct
from collections.abc import Mapping
from typing import Any, Self

from gsplit_enhance.errors import InputError

WINDOW_TYPES = ("hamming", "hanning", "povey", "rectangular", "sine", "blackman")
MAX_FRAME_SAMPLES = 1 << 16
MAX_MEL_BINS = 512
MAX_SAMPLE_FREQUENCY = 1_000_000
MAX_DITHER = 1 << 16
PSF_FFT_SIZE = 512

# Where the two styles' defaults differ. Each follows its original.
STYLE_DEFAULTS: dict[str, dict[str, Any]] = {
    "kaldi": {
        "dither": 1.0,
        "remove_dc_offset": True,
        "window_type": "povey",
        "num_mel_bins": 23,
        "low_freq": 20.0,
        "raw_energy": True,
    },
    "psf": {
        "dither": 0.0,
        "remove_dc_offset": False,
        "window_type": "rectangular",
        "num_mel_bins": 26,
        "low_freq": 0.0,
        "raw_energy": False,
    },
}
_BY_STYLE: Any = None


@dataclasses.dataclass(frozen=True)
class FrontEnd:
    """The options that MFCCs and filter banks share, under Kaldi's names, plus `style`.

    Frequencies are in Hz, `frame_length` and `frame_shift` in milliseconds. ``style="psf"`` selects
    python_speech_features' algorithm and its defaults. Invalid values raise `InputError`.
    """

    style: str = "kaldi"
    sample_frequency: float = 16000.0
    frame_length: float = 25.0
    frame_shift: float = 10.0
    snip_edges: bool = True
    dither: float = _BY_STYLE
    remove_dc_offset: bool = _BY_STYLE
    preemphasis_coefficient: float = 0.97
    window_type: str = _BY_STYLE
    blackman_coeff: float = 0.42
    round_to_power_of_two: bool = True
    num_mel_bins: int = _BY_STYLE
    low_freq: float = _BY_STYLE
    high_freq: float = 0.0
    vtln_low: float = 100.0
    vtln_high: float = -500.0
    use_energy: bool = True
    raw_energy: bool = _BY_STYLE
    energy_floor: float = 0.0
    htk_compat: bool = False

    def __post_init__(self) -> None:
        _require(self.style in ("kaldi", "psf"), f"--style must be kaldi or psf, not {self.style!r}")
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is _BY_STYLE:
                value = STYLE_DEFAULTS[self.style].get(field.name)
            object.__setattr__(self, field.name, _checked(field, value))
        self._check_framing()
        self._check_filters()

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        unknown = sorted(set(values) - {field.name for field in dataclasses.fields(cls)})
        _require(not unknown, f"unknown front-end options: {', '.join(unknown)}")
        return cls(**values)

    @property
    def frame_samples(self) -> int:
        return self._samples(self.frame_length)

    @property
    def shift_samples(self) -> int:
        return self._samples(self.frame_shift)

    @property
    def fft_size(self) -> int:
        if not self.round_to_power_of_two:
            return self.frame_samples
        size = 1 << (self.frame_samples - 1).bit_length()
        return max(size, PSF_FFT_SIZE) if self.style == "psf" else size

    @property
    def top_freq(self) -> float:
        """Upper edge of the filter bank: a `high_freq` of zero or less counts from the Nyquist frequency."""
        return self.high_freq if self.high_freq > 0 else self.sample_frequency / 2 + self.high_freq

    def _samples(self, milliseconds: float) -> int:
        if self.style == "psf":
            return math.floor(milliseconds / 1000 * self.sample_frequency + 0.5)
        # Kaldi keeps its options in single precision and truncates, which can cost a sample.
        rate, milliseconds = struct.unpack("2f", struct.pack("2f", self.sample_frequency, milliseconds))
        return int(rate * 0.001 * milliseconds)

    def _check_framing(self) -> None:
        _require(
            0 < self.sample_frequency <= MAX_SAMPLE_FREQUENCY,
            f"--sample-frequency={self.sample_frequency:g} must be above 0 and at most "
            f"{MAX_SAMPLE_FREQUENCY} Hz",
        )
        for name, samples, least in (("length", self.frame_samples, 2), ("shift", self.shift_samples, 1)):
            _require(
                least <= samples <= MAX_FRAME_SAMPLES,
                f"--frame-{name}, in milliseconds, comes to {samples} samples; "
                f"it must come to between {least} and {MAX_FRAME_SAMPLES}",
            )
        _require(
            self.window_type in WINDOW_TYPES,
            f"--window-type must be one of {', '.join(WINDOW_TYPES)}, not {self.window_type!r}",
        )
        _require(0 <= self.preemphasis_coefficient <= 1, "--preemphasis-coefficient must be between 0 and 1")
        _require(abs(self.dither) <= MAX_DITHER, f"--dither must be at most {MAX_DITHER}, the 16-bit range")
        if self.style == "psf":
            _require(
                self.snip_edges and not self.remove_dc_offset and not self.raw_energy,
                "--style=psf has no --snip-edges=false, --remove-dc-offset=true or --raw-energy=true",
            )

    def _check_filters(self) -> None:
        _require(
            3 <= self.num_mel_bins <= MAX_MEL_BINS,
            f"--num-mel-bins={self.num_mel_bins} must be between 3 and {MAX_MEL_BINS}",
        )
        _require(
            0 <= self.low_freq < self.top_freq <= self.sample_frequency / 2,
            f"--low-freq={self.low_freq:g} and --high-freq={self.high_freq:g} must give a band between 0 and "
            f"{self.sample_frequency / 2:g} Hz, half of --sample-frequency",
        )


@dataclasses.dataclass(frozen=True)
class MfccOptions(FrontEnd):
    """The options of Kaldi's ``compute-mfcc-feats``."""

    num_ceps: int = 13
    cepstral_lifter: float = 22.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(
            1 <= self.num_ceps <= self.num_mel_bins,
            f"--num-ceps={self.num_ceps} must be between 1 and --num-mel-bins={self.num_mel_bins}",
        )


@dataclasses.dataclass(frozen=True)
class FbankOptions(FrontEnd):
    """The options of Kaldi's ``compute-fbank-feats``."""

    use_energy: bool = False
    use_log_fbank: bool = True
    use_power: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.use_power or self.style == "kaldi", "--style=psf has no --use-power=false")


def _checked(field: dataclasses.Field, value: Any) -> Any:
    """`value` as the field's type; it may have come from a model file or a caller."""
    kind: Any = field.type
    name = "--" + field.name.replace("_", "-")
    if kind in (bool, str):
        _require(isinstance(value, kind), f"{name} must be a {kind.__name__}, not {value!r}")
        return value
    is_number = isinstance(value, numbers.Integral if kind is int else numbers.Real)
    _require(is_number and abs(value) < 1e30, f"{name} must be a finite {kind.__name__}, not {value!r}")
    return kind(value)


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)
