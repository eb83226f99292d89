"""Training the GMM judges with Kaldi's programs. Each writes gmm.mdl, HCLG.fst.xz and words.txt."""

from collections import Counter
from pathlib import Path

from benchmarks.accuracy.work import run, write_lines
from gsplit_enhance.kaldi.text import read_text_table

NORMALISE = "compute-cmvn-stats ark:{0} ark:cmvn.ark; apply-cmvn ark:cmvn.ark ark:{0} ark:-"
"""Writes the archive {0} less each utterance's mean."""
UNKNOWN = "<UNK>"

_SILENCE = 1
_WORD_COST = 4.0
_MONOPHONE_PASSES = 30
_LEAVES, _GAUSSIANS, _TRIPHONE_PASSES = 1200, 8000, 16
_OPENING_UTTERANCES = 250
_ADD_SELF_LOOPS = "add-self-loops --self-loop-scale=0.1 --reorder=true gmm.mdl"


class _Training:
    """Its steps work on `part`, an scp of the features in use."""

    def __init__(self, features: Path, text: Path, lexicon: Path, out: Path) -> None:
        self.out, self.lexicon = out, [line.split() for line in lexicon.read_text().splitlines()]
        self.words = {word: number for number, word in enumerate(sorted({row[0] for row in self.lexicon}), 1)}
        units = sorted({unit for row in self.lexicon for unit in row[1:]})
        self.units = {unit: number for number, unit in enumerate(units, _SILENCE + 1)}
        self.said = {
            key: [self.words.get(word) or self.words[UNKNOWN] for word in line.split()]
            for key, line in read_text_table(str(text)).items()
        }
        symbols = {"<eps>": 0, **self.words, "#0": len(self.words) + 1}
        write_lines(out / "words.txt", (f"{word} {number}" for word, number in symbols.items()))
        self.write_lexicon("L.fst")
        run(out, f"{NORMALISE} | add-deltas ark:- ark,scp:feats.ark,all; cp all part", features)

    def write_lexicon(self, name: str, determinisable: bool = False) -> None:
        """State 0 follows a word, and state 1 the choice of a silence or none."""
        arcs, fresh = ["0 1 0 0 0.7", f"0 1 {_SILENCE} 0 0.7"], 2
        homophones, backoff = Counter(), len(self.units) + 2
        for word, *spelling in self.lexicon:
            labels = [self.units[unit] for unit in spelling]
            if determinisable:
                homophones[*spelling] += 1
                labels.append(backoff + homophones[*spelling])
            states = [1, *range(fresh, fresh + len(labels) - 1), 0]
            arcs += [
                f"{states[i]} {states[i + 1]} {label} {0 if i else self.words[word]}"
                for i, label in enumerate(labels)
            ]
            fresh += len(labels) - 1
        if determinisable:
            arcs.append(f"1 1 {backoff} {len(self.words) + 1}")
            write_lines(self.out / "marks", map(str, range(backoff, backoff + max(homophones.values()) + 1)))
        run(self.out, "fstcompile | fstarcsort --sort_type=olabel >{}", name, stdin="\n".join([*arcs, "1\n"]))

    def start(self, states: int) -> None:
        """One Gaussian for each state, and equal alignments."""
        lines = ["<Topology>"]
        for phones, count in (([_SILENCE], 3), (self.units.values(), states)):
            lines.append(f"<TopologyEntry> <ForPhones> {' '.join(map(str, phones))} </ForPhones>")
            lines += [
                f"<State> {s} <PdfClass> {s} <Transition> {s} 0.6 <Transition> {s + 1} 0.4 </State>"
                for s in range(count)
            ]
            lines.append(f"<State> {count} </State> </TopologyEntry>")
        write_lines(self.out / "topo", [*lines, "</Topology>"])
        run(self.out, "gmm-init-mono --train-feats=scp:part topo $(feat-to-dim scp:part -) gmm.mdl tree")
        self.compile_graphs()
        run(self.out, "align-equal-compiled ark:graphs.ark scp:part ark:ali")

    def compile_graphs(self) -> None:
        keys = read_text_table(str(self.out / "part"))
        text = "".join(f"{key} {' '.join(map(str, self.said[key]))}\n" for key in keys)
        run(self.out, "compile-train-graphs tree gmm.mdl L.fst ark:- ark:graphs.ark", stdin=text)

    def estimate(self, gaussians: int) -> None:
        run(self.out, "gmm-acc-stats-ali gmm.mdl scp:part ark:ali acc")
        run(
            self.out,
            "gmm-est --min-gaussian-occupancy=3 --power=0.25 --mix-up={} gmm.mdl acc gmm.mdl",
            gaussians,
        )

    def align(self, beam: int) -> None:
        search = f"--acoustic-scale=0.1 --self-loop-scale=0.1 --beam={beam} --retry-beam={4 * beam}"
        run(self.out, f"gmm-align-compiled {search} gmm.mdl ark:graphs.ark scp:part ark:ali")


