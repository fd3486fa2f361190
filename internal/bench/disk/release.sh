#!/usr/bin/env bash
# Runs this command, with the same arguments, on the first release of the library. It needs the git history.
set -euo pipefail
cd "$(dirname "$0")/../../.."

tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
git archive 438d338 | tar x -C "$tmp"
cp -r internal/bench/disk "$tmp/internal/bench"
cp internal/bench/workload/attribution.go "$tmp/internal/bench/workload"
go build -C "$tmp" -tags release -o disk ./internal/bench/disk
"$tmp/disk" "$@"
