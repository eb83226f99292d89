"""Noise-robust features with their uncertainty, and denoised audio, for speech recognisers.

The names here do on arrays what the commands do on tables. `gsplit_enhance.gaussian` splits and merges
Gaussians, and `gsplit_enhance.acoustic` scores and trains GMMs under uncertainty.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Imported on first use: the commands must limit NumPy's threads before it loads, and start quickly.
_MODULES = {
    "AudioEnhancer": "spectral.enhancer",
    "AudioStream": "spectral.streams",
    "Enhancer": "enhance.enhancer",
    "Estimate": "estimate",
    "FbankOptions": "frontend.options",
    "FeatureStream": "spectral.streams",
    "InputError": "errors",
    "MfccOptions": "frontend.options",
    "Model": "enhance.model",
    "SpectralModel": "spectral.model",
    "Stream": "enhance.enhancer",
    "append_deltas": "frontend.deltas",
    "apply_cmn": "frontend.cmn",
    "compute_fbank": "frontend.features",
    "compute_mfcc": "frontend.features",
    "load_model": "api",
    "save_model": "api",
    "splice_transform": "frontend.transform",
    "train_model": "api",
}
__all__ = [
    "AudioEnhancer",
    "AudioStream",
    "Enhancer",
    "Estimate",
    "FbankOptions",
    "FeatureStream",
    "InputError",
    "MfccOptions",
    "Model",
    "SpectralModel",
    "Stream",
    "append_deltas",
    "apply_cmn",
    "compute_fbank",
    "compute_mfcc",
    "load_model",
    "save_model",
    "splice_transform",
    "train_model",
]

if TYPE_CHECKING:
    from gsplit_enhance.api import load_model, save_model, train_model
    from gsplit_enhance.enhance.enhancer import Enhancer, Stream
    from gsplit_enhance.enhance.model import Model
    from gsplit_enhance.errors import InputError
    from gsplit_enhance.estimate import Estimate
    from gsplit_enhance.frontend.cmn import apply_cmn
    from gsplit_enhance.frontend.deltas import append_deltas
    from gsplit_enhance.frontend.features import compute_fbank, compute_mfcc
    from gsplit_enhance.frontend.options import FbankOptions, MfccOptions
    from gsplit_enhance.frontend.transform import splice_transform
    from gsplit_enhance.spectral.enhancer import AudioEnhancer
    from gsplit_enhance.spectral.model import SpectralModel
    from gsplit_enhance.spectral.streams import AudioStream, FeatureStream
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
