#!/usr/bin/env bash
# One run of the workload attribution on Apache Flink, with its state in RocksDB and an incremental checkpoint each second.
#
#   run.sh [--by-hand] [MiB of memory for RocksDB, default 64] [state, as a multiple of that, default 10] [seconds to stop after]
#
# It runs Flink's interval join or, with --by-hand, a function written for this workload.
# A run that is stopped early flatters Flink, as its state is still small, and its checksum is that of a part.
# It uses the Flink that ../../flink/run.sh installs, and writes only under $BENCH_CACHE.
set -euo pipefail

by_hand=false
if [[ ${1:-} == --by-hand ]]; then
	by_hand=true
	shift
fi

here=$(cd "$(dirname "$0")" && pwd)
cache=${BENCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/streamjoin-bench}
prefix=$cache/flink-2.2.0
dist=$prefix/dist-without-ui
[[ -d $dist ]] || "$here/../../flink/run.sh" tumbling >&2

tmp=$(mktemp -d "$cache/run.XXXXXX")
trap 'rm -rf "$tmp"' EXIT

javac -proc:none -cp "$dist" -d "$tmp/classes" "$here"/../../flink/*.java "$here"/*.java
# The heap comes on top of RocksDB's memory, and is ample, so that collecting it costs Flink little.
java -Xms1g -Xmx1g -XX:+UseParallelGC -cp "$tmp/classes:$dist$(printf ':%s' "$prefix"/pyflink/lib/log4j-*.jar)" \
	--add-opens=java.base/java.{lang,util}=ALL-UNNAMED -Djava.io.tmpdir="$tmp" -Drocksdb=true -DbyHand=$by_hand \
	Attribution "${1:-64}" "${2:-10}" "${3:-0}"
