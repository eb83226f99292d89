"""The recognisers. Each turns a front end's output into a folder with a `text` of what it heard."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import soundfile

from benchmarks.accuracy.corpus import Corpus, read_transcripts
from benchmarks.accuracy.front_ends import Output, mfcc
from benchmarks.accuracy.gmm_training import NORMALISE, train_monophones, train_triphones
from benchmarks.accuracy.language_model import write_bigram, write_lexicon
from benchmarks.accuracy.tdnn_training import train_tdnn
from benchmarks.accuracy.work import cached, product_code, run, write_lines
from gsplit_enhance.kaldi.text import read_text_table
from gsplit_enhance.steps.fingerprint import fingerprint

Transcripts = dict[str, list[str]]

WHISPER = "openai/whisper-tiny.en"
WHISPER_REVISION = "87c7102498dcde7456f24cfd30239ca606ed9063"
_READ_MFCC_OPTIONS = {
    "gmm": "--use-energy=false",
    "tdnn": "--use-energy=false --num-mel-bins=40 --num-ceps=40 --low-freq=20 --high-freq=-400",
}
_READ_ACOUSTIC_SCALES = {"gmm": 0.07, "tdnn": 0.11}


def mfcc_config(corpus: Corpus, judge: str, more: Sequence[str] = ()) -> Path:
    own = (
        (corpus.folder / "mfcc.conf").read_text()
        if corpus.has_small_vocabulary
        else _READ_MFCC_OPTIONS[judge]
    )
    options = [*own.split(), *more]
    return (
        cached(corpus.work, "config", lambda out: write_lines(out / "mfcc.conf", options), options)
        / "mfcc.conf"
    )


@dataclass(frozen=True)
class KaldiJudge:
    """`folder` holds gmm.mdl, HCLG.fst.xz and words.txt. A `network` scores in place of the Gaussians."""

    work: Path
    folder: Path
    search: str
    network: Path | None = None

    def hear(self, features: Output, rule: str | None = None) -> Transcripts:
        """With a rule, it decodes with the variances."""
        model, graph, words = (self.folder / name for name in ("gmm.mdl", "HCLG.fst.xz", "words.txt"))
        if rule:
            inputs = features.table, features.variances, model, rule, product_code()
            decode = (
                "apply-cmn --variances=ark:{1} --write-variances=ark:v1.ark ark:{0} ark:f1.ark\n"
                "append-deltas --variances=ark:v1.ark --write-variances=ark:v2.ark ark:f1.ark ark:f2.ark\n"
                "gmm-compute-likes-uncertain --rule={3} {2} ark:f2.ark ark:v2.ark ark:- | "
                "decode-faster-mapped"
            )
        elif self.network:
            inputs = features.table, self.network
            decode = (
                f"{NORMALISE} | nnet3-compute --use-gpu=no --use-priors=true --frames-per-chunk=200 "
                "{1} ark:- ark:- | decode-faster-mapped"
            )
        else:
            inputs = (features.table,)
            decode = f"{NORMALISE} | add-deltas ark:- ark:- | gmm-decode-faster"

        def make(out: Path) -> None:
            run(out, "ln -s {} gmm.mdl; xz -dc {} >HCLG.fst", model, graph)
            found = run(
                out, f"{decode} {self.search} gmm.mdl HCLG.fst ark:- ark,t:-; rm *.ark HCLG.fst", *inputs
            )
            names = {number: word for word, number in read_text_table(str(words)).items()}
            rows = map(str.split, found.splitlines())
            write_lines(out / "text", (" ".join([key, *map(names.get, numbers)]) for key, *numbers in rows))

        return read_transcripts(cached(self.work, "heard", make, *inputs, model, graph, words, self.search))


def small_judge(corpus: Corpus, features: Path) -> KaldiJudge:
    """Monophones or whole words, trained on these features of the corpus's `train`."""
    inputs = features, corpus.train / "text", corpus.folder / "lexicon.txt"
    folder = cached(corpus.work, "judge", partial(train_monophones, *inputs), *inputs)
    return KaldiJudge(corpus.work, folder, "--acoustic-scale=0.1 --beam=20")


def read_judge(corpus: Corpus, name: str, folder: Path | None, epochs: float) -> KaldiJudge:
    """`gmm` or `tdnn` from a folder of trained judges, or else trained on the corpus's `train`."""

    def features(judge: str) -> Path:
        return mfcc(corpus.work, corpus.train / "wav.scp", mfcc_config(corpus, judge)).table

    def write_language(out: Path) -> None:
        write_bigram(texts[1:], out / "bigram.arpa")
        write_lexicon([texts[0], out / "bigram.arpa"], out / "lexicon.txt")

    work, network = corpus.work, folder and folder / "tdnn.mdl"
    if not folder:
        texts = corpus.train / "text", corpus.folder / "dev/text", corpus.folder / "test/text"
        language = cached(work, "language", write_language, *texts)
        inputs = features("gmm"), texts[0], language / "lexicon.txt", language / "bigram.arpa"
        folder = cached(work, "gmm", partial(train_triphones, *inputs), *inputs)
        if name == "tdnn":
            inputs = features("tdnn"), folder / "gmm.mdl", folder / "ali", epochs
            network = cached(work, "tdnn", partial(train_tdnn, *inputs), *inputs) / "tdnn.mdl"
    search = f"--beam=11 --max-active=700 --acoustic-scale={_READ_ACOUSTIC_SCALES[name]}"
    return KaldiJudge(work, folder, search, network if name == "tdnn" else None)


class WhisperJudge:
    """In 8-bit integers, and greedy."""

    def __init__(self, work: Path) -> None:
        from transformers import WhisperProcessor

        self._work = work
        self._processor = WhisperProcessor.from_pretrained(WHISPER, revision=WHISPER_REVISION)

    def normalised(self, transcripts: Transcripts) -> Transcripts:
        """By Whisper's own rules for spelling, numbers and punctuation."""
        normalise = self._processor.tokenizer.normalize
        return {key: normalise(" ".join(words)).split() for key, words in transcripts.items()}

    def hear(self, audio: Output) -> Transcripts:
        inputs = fingerprint(audio.table, []), WHISPER_REVISION
        folder = cached(self._work, "heard", partial(self._transcribe, audio.table), *inputs)
        return self.normalised(read_transcripts(folder))

    def _transcribe(self, wav_scp: Path, out: Path) -> None:
        import ctranslate2

        def convert(folder: Path) -> None:
            converter = ctranslate2.converters.TransformersConverter(WHISPER, revision=WHISPER_REVISION)
            converter.convert(str(folder), quantization="int8", force=True)

        folder, processor = cached(self._work, "whisper", convert, WHISPER_REVISION), self._processor
        model, lines = ctranslate2.models.Whisper(str(folder), compute_type="int8", intra_threads=1), []
        prompt = processor.tokenizer.convert_tokens_to_ids(["<|startoftranscript|>", "<|notimestamps|>"])
        for key, path in read_text_table(str(wav_scp)).items():
            samples, rate = soundfile.read(path)
            mel = processor(samples, sampling_rate=rate, return_tensors="np").input_features.copy()
            (found,) = model.generate(
                ctranslate2.StorageView.from_array(mel), [prompt], beam_size=1, max_length=160
            )
            lines.append(
                " ".join([key, *processor.decode(found.sequences_ids[0], skip_special_tokens=True).split()])
            )
        write_lines(out / "text", lines)
