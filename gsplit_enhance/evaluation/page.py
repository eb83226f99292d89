"""Findings as one HTML page that needs no other file and runs no script."""

import base64
import difflib
import io
from collections.abc import Sequence
from html import escape

import numpy as np
import soundfile
from matplotlib.figure import Figure

from gsplit_enhance.evaluation.findings import Example, Findings
from gsplit_enhance.evaluation.spectrograms import draw_spectrograms
from gsplit_enhance.evaluation.subjects import Subject, plain_features

_EXAMPLE_SECONDS = 20
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; color: #222
} img { max-width: 100% } h2 { margin-top: 2.5rem; overflow-wrap: anywhere } code { font-weight: normal }
.verdict { font-size: 1.2rem; border-left: 4px solid #1f77b4; padding: .4rem 1rem; background: #eef5fb }
.figures { max-height: 24rem; overflow: auto } .figures td, .figures th { text-align: right } table {
border-collapse: collapse } td, th { padding: .25rem .8rem; border-bottom: 1px solid #ddd; text-align: left }
del { color: #777 } mark { background: #fdd } audio { vertical-align: middle; margin: 0 1.5rem 0 .5rem }
"""


def render_page(findings: Findings, subject: Subject, model_name: str) -> str:
    heading, *rows = findings.table
    table = _row("th", heading) + "".join(_row("td", row) for row in rows)
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{escape(findings.title)}</title><style>{_STYLE}</style>
<h1>{escape(findings.title)}</h1>
<p>Model: <code>{escape(model_name)}</code></p>
<p class="verdict">{escape(findings.verdict)}</p>
<div class="figures"><table>{table}</table></div>
<p>{_picture(findings.chart, "The table as a chart")}</p>
{"".join(_example(example, subject, findings.strength) for example in findings.examples)}
</html>
"""


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(text)}</{tag}>' for text in cells)}</tr>"


def _example(example: Example, subject: Subject, strength: float) -> str:
    noisy, front_end = example.noisy, subject.front_end
    frames, samples = int(1000 * _EXAMPLE_SECONDS / front_end.frame_shift), _EXAMPLE_SECONDS * noisy.rate
    means, variances = subject.features(noisy, strength)
    features = {"before": plain_features(noisy, front_end)[:frames], "after": means[:frames]}
    sounds = {"Before": noisy.samples, "After": subject.audio(noisy, strength)}
    players = [
        name + _player(sound[:samples], noisy.rate) for name, sound in sounds.items() if sound is not None
    ]
    cut = f"; the first {_EXAMPLE_SECONDS} seconds are shown" if len(noisy.samples) > samples else ""
    return f"""<h2>{example.label}: <code>{escape(noisy.key)}</code></h2>
<p>{escape(example.note)}{cut}</p>
{_picture(draw_spectrograms(front_end, features, variances[:frames], ""), "Spectrograms before and after")}
<p>{"".join(players)}</p>
{_transcripts(*example.transcripts) if example.transcripts else ""}
"""


def _transcripts(said: Sequence[str], before: Sequence[str], after: Sequence[str]) -> str:
    rows = {"Said": escape(" ".join(said)), "Before": _marked(said, before), "After": _marked(said, after)}
    return (
        f"<table>{''.join(f'<tr><th>{name}</th><td>{text}</td></tr>' for name, text in rows.items())}</table>"
    )


def _marked(said: Sequence[str], heard: Sequence[str]) -> str:
    """Wrong words highlighted, and missed ones struck out."""
    parts = []
    for change, first, last, start, stop in difflib.SequenceMatcher(
        None, said, heard, autojunk=False
    ).get_opcodes():
        tag = {"equal": "span", "delete": "del"}.get(change, "mark")
        parts.append(f"<{tag}>{escape(' '.join(heard[start:stop] or said[first:last]))}</{tag}>")
    return " ".join(parts)


def _picture(figure: Figure, description: str) -> str:
    figure.savefig(png := io.BytesIO(), format="png")
    return (
        f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
    )


def _player(samples: np.ndarray, rate: int) -> str:
    soundfile.write(wav := io.BytesIO(), samples, rate, format="WAV")
    return f'<audio controls src="data:audio/wav;base64,{base64.b64encode(wav.getvalue()).decode()}"></audio>'
