"""The presets: two sizes of the tracker-guided method, and the published system."""

from dataclasses import dataclass, replace

from gsplit_enhance.enhance.settings import Settings


@dataclass(frozen=True)
class Preset:
    """How a model is trained, and the settings that it records."""

    num_regimes: int
    num_passes: int
    settings: Settings
    tracker_width: int = 0
    tracker_dilations: tuple[int, ...] = ()
    tracker_steps: int = 0

    @property
    def has_tracker(self) -> bool:
        return self.tracker_width > 0


_WITH_TRACKER = Settings(
    num_splits=0,
    num_iters=1,
    observation_floor=0.03,
    likelihood_scale=0.4,
    span=8,
    filter_weight=0.4,
    contrast=0.8,
)

DEFAULT_PRESET = "accurate"
PRESETS = {
    "accurate": Preset(
        num_regimes=1024,
        num_passes=10,
        settings=_WITH_TRACKER,
        tracker_width=80,
        tracker_dilations=(1, 2, 4, 8, 16, 1, 2, 4, 1),
        tracker_steps=14000,
    ),
    "fast": Preset(
        num_regimes=32,
        num_passes=10,
        settings=replace(_WITH_TRACKER, span=16, filter_weight=0.25),
        tracker_width=32,
        tracker_dilations=(1, 2, 4, 8, 16, 1, 2),
        tracker_steps=8000,
    ),
    "paper": Preset(
        num_regimes=16,
        num_passes=8,
        settings=Settings(num_splits=1, num_iters=2, observation_floor=1e-3, likelihood_scale=1.0),
    ),
}
