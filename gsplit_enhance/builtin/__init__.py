"""The models that ship with the package, and their MFCC options. README.md here credits their data."""

from pathlib import Path

from gsplit_enhance.errors import InputError

PREFIX = "builtin:"
BAND_GRAPH = Path(__file__).with_name("bands.onnx")
_CONTENTS = {".mdl": "model", ".conf": "option file"}


def resolve(name: str, suffix: str) -> str:
    """`builtin:NAME` stands for the file NAME.mdl or NAME.conf in this folder. Other names pass through."""
    if not name.startswith(PREFIX):
        return name
    files = {PREFIX + path.stem: path for path in sorted(Path(__file__).parent.glob(f"*{suffix}"))}
    if name not in files:
        raise InputError(
            f"{name} does not exist as a built-in {_CONTENTS[suffix]}; there are {', '.join(files)}"
        )
    return str(files[name])
