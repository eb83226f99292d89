"""The models that ship with the package, and their MFCC options. README.md here credits their data."""

from pathlib import Path

from gsplit_enhance.errors import InputError

_PREFIX = "builtin:"
_NAMES = {".mdl": ("general", "8k", "16k"), ".conf": ("8k", "16k")}


def resolve(name: str, suffix: str) -> str:
    """The model (".mdl") or option file (".conf") that `builtin:8k` stands for. Other names pass through."""
    if not name.startswith(_PREFIX):
        return name
    if (stem := name.removeprefix(_PREFIX)) not in _NAMES[suffix]:
        what, known = (
            "model" if suffix == ".mdl" else "option file",
            ", ".join(_PREFIX + n for n in _NAMES[suffix]),
        )
        raise InputError(f"{name} does not exist as a built-in {what}; there are {known}")
    return str(Path(__file__).parent / (stem + suffix))
