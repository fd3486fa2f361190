#!/usr/bin/env bash
# Runs the implementations of each named workload (default: all five) side by side, and prints medians and ratios.
#
#   table.sh [-r runs] [-s setup,...] [-o implementation,...] [-F] [-L] [workload ...]
#
#   -r  how many runs of each implementation to make (default: 7)
#   -s  the setups (default: all three): "one" is one core, "purego" is one core with -tags purego, "two" is two cores
#   -o  run only these implementations; main.go lists them
#   -F  leave out Flink, which otherwise runs once for each workload, amid the runs of the setup "one"
#   -L  leave out the longest single call, which otherwise is measured once, on Linux
set -euo pipefail
cd "$(dirname "$0")"

runs=7 setups=one,purego,two only='' flink=true longest=true
while getopts r:s:o:FL option; do
	case $option in
	r) runs=$OPTARG ;;
	s) setups=$OPTARG ;;
	o) only=$OPTARG ;;
	F) flink=false ;;
	L) longest=false ;;
	*) exit 2 ;;
	esac
done
shift $((OPTIND - 1))
(($#)) || set -- waitclick interval tumbling hotkey orders
[[ $runs =~ ^[1-9][0-9]*$ ]] || { echo "table.sh: -r is '$runs', and must be a positive number" >&2; exit 2; }

tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
for setup in ${setups//,/ }; do
	case $setup in
	one | two) go build -o "$tmp/$setup" . ;;
	purego) go build -tags purego -o "$tmp/$setup" . ;;
	*) echo "table.sh: unknown setup '$setup': choose from one, purego, two" >&2; exit 2 ;;
	esac
done

# measure SETUP RUNS WORKLOAD
measure() {
	local cores=1
	[[ $1 != two ]] || cores=2
	(($2 == 0)) || GOMAXPROCS=$cores "$tmp/$1" -runs "$2" -only "$only" "$3"
}

for setup in ${setups//,/ }; do
	for workload; do
		if [[ $setup == one ]] && $flink; then
			measure "$setup" $((runs - runs / 2)) "$workload"
			flink/run.sh "$workload"
			measure "$setup" $((runs / 2)) "$workload"
		else
			measure "$setup" "$runs" "$workload"
		fi
	done | while read -r line; do echo "$setup $line"; done
done | tee "$tmp/runs"

sort -k1,3 -k4,4n "$tmp/runs" | awk -v setups="$setups" -v workloads="$*" -f table.awk

if $longest; then
	printf '\nThe longest single call while a Runner grows to ten million keys\n'
	go test -run '^$' -bench LongestCall -benchtime 1x -cpu 1 . | sed -n '/^Benchmark/p'
fi
