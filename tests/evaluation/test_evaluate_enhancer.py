import os
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
import recordings
import soundfile
from resources import ROOT, require

from gsplit_enhance.corpus.mixing import add_noise, resample
from gsplit_enhance.evaluation.by_word_errors import evaluate_word_errors
from gsplit_enhance.evaluation.word_errors import plain_words

HOSTILE = "<img/src=x/onerror=document.title=1>$(touch${IFS}made)'"
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
STATES = " ".join(
    f"<State> {i} <PdfClass> {i} <Transition> {i} 0.5 <Transition> {i + 1} 0.5 </State>" for i in range(8)
)
TRAIN = f"""set -e
echo '<Topology> <TopologyEntry> <ForPhones>' $(seq 10) '</ForPhones>
  {STATES} <State> 8 </State> </TopologyEntry> </Topology>' >topo
for word in $(seq 10); do echo 0 1 $word $word; done | cat - <(echo 1) | fstcompile >L.fst
compute-mfcc --config=builtin:8k scp:train.scp ark:- | apply-cmn ark:- ark:- | add-deltas ark:- ark:feats
gmm-init-mono --train-feats=ark:feats topo 39 mdl tree
compile-train-graphs tree mdl L.fst ark:train.int ark:graphs
align-equal-compiled ark:graphs ark:feats ark:ali
for pass in 1 2 3; do
  gmm-acc-stats-ali mdl ark:feats ark:ali acc && gmm-est mdl acc mdl
  gmm-align-compiled mdl ark:graphs ark:feats ark:ali
done
compile-graph tree mdl L.fst L.fst HCLG.fst
"""


def save(folder, name, tables, rate=16000):
    for number, samples in enumerate(tables.values()):
        soundfile.write(folder / f"{name}{number}.wav", samples / 32768, rate)
    (folder / f"{name}.scp").write_text("".join(f"{key} {name}{n}.wav\n" for n, key in enumerate(tables)))


def figures(output):
    """The first number in each column of each row."""
    rows = [re.split(r"  +", line.strip()) for line in output.split("\n\n")[1].splitlines()[1:]]
    return {name: [float(cell.split()[0]) for cell in cells] for name, *cells in rows}


@pytest.fixture
def folder(tmp_path):
    save(tmp_path, "wav", {"a": recordings.in_noise(0, 0), HOSTILE: recordings.in_noise(1, 15)})
    (tmp_path / "text").write_text(f"\ufeffa\tOne, two.\r\n\r\n{HOSTILE} <script>alert(1)</script> three\r\n")
    return tmp_path


def test_a_kaldi_recogniser_is_found_to_gain(sh, kaldi, tmp_path, shared_data):
    def takes(*numbers):
        paths = [path for take in numbers for path in sorted((shared_data / "fsdd").glob(f"*_{take}.flac"))]
        spoken = {path.stem: recordings.read(path) for path in paths}
        return {
            key: np.pad(x * 1000 / x.std(), 1600) + rng.normal(0, 6, len(x) + 3200)
            for key, x in spoken.items()
        }

    rng, noise = np.random.default_rng(0), resample(recordings.read("noise/waves.flac"), 16000, 8000)
    train, test = takes(*range(15, 20)), takes(10)
    save(tmp_path, "train", train, 8000)
    save(
        tmp_path, "wav", {key: add_noise(samples, noise, 3, 8000, rng) for key, samples in test.items()}, 8000
    )
    (tmp_path / "train.int").write_text("".join(f"{key} {int(key[0]) + 1}\n" for key in train))
    (tmp_path / "text").write_text("".join(f"{key} {DIGITS[int(key[0])]}\n" for key in test))
    (tmp_path / "words").write_text("".join(f"{word} {number}\n" for number, word in enumerate(DIGITS, 1)))
    sh(TRAIN, tmp_path)
    decode = f"'{ROOT}/recipes/examples/decode_with_kaldi.sh' mdl HCLG.fst words"
    command = f'evaluate-enhancer --text=text --recogniser="{decode}" --mfcc-config=builtin:8k'
    outputs = [
        sh(f"{command} {model} scp:wav.scp page.html", tmp_path).stdout
        for model in ("--strengths=0.3,1 builtin:general", "builtin:8k")
    ]
    heard = sh(f"compute-mfcc --config=builtin:8k scp:wav.scp ark:- | {decode}", tmp_path).stdout.splitlines()
    wrong = sum(line.split()[1:] != [DIGITS[int(line[0])]] for line in heard)
    for output in outputs:
        assert figures(output)["none"][0] == pytest.approx(100 * wrong / len(test), abs=0.01)
        assert "Enhancement helps. Use strength 1:" in output


