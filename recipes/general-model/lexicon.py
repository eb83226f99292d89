"""Usage: lexicon.py CMUDICT TEXT OUT

Write what Kaldi needs to align TEXT: a lexicon transducer with optional silence, numbered transcripts, and a
three-state topology. Stress marks are dropped, and a word that the dictionary lacks gets one garbage phone.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

SILENCE, GARBAGE = 1, 2
HALF = 0.693  # −log ½


def main(cmudict: Path, text: Path, out: Path) -> None:
    spoken = defaultdict(set)
    for line in cmudict.read_text().upper().splitlines():
        word, *sounds = re.sub(r"\(\d\)|(?<=[A-Z])\d|#.*", "", line).split()
        spoken[word].add(tuple(sounds))
    names = sorted({sound for ways in spoken.values() for way in ways for sound in way})
    phones = {name: number for number, name in enumerate(names, GARBAGE + 1)}
    rows = [line.split() for line in text.read_text().splitlines()]
    words = {word: number for number, word in enumerate(sorted({w for row in rows for w in row[1:]}), 1)}

    # State 0 follows a word, and state 1 follows the choice of a silence or none.
    arcs, fresh = [f"0 1 0 0 {HALF}", f"0 1 {SILENCE} 0 {HALF}"], 2
    for word, label in words.items():
        for way in [[phones[sound] for sound in way] for way in sorted(spoken[word])] or [[GARBAGE]]:
            states = [1, *range(fresh, fresh + len(way) - 1), 0]
            arcs += [f"{states[i]} {states[i + 1]} {p} {0 if i else label}" for i, p in enumerate(way)]
            fresh += len(way) - 1

    numbers = [str(phone) for phone in (SILENCE, GARBAGE, *phones.values())]
    states = [
        f"<State> {i} <PdfClass> {i} <Transition> {i} 0.75 <Transition> {i + 1} 0.25 </State>"
        for i in range(3)
    ]
    files = {
        "L.txt": [*arcs, "1"],
        "text.int": [" ".join([key, *(str(words[word]) for word in said)]) for key, *said in rows],
        "sets.int": numbers,
        "roots.int": [f"shared split {phone}" for phone in numbers],
        "topo": [
            f"<Topology> <TopologyEntry> <ForPhones> {' '.join(numbers)} </ForPhones>",
            *states,
            "<State> 3 </State> </TopologyEntry> </Topology>",
        ],
    }
    for name, lines in files.items():
        (out / name).write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
