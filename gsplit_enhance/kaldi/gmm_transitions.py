"""Read a Kaldi transition model for the one thing that we need of it: each transition-id's pdf."""

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.gmm_tokens import TokenReader, parse_integer

MAX_COUNT = 1 << 24
"""Limit on phones, HMM states, transition-ids and pdfs."""

# For each state of an HMM, which of its transitions are self-loops.
_Hmm = list[list[bool]]


def read_transition_pdfs(reader: TokenReader) -> np.ndarray:
    """Read from after `<TransitionModel>`. Entry 0 of the result is -1, since transition-ids start at 1."""
    reader.expect("<Topology>")
    hmms = _read_binary_topology(reader) if reader.binary else _read_text_topology(reader)
    section = reader.expect("<Triples>", "<Tuples>")
    states, num_ids = [], 0
    for _ in range(reader.integer("the number of transition states", 1, MAX_COUNT)):
        phone = reader.integer("a phone", 1, MAX_COUNT)
        if phone not in hmms:
            raise InputError(f"phone {phone} has no topology")
        self_loops = hmms[phone][reader.integer("an HMM state", 0, len(hmms[phone]) - 1)]
        forward_pdf = self_loop_pdf = reader.integer("a pdf-id", 0, MAX_COUNT)
        if section == "<Tuples>":
            self_loop_pdf = reader.integer("a pdf-id", 0, MAX_COUNT)
        states.append((self_loops, forward_pdf, self_loop_pdf))
        num_ids += len(self_loops)
    reader.expect("</" + section[1:])
    reader.expect("<LogProbs>")
    if len(reader.array("the transition probabilities", 1)) != num_ids + 1:
        raise InputError("the number of transition probabilities does not fit the topology")
    reader.expect("</LogProbs>")
    reader.expect("</TransitionModel>")
    return np.array([-1, *(own if loop else onward for loops, onward, own in states for loop in loops)])


def _read_transition(reader: TokenReader, state: int) -> bool:
    destination = reader.integer("a transition's destination", 0, MAX_COUNT)
    reader.skip_real()
    return destination == state


def _read_binary_topology(reader: TokenReader) -> dict[int, _Hmm]:
    reader.integers("phones", MAX_COUNT)
    entry_of_phone = reader.integers("phones", MAX_COUNT)
    num_entries, pdf_classes = reader.integer("the number of topologies", -1, MAX_COUNT), 1
    if num_entries == -1:  # marks states whose self-loop has a pdf class of its own
        num_entries, pdf_classes = reader.integer("the number of topologies", 0, MAX_COUNT), 2
    entries = []
    for _ in range(num_entries):
        hmm = []
        for state in range(reader.integer("the number of HMM states", 0, MAX_COUNT)):
            for _ in range(pdf_classes):
                reader.integer("a pdf class", -1, MAX_COUNT)
            num_transitions = reader.integer("the number of transitions", 0, MAX_COUNT)
            hmm.append([_read_transition(reader, state) for _ in range(num_transitions)])
        entries.append(hmm)
    reader.expect("</Topology>")
    return {phone: entries[index] for phone, index in enumerate(entry_of_phone) if 0 <= index < num_entries}


def _read_text_topology(reader: TokenReader) -> dict[int, _Hmm]:
    hmms: dict[int, _Hmm] = {}
    while reader.expect("<TopologyEntry>", "</Topology>") == "<TopologyEntry>":
        reader.expect("<ForPhones>")
        hmm: _Hmm = []
        hmms |= {parse_integer(phone, "a phone"): hmm for phone in iter(reader.token, "</ForPhones>")}
        while reader.expect("<State>", "</TopologyEntry>") == "<State>":
            hmm.append(_read_text_state(reader, reader.integer("an HMM state", len(hmm), len(hmm))))
    return hmms


def _read_text_state(reader: TokenReader, state: int) -> list[bool]:
    self_loops = []
    fields = "<PdfClass>", "<ForwardPdfClass>", "<SelfLoopPdfClass>", "<Transition>", "</State>"
    while (field := reader.expect(*fields)) != "</State>":
        if field == "<Transition>":
            self_loops.append(_read_transition(reader, state))
        else:
            reader.integer("a pdf class", -1, MAX_COUNT)
    return self_loops