@pytest.mark.parametrize(
    ("count", "fixed", "spoiled", "verdict"),
    [
        (60, 20, 2, "helps"),
        (60, 0, 0, "does not help"),
        (60, 2, 20, "does not help"),
        (60, 6, 5, "too few"),
        (5, 5, 0, "too few"),
    ],
)
def test_the_verdict_follows_the_evidence(count, fixed, spoiled, verdict):
    said = {f"speaker{number}-0": ["yes"] for number in range(count)}
    keys = list(said)
    heard = {
        0: said | dict.fromkeys(keys[:fixed], ()),
        1: said | dict.fromkeys(keys[fixed : fixed + spoiled], ()),
    }
    assert verdict in evaluate_word_errors(said, said, heard).verdict


def test_words_are_compared_plainly():
    assert plain_words("“Don’t,” he SAID [noise] <unk> 'twenty-one'.") == [
        "don't",
        "he",
        "said",
        "twenty",
        "one",
    ]


@pytest.mark.parametrize("model", ["builtin:general", "builtin:16k"])
def test_the_estimated_snr_is_near_the_true_one(sh, tmp_path, model):
    clean = recordings.speech(0)[0]
    noise = np.random.default_rng(0).normal(0, clean.std(), len(clean))
    save(tmp_path, "wav", {f"at{snr}": clean + noise / 10 ** (snr / 20) for snr in (0, 10)})
    found = figures(sh(f"evaluate-enhancer {model} scp:wav.scp page.html", tmp_path).stdout)
    assert [*found["at0"], *found["at10"]] == pytest.approx([0, 10], abs=3)


def test_distances_fall_with_the_snr_and_with_enhancement(sh, tmp_path):
    save(tmp_path, "wav", {"a": recordings.speech(0)[0]})
    save(tmp_path, "noise", {"water": recordings.noise(0)})
    rows = figures(
        sh("evaluate-enhancer --noise=scp:noise.scp builtin:general scp:wav.scp p.html", tmp_path).stdout
    )
    noisy, enhanced, _ = np.transpose(list(rows.values()))
    assert noisy[0] == 0
    assert (np.diff(noisy) > 0).all()
    assert (enhanced[1:] < 0.8 * noisy[1:]).all()


def test_the_page_stands_alone_in_a_browser_and_keeps_text_as_text(sh, folder):
    require(shutil.which("chromium"), "Chromium is not on PATH")
    options = '--text=text --recogniser=\'cut -d" " -f1 | sed "s/$/ <b>three/"\' --exact-words --strengths=1'
    sh(f"evaluate-enhancer {options} builtin:general scp:wav.scp page.html", folder)
    assert not (folder / "made").exists()
    probe = """<script>onload = async () => {
      const sounds = [...document.querySelectorAll('audio')];
      const loaded = s => s.readyState || new Promise(done => s.onloadedmetadata = s.onerror = done);
      await Promise.all(sounds.map(loaded));
      document.body.dataset.loaded = [...document.images].filter(i => i.naturalWidth).length + ','
        + sounds.filter(s => s.duration > 1).length }</script>"""
    (folder / "probed.html").write_text((folder / "page.html").read_text() + probe)
    flags = (
        "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update"
    )
    flags += " --disable-quic --disable-sync" + " --no-sandbox" * (os.geteuid() == 0)
    shown = sh(
        f"chromium {flags} --user-data-dir=profile --virtual-time-budget=9000 --dump-dom probed.html", folder
    )

    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed(shown.stdout)
    assert ("body", [("data-loaded", "3,4")]) in tags
    assert all(dict(pairs).get("src", "data:").startswith("data:") for _, pairs in tags)
    assert {HOSTILE, "<script>alert(1)</script> three", "<b>three", "One, two."} <= set(texts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--text=text", "go together"),
        ("--text=text --recogniser='exit 3'", "exited with status 3"),
        ("--text=text --recogniser='echo loading'", "'loading' is no key"),
        ("--text=text --recogniser=true", "printed nothing"),
        ("--text=/dev/null --recogniser=cat", "key a: /dev/null has no transcript"),
        ("--text=text --recogniser=cat --strengths=2", "up to 1"),
        ("--noise=scp:absent", "absent"),
    ],
)
def test_a_mistake_is_explained_and_writes_no_page(sh, folder, options, message):
    done = sh(f"evaluate-enhancer {options} builtin:general scp:wav.scp page.html", folder, check=False)
    assert done.returncode
    assert message in done.stderr
    assert not (folder / "page.html").exists()