def train_monophones(features: Path, text: Path, lexicon: Path, out: Path) -> None:
    """For a small vocabulary, in a loop of equally likely words. A word spelt as itself gets 16 states."""
    training = _Training(features, text, lexicon, out)
    whole_words = all(row[1:] == row[:1] for row in training.lexicon)
    states, gaussians = (16, 500) if whole_words else (3, 1000)
    training.start(states)
    for step in range(_MONOPHONE_PASSES):
        training.estimate(min(gaussians, gaussians * step // (_MONOPHONE_PASSES - 8)))
        training.align(beam=20)
    run(
        out,
        f"""fstcompile >G.fst
        fsttablecompose L.fst G.fst | fstcomposecontext --context-size=1 --central-position=0 ilabels |
          fstarcsort >CLG.fst
        make-h-transducer ilabels tree gmm.mdl | fsttablecompose - CLG.fst |
          {_ADD_SELF_LOOPS} | xz >HCLG.fst.xz
        rm *.ark""",
        stdin="".join(f"0 0 {word} {word} {_WORD_COST}\n" for word in training.words.values()) + "0\n",
    )


def train_triphones(features: Path, text: Path, lexicon: Path, arpa: Path, out: Path) -> None:
    """For a large vocabulary. It also leaves `ali`, the training speech's alignments."""
    training = _Training(features, text, lexicon, out)
    run(out, "subset-feats --n={} scp:all ark,scp:opening.ark,part", _OPENING_UTTERANCES)
    training.start(states=3)
    for step in range(16):
        training.estimate(max(0, step - 3) * 60)
        training.align(beam=8)
    run(out, "cp all part")
    training.compile_graphs()
    training.align(beam=8)

    run(
        out,
        """acc-tree-stats --ci-phones={0} gmm.mdl scp:part ark:ali tree.acc
        seq {1} >phones; sed 's/^/shared split /' phones >roots
        cluster-phones tree.acc phones questions.int; cat phones >>questions.int
        compile-questions topo questions.int questions
        build-tree --max-leaves={2} tree.acc roots questions topo tree
        mv gmm.mdl mono.mdl; gmm-init-model tree tree.acc topo gmm.mdl
        mv ali mono.ark; convert-ali mono.mdl gmm.mdl tree ark:mono.ark ark:ali""",
        *(_SILENCE, len(training.units) + 1, _LEAVES),
    )
    training.compile_graphs()
    for step in range(1, _TRIPHONE_PASSES + 1):
        training.estimate(min(_GAUSSIANS, _GAUSSIANS * step // (_TRIPHONE_PASSES - 4)))
        if step % 5 == 0:
            training.align(beam=8)

    training.write_lexicon("L_marked.fst", determinisable=True)
    run(
        out,
        f"""cp words.txt symbols; printf '<s> %d\\n</s> %d\\n' {{1}} {{2}} >>symbols
        arpa2fst --disambig-symbol='#0' --read-symbol-table=symbols {{0}} G.fst
        fsttablecompose L_marked.fst G.fst | fstdeterminizestar --use-log=true | fstminimizeencoded |
          fstpushspecial | fstcomposecontext --read-disambig-syms=marks ilabels | fstarcsort >CLG.fst
        make-h-transducer --disambig-syms-out=transition_marks ilabels tree gmm.mdl |
          fsttablecompose - CLG.fst | fstdeterminizestar --use-log=true | fstrmsymbols transition_marks |
          fstrmepslocal | fstminimizeencoded |
          {_ADD_SELF_LOOPS} | fstconvert --fst_type=const | xz -1 >HCLG.fst.xz
        rm *.ark""",
        *(arpa, len(training.words) + 2, len(training.words) + 3),
    )
