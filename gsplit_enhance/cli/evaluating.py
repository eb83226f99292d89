"""The work of evaluate-enhancer: from its options to one of the three evaluations."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from gsplit_enhance.cli.feature_options import read_config
from gsplit_enhance.cli.model_files import read_model
from gsplit_enhance.cli.scratch_corpus import ScratchCorpus
from gsplit_enhance.enhance.wrong_front_end import check_same_front_end
from gsplit_enhance.errors import InputError
from gsplit_enhance.evaluation.by_distance import DistanceEvaluation
from gsplit_enhance.evaluation.by_snr import snr_findings
from gsplit_enhance.evaluation.by_word_errors import evaluate_word_errors
from gsplit_enhance.evaluation.findings import Findings
from gsplit_enhance.evaluation.page import render_page
from gsplit_enhance.evaluation.subjects import (
    CepstralSubject,
    SpectralSubject,
    Subject,
    Utterance,
    plain_features,
)
from gsplit_enhance.evaluation.tables import align
from gsplit_enhance.evaluation.word_errors import plain_words
from gsplit_enhance.frontend.options import FbankOptions, FrontEnd, MfccOptions
from gsplit_enhance.kaldi.audio_table import AudioReader
from gsplit_enhance.kaldi.output import open_output
from gsplit_enhance.kaldi.streams import refusing_to_read
from gsplit_enhance.kaldi.text import read_text_table, to_bytes
from gsplit_enhance.spectral.model import SpectralModel
from gsplit_enhance.spectral.stft import hop_at

logger = logging.getLogger(__name__)

_STRENGTHS = "0.4,0.7,0.85,1"
_DEFAULT_FRONT_END = FbankOptions(num_mel_bins=40)


@dataclass(frozen=True)
class Request:
    text: str | None
    recogniser: str | None
    strengths: str | None
    exact_words: bool
    noise: str | None
    mfcc_config: str | None
    fbank_config: str | None
    segments: str | None
    model_in: str
    wav_rspecifier: str
    html_out: str | None

    def __post_init__(self) -> None:
        if bool(self.text) != bool(self.recogniser):
            raise InputError("--text and --recogniser go together")
        if self.noise and self.text:
            raise InputError("give --noise or --recogniser; to recognise mixtures, make them with add-noise")
        if self.mfcc_config and self.fbank_config:
            raise InputError("give --mfcc-config or --fbank-config, not both")
        if (self.strengths or self.exact_words) and not self.recogniser:
            raise InputError("--strengths and --exact-words need --recogniser")
        if self.html_out and not self.html_out.lower().endswith((".html", ".htm")):
            raise InputError(
                f"the last argument is the page to write, and must end in .html: {self.html_out}"
            )


def evaluate(request: Request) -> None:
    with ExitStack() as cleanup:
        page = cleanup.enter_context(open_output(request.html_out)) if request.html_out else None
        cleanup.enter_context(refusing_to_read([request.html_out] if request.html_out else []))
        subject, folder = _subject(request), Path(cleanup.enter_context(TemporaryDirectory()))
        audio = AudioReader(request.wav_rspecifier, request.segments)
        if request.recogniser:
            findings = _by_word_errors(request, subject, audio, folder)
        elif request.noise:
            noises = ScratchCorpus(AudioReader(request.noise), folder / "noise", _check_noise)
            distances = DistanceEvaluation(subject, noises)
            findings = distances.findings(ScratchCorpus(audio, folder, distances.add).__getitem__)
        else:
            snrs: dict[str, float] = {}

            def estimate(utterance: Utterance) -> None:
                plain_features(utterance, subject.front_end)  # refuses what the page could not draw
                snrs[utterance.key] = subject.snr(utterance)

            findings = snr_findings(snrs, ScratchCorpus(audio, folder, estimate).__getitem__)
        click.echo(to_bytes("\n".join([findings.title, "", *align(findings.table), "", findings.verdict])))
        if page:
            page.write(render_page(findings, subject, request.model_in).encode(errors="replace"))


def _subject(request: Request) -> Subject:
    model, front_end = read_model(request.model_in), _front_end(request)
    if isinstance(model, SpectralModel):
        return SpectralSubject(model, front_end or _DEFAULT_FRONT_END)
    if isinstance(front_end, FbankOptions) or request.strengths:
        raise InputError(
            f"{request.model_in} enhances MFCCs, at one strength; leave out --fbank-config and --strengths"
        )
    if isinstance(front_end, MfccOptions):
        check_same_front_end(front_end, model.front_end)
        model = replace(model, front_end=front_end)
    return CepstralSubject(model)


def _front_end(request: Request) -> FrontEnd | None:
    if request.mfcc_config:
        return read_config(MfccOptions, request.mfcc_config)
    return read_config(FbankOptions, request.fbank_config) if request.fbank_config else None


def _check_noise(noise: Utterance) -> None:
    if not noise.samples.any():
        raise InputError("the noise is silent")


def _strengths(text: str) -> list[float]:
    try:
        strengths = sorted({float(word) for word in text.split(",")} - {0})
        if strengths and all(0 < strength <= 1 for strength in strengths):
            return strengths
    except ValueError:
        pass
    raise InputError(f"--strengths takes numbers above 0 and up to 1, as in {_STRENGTHS}, not {text!r}")


def _by_word_errors(request: Request, subject: Subject, audio: AudioReader, folder: Path) -> Findings:
    is_spectral, command = isinstance(subject, SpectralSubject), str(request.recogniser)
    strengths = _strengths(request.strengths or _STRENGTHS) if is_spectral else [1.0]
    said, words_of = read_text_table(str(request.text)), str.split if request.exact_words else plain_words

    def accept(utterance: Utterance) -> None:
        if utterance.key not in said:
            raise InputError(f"{request.text} has no transcript for it")
        hop_at(utterance.rate)
        plain_features(utterance, subject.front_end)

    def recognise(strength: float) -> dict[str, list[str]]:
        logger.info("Recognising at strength %g", strength)
        if isinstance(subject, SpectralSubject) and not (request.mfcc_config or request.fbank_config):
            heard = corpus.recognise_audio(command, lambda noisy: subject.audio(noisy, strength))
        elif strength:
            heard = corpus.recognise_features(command, lambda noisy: subject.features(noisy, strength).means)
        else:
            heard = corpus.recognise_features(command, lambda noisy: plain_features(noisy, subject.front_end))
        if missing := [key for key in corpus if key not in heard]:
            logger.warning(
                "The recogniser left out %d utterances, such as %s; they count as deleted",
                len(missing),
                missing[0],
            )
        return {key: words_of(transcript) for key, transcript in heard.items()}

    corpus = ScratchCorpus(audio, folder, accept)
    references = {key: words_of(said[key]) for key in corpus}
    return evaluate_word_errors(
        corpus, references, {strength: recognise(strength) for strength in (0, *strengths)}
    )
