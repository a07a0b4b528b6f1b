#!/usr/bin/env bash
# How the benchmarks measure and report. Sourced by `run`.

missed=0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Usage: measure RUNS COMMAND...    Sets cpu, wall (seconds) and memory (MiB) from the quickest run.
# Standard input is the file $input, and standard output goes to $work/out.
measure() {
  local runs=$1 TIMEFORMAT='%3U %3S %3R' best
  shift
  best=$(for ((i = 0; i < runs; i++)); do
    { time /usr/bin/time -f %M -o "$work/memory" "$@" <"${input:-/dev/null}" >"$work/out" 2>"$work/err"; } 2>"$work/time" ||
      { cat "$work/err" >&2 && exit 1; }
    awk -v kib="$(cat "$work/memory")" '{ print $1 + $2, $3, kib / 1024 }' "$work/time"
  done | sort -g | sed -n 1p)
  # shellcheck disable=SC2034  # the callers read them
  read -r cpu wall memory <<<"$best"
}

# Usage: in_turns RUNS COMMAND... -- COMMAND...    Sets first and second to the least figure that each prints.
# Taking turns makes a busy spell on the machine fall on both.
in_turns() {
  local runs=$1 one=() i
  shift
  while [ "$1" != -- ]; do one+=("$1") && shift; done
  shift
  for ((i = 0; i < runs; i++)); do echo "$("${one[@]}") $("$@")"; done >"$work/turns"
  # shellcheck disable=SC2034  # the callers read them
  read -r first second < <(awk 'NR == 1 || $1 < a { a = $1 } NR == 1 || $2 < b { b = $2 } END { print a, b }' "$work/turns")
}

# Usage: check WHAT NUMERATOR DENOMINATOR UNIT '>='|'<=' TARGET    Prints the ratio beside its target.
check() {
  awk -v what="$1" -v a="$2" -v b="$3" -v unit="$4" -v test="$5" -v target="$6" 'BEGIN {
    met = test == ">=" ? a / b >= target : a / b <= target
    printf "  %-58s %8.4g / %-8.4g %-5s = %-8.4g (%s %s) %s\n", what, a, b, unit, a / b, test, target, met ? "ok" : "MISSED"
    exit !met
  }' || missed=$((missed + 1))
}
