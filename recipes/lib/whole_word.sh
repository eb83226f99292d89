# shellcheck shell=bash
# shellcheck disable=SC2154 # $job, $nj and $checkout come with recipe.sh
# A whole-word recogniser in the manner of Aurora 2, from Kaldi's programs alone. Source recipe.sh first.
#
# FEATS below is a directory made by make_dynamic_features. It holds text, num_jobs and a numbered PART
# for each job, with text, feats.ark and, if the features have variances, vars.ark.

# shellcheck source=gsplit_enhance/steps/features.sh
. "$checkout/gsplit_enhance/steps/features.sh"

kaldi_is_on_path() {
  command -v gmm-init-mono >/dev/null
}

# make_dynamic_features DATA FEATS: per-utterance CMN, then deltas. Needs no Kaldi.
make_dynamic_features() {
  split-data-dir --print-args=false --per-utt "$1" "$nj" "$2"
  run_jobs "$(<"$2/num_jobs")" "$2/log/dynamic" dynamic_features_job "$2"
}

dynamic_features_job() {
  local part=$1/$job variances=
  if [[ -e $part/vars.scp ]]; then variances=scp:$part/vars.scp; fi
  apply_step "$part" normalised "scp:$part/feats.scp" "$variances" apply-cmn
  apply_step "$part" "" "ark:$part/normalised.feats.ark" "${variances:+ark:$part/normalised.vars.ark}" append-deltas
  rm "$part"/normalised.*.ark
}

# prepare_lang TEXT LANG [STATES]: one model of 16 states for each word in TEXT, and a free word loop.
# Phone 1 is silence, of three states. Phone 2 is the short pause, which shares the middle one.
prepare_lang() {
  local text=$1 lang=$2 states=${3:-16} word_cost=4.0 count state
  require_programs fstcompile fstarcsort
  mkdir -p "$lang"
  awk '{ for (i = 2; i <= NF; i++) print $i }' "$text" | sort -u |
    awk 'BEGIN { print "<eps> 0" } { print $1, NR }' >"$lang/words.txt"
  count=$(($(wc -l <"$lang/words.txt") - 1))
  echo "$states" >"$lang/num_states"
  { echo 1 2 && seq 3 $((count + 2)); } >"$lang/shared_phones"
  {
    echo '<Topology> <TopologyEntry> <ForPhones> 1 </ForPhones>'
    echo '<State> 0 <PdfClass> 1 <Transition> 0 0.6 <Transition> 1 0.3 <Transition> 2 0.1 </State>'
    echo '<State> 1 <PdfClass> 0 <Transition> 1 0.6 <Transition> 2 0.4 </State>'
    echo '<State> 2 <PdfClass> 2 <Transition> 0 0.1 <Transition> 2 0.6 <Transition> 3 0.3 </State>'
    echo '<State> 3 </State> </TopologyEntry> <TopologyEntry> <ForPhones> 2 </ForPhones>'
    echo '<State> 0 <PdfClass> 0 <Transition> 0 0.6 <Transition> 1 0.4 </State>'
    echo "<State> 1 </State> </TopologyEntry> <TopologyEntry> <ForPhones> $(seq -s ' ' 3 $((count + 2))) </ForPhones>"
    for ((state = 0; state < states; state++)); do
      echo "<State> $state <PdfClass> $state <Transition> $state 0.6 <Transition> $((state + 1)) 0.4 </State>"
    done
    echo "<State> $states </State> </TopologyEntry> </Topology>"
  } >"$lang/topo"

  # Silence, words with nothing, a short pause or silence between them, and silence again.
  awk -v count="$count" 'BEGIN {
    print 0, 1, 1, 0
    for (word = 1; word <= count; word++) print 1, 2, word + 2, word
    print 2, 1, 0, 0, 0.9; print 2, 1, 2, 0, 0.9; print 2, 1, 1, 0, 1.6; print 2, 3, 1, 0; print 3
  }' | fstcompile | fstarcsort --sort_type=olabel >"$lang/L.fst"
  awk -v count="$count" -v cost="$word_cost" 'BEGIN {
    for (word = 1; word <= count; word++) print 0, 0, word, word, cost
    print 0
  }' | fstcompile >"$lang/G.fst"
}

# accumulate_plain MODEL PART ALIGNMENTS ACCS: the default accumulator. ALIGNMENTS is an archive's file name.
accumulate_plain() {
  gmm-acc-stats-ali "$1" "ark:$2/feats.ark" "ark:$3" "$4"
}

