"""The enhancer's settings. A model file records them, and options override them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gsplit_enhance.errors import InputError

_RANGES = {
    "num_splits": (0, 16),
    "num_directions": (1, 16),
    "eta_ratio": (0.0, 1.0),
    "gamma": (0.0, 1e6),
    "num_iters": (1, 100),
    "observation_floor": (1e-4, 100.0),
    "likelihood_scale": (1e-3, 10.0),
    "span": (1, 32),
    "filter_weight": (0.0, 1.0),
    "contrast": (0.0, 4.0),
    "general_weight": (0.0, 1.0),
}


@dataclass(frozen=True)
class Settings:
    """Invalid values raise `InputError`.

    Attributes:
        num_splits: K, the components on each side of a split Gaussian's centre; 0 turns splitting off.
        num_directions: L, the dominant eigenvectors along which it is split.
        eta_ratio: η / η_max, the spacing of the components.
        gamma: γ, the centre's weight; None for γ_opt.
        num_iters: linearisations in each measurement update.
        observation_floor: variance added to each cepstrum, for what the observation model leaves out.
        likelihood_scale: tempers the log-likelihoods, since neighbouring frames are not independent.
        span: frames that share one noise estimate and linearisation, under static regimes.
        filter_weight: the filter's share when its estimate merges with the tracker's first guess. At 0
            the filter does not run.
        contrast: how much of the spread that averaging takes from uncertain frames is given back.
        general_weight: the built-in band network's share beside the model's own estimate of a whole
            utterance. At 0 that network does not run, and at 1 nothing else does.
    """

    num_splits: int
    num_iters: int
    observation_floor: float
    likelihood_scale: float
    span: int = 1
    filter_weight: float = 1.0
    contrast: float = 0.0
    num_directions: int = 1
    eta_ratio: float = 0.8
    gamma: float | None = None
    general_weight: float = 0.0

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if name == "gamma" and value is None:
                continue
            kind = "a whole number" if isinstance(low, int) else "a number"
            if not isinstance(value, type(low) | int) or not low <= value <= high:
                raise InputError(
                    f"--{name.replace('_', '-')}={value} must be {kind} from {low:g} to {high:g}"
                )


def idle_settings(settings: Settings, given: Iterable[str], has_tracker: bool) -> Iterator[str]:
    """A message for each of the `given` settings that changes nothing, with what would make it count."""
    reasons: dict[str, str] = {}
    if not settings.num_splits:
        reasons |= dict.fromkeys(
            ["num_directions", "eta_ratio", "gamma"], "without a split; give --num-splits=1"
        )
    elif not settings.eta_ratio:
        reasons |= dict.fromkeys(["num_splits", "num_directions", "gamma"], "at --eta-ratio=0; raise that")
    if not has_tracker:
        reasons |= dict.fromkeys(
            ["span", "filter_weight", "general_weight"], "without a tracker; train with --preset=accurate"
        )
    elif not settings.filter_weight:
        of_filter = _RANGES.keys() - {"filter_weight", "contrast", "general_weight"}
        reasons = dict.fromkeys(of_filter, "while the filter has no share; give --filter-weight=0.3")
    elif settings.num_iters > 1:
        reasons["span"] = "with several iterations; give --num-iters=1"
    for name in given:
        if name in reasons:
            yield f"--{name.replace('_', '-')} has no effect {reasons[name]}, or leave it out"
