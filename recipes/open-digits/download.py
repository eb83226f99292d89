"""Fetch the Free Spoken Digit Dataset and four noise recordings."""

import hashlib
import http.client
import io
import logging
import urllib.request
import zipfile
from pathlib import Path, PurePosixPath

import click
import soundfile

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.corpus.mixing import LARGEST_SAMPLE, to_16_bits
from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.output import open_output

logger = logging.getLogger("gsplit_enhance")

# Both addresses name a commit, so that the data cannot change.
SPEECH_URL = (
    "https://github.com/Jakobovski/free-spoken-digit-dataset"
    "/archive/26eb9aaf76e81b692f806f9140c2d2777410d7a1.zip"
)
NOISE_URL = (
    "https://raw.githubusercontent.com/rafaelmardojai/blanket"
    "/8b1c27aedde1d6ad8053ce5ad351a2924bcdb766/data/resources/sounds"
)
SPEECH_CHECKSUM = "0fbe6612aaa20a80ef4371894a46e060038337a518fe3d4728cb7eee7caa013c"
NOISE_CHECKSUM = "4251498db3e47a7a049d7e03a6c2bff8221106431146f51d0830b553500e1806"
NOISE_FILES = {"train": "train.ogg", "cafe": "coffee-shop.ogg", "street": "city.ogg", "rain": "rain.ogg"}
NOISE_SECONDS = 60
TIMEOUT_SECONDS = 60


@kaldi_command("download")
@click.option("--url", default="", help="A copy of the speech's zip file, or of the noises' folder.")
@click.argument("what", type=click.Choice(["speech", "noise"]))
@click.argument("folder", type=click.Path(path_type=Path))
def main(url: str, what: str, folder: Path) -> None:
    """Download into FOLDER, which appears only when it is complete."""
    if folder.exists():
        return
    files = speech_files(url or SPEECH_URL) if what == "speech" else noise_files(url or NOISE_URL)
    partial = folder.with_suffix(".partial")
    partial.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        with open_output(partial / name) as stream:
            stream.write(data)
    partial.rename(folder)


def speech_files(url: str) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(fetch(url))) as archive:
            paths = [
                path for path in map(PurePosixPath, archive.namelist()) if path.match("recordings/*.wav")
            ]
            files = {path.name: archive.read(str(path)) for path in paths}
    except zipfile.BadZipFile as error:
        raise InputError(f"{url}: {error}") from None
    if not files:
        raise InputError(f"{url} holds no recordings/*.wav")
    verify(url, files, SPEECH_CHECKSUM)
    return files


def noise_files(url: str) -> dict[str, bytes]:
    """The start of each Ogg file, as mono FLAC."""
    sources = {source: fetch(f"{url}/{source}") for source in NOISE_FILES.values()}
    verify(url, sources, NOISE_CHECKSUM)
    files = {}
    for name, source in NOISE_FILES.items():
        try:
            with soundfile.SoundFile(io.BytesIO(sources[source])) as sound:
                channels = sound.read(NOISE_SECONDS * sound.samplerate, always_2d=True)
        except soundfile.LibsndfileError as error:
            raise InputError(f"{url}/{source} is not audio: {error.error_string}") from None
        samples, _ = to_16_bits(LARGEST_SAMPLE * channels.mean(axis=1))
        soundfile.write(flac := io.BytesIO(), samples, sound.samplerate, format="FLAC")
        files[f"{name}.flac"] = flac.getvalue()
    return files


def verify(url: str, files: dict[str, bytes], expected: str) -> None:
    """The checksum covers the files themselves, since GitHub may compress the same zip file differently."""
    digests = (name.encode() + hashlib.sha256(files[name]).digest() for name in sorted(files))
    if (found := hashlib.sha256(b"".join(digests)).hexdigest()) != expected:
        fault = f"{url}: the recordings' checksum is {found}, not {expected}"
        if url in (SPEECH_URL, NOISE_URL):
            raise InputError(fault)
        logger.warning("%s, so the results will differ from the documented ones", fault)


def fetch(url: str) -> bytes:
    logger.info("Downloading %s", url)
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            return bytes(response.read())
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(
            f"cannot download {url}: {error}. Local copies can be given as --speech and --noise."
        ) from None


if __name__ == "__main__":
    main()