# train_hmms FEATS LANG DIR [GAUSSIANS [ACCUMULATOR [OPTION...]]]
# Viterbi training from a flat start, to 3 Gaussians in each word state and twice that in silence.
# Writes DIR/{final.mdl,tree,HCLG.fst,words.txt}. ACCUMULATOR gets the OPTIONs after its four arguments.
train_hmms() {
  local feats=$1 lang=$2 dir=$3 gaussians=${4:-3} accumulator=${5:-accumulate_plain} size=1 first_passes=8 passes=4
  shift $(($# < 5 ? $# : 5))
  run_jobs 1 "$dir/log/flat_start" flat_start "$feats" "$lang" "$dir"
  run_jobs "$(<"$feats/num_jobs")" "$dir/log/graphs" compile_training_graphs "$feats" "$lang" "$dir"
  reestimate "$feats" "$dir" 1 "$first_passes" "$accumulator" "$@"
  while ((size < gaussians)); do
    size=$((2 * size < gaussians ? 2 * size : gaussians))
    run_jobs 1 "$dir/log/mix_up.$size" mix_up "$lang" "$dir" "$size"
    reestimate "$feats" "$dir" "$size" "$passes" "$accumulator" "$@"
  done
  mv "$dir/current.mdl" "$dir/final.mdl"
  run_jobs 1 "$dir/log/make_graph" make_graph "$lang" "$dir"
}

flat_start() {
  local feats=ark:$1/1/feats.ark lang=$2 dir=$3 dim
  dim=$(feat-to-dim "$feats" -)
  gmm-init-mono --shared-phones="$lang/shared_phones" --train-feats="$feats" "$lang/topo" "$dim" \
    "$dir/current.mdl" "$dir/tree"
}

compile_training_graphs() {
  local part=$1/$job lang=$2 dir=$3
  awk 'NR == FNR { id[$1] = $2; next } { for (i = 2; i <= NF; i++) $i = id[$i]; print }' \
    "$lang/words.txt" - <"$part/text" |
    compile-train-graphs "$dir/tree" "$dir/current.mdl" "$lang/L.fst" ark:- "ark:$dir/graphs.$job.ark"
}

# reestimate FEATS DIR SIZE PASSES ACCUMULATOR [OPTION...]: improves DIR/current.mdl. SIZE names the logs.
reestimate() {
  local feats=$1 dir=$2 size=$3 passes=$4 count pass
  count=$(<"$feats/num_jobs")
  for ((pass = 1; pass <= passes; pass++)); do
    run_jobs "$count" "$dir/log/accumulate.$size.$pass" align_and_accumulate "$feats" "$dir" "$size.$pass" "${@:5}"
    update_model "$dir" "$count" 2>"$dir/log/update.$size.$pass.log" ||
      die "the update failed; see $dir/log/update.$size.$pass.log"
  done
}

align_and_accumulate() {
  local part=$1/$job dir=$2 pass=$3 accumulator=$4
  local graphs=ark:$dir/graphs.$job.ark alignments=$dir/ali.$job.ark
  if [[ $pass == 1.1 ]]; then
    align-equal-compiled "$graphs" "ark:$part/feats.ark" "ark:$alignments"
  else
    gmm-align-compiled --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=20 --retry-beam=80 \
      "$dir/current.mdl" "$graphs" "ark:$part/feats.ark" "ark:$alignments"
  fi
  "$accumulator" "$dir/current.mdl" "$part" "$alignments" "$dir/$job.acc" "${@:5}"
}

update_model() {
  local dir=$1 accs=() n
  for n in $(seq "$2"); do accs+=("$dir/$n.acc"); done
  gmm-sum-accs - "${accs[@]}" |
    gmm-est --min-gaussian-occupancy=3 --remove-low-count-gaussians=false "$dir/current.mdl" - "$dir/current.mdl"
}

# gmm-mixup shares Gaussians out in proportion to the states' counts, so the counts given are the sizes wanted.
mix_up() {
  local lang=$1 dir=$2 size=$3 word_states
  word_states=$((($(wc -l <"$lang/words.txt") - 1) * $(<"$lang/num_states")))
  awk -v states="$word_states" 'BEGIN { printf "[ 2 2 2"; while (states--) printf " 1"; print " ]" }' |
    gmm-mixup --mix-up=$((size * (6 + word_states))) --power=1 --min-count=0 "$dir/current.mdl" - "$dir/current.mdl"
}

make_graph() {
  local lang=$1 dir=$2
  fsttablecompose "$lang/L.fst" "$lang/G.fst" |
    fstcomposecontext --context-size=1 --central-position=0 "$dir/ilabels" | fstarcsort >"$dir/CLG.fst"
  make-h-transducer "$dir/ilabels" "$dir/tree" "$dir/final.mdl" | fsttablecompose - "$dir/CLG.fst" |
    add-self-loops --self-loop-scale=0.1 --reorder=true "$dir/final.mdl" >"$dir/HCLG.fst"
  cp "$lang/words.txt" "$dir/"
}

# likes_uncertain MODEL PART [OPTION...]: a scorer. It prints an archive of log-likelihoods.
likes_uncertain() {
  gmm-compute-likes-uncertain "${@:3}" "$1" "ark:$2/feats.ark" "ark:$2/vars.ark" ark:-
}

# decode FEATS DIR OUT [SCORER [OPTION...]]: writes the recognised words to OUT/hyp.
# Without a SCORER, Kaldi's own decoder scores the features.
decode() {
  local feats=$1 dir=$2 out=$3 count n
  count=$(<"$feats/num_jobs")
  run_jobs "$count" "$out/log/decode" decode_job "$@"
  for n in $(seq "$count"); do cat "$out/words.$n"; done |
    awk 'NR == FNR { word[$2] = $1; next } { for (i = 2; i <= NF; i++) $i = word[$i]; print }' \
      "$dir/words.txt" - >"$out/hyp.new"
  mv "$out/hyp.new" "$out/hyp"
}

decode_job() {
  local part=$1/$job model=$2/final.mdl scorer=${4-}
  local search=(--acoustic-scale=0.1 --beam=20 "$model" "$2/HCLG.fst") words=ark,t:$3/words.$job
  if [[ $scorer ]]; then
    "$scorer" "$model" "$part" "${@:5}" | decode-faster-mapped "${search[@]}" ark:- "$words"
  else
    gmm-decode-faster "${search[@]}" "ark:$part/feats.ark" "$words"
  fi
}
