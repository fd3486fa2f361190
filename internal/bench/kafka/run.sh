#!/usr/bin/env bash
# The library against Kafka Streams, on a real broker. It prints one line for each run.
#
#   run.sh                     the usual runs, which include those of docs/performance.md
#   run.sh FLAGS WORKER...     some runs, as in: run.sh -workload interval -mode live -span 30s memory streams-rocksdb
#
# Needs Linux, JDK 17 and, the first time, Maven. It starts a broker with .ci/kafka, unless KAFKA_BROKERS names one that
# may be left with the runs' topics. JAVA_OPTS replaces the options of the Kafka Streams worker's JVM, and
# BENCH_CPU_PROFILE names a file for a profile of the library's worker. BENCH_BASE names a checkout of another revision,
# whose worker is then called base. Writes only under $BENCH_CACHE.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
if [[ -z ${KAFKA_BROKERS:-} ]]; then
	KAFKA_HEAP=1g exec "$here/../../../.ci/kafka" run "$here/run.sh" "$@"
fi
cache=${BENCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/streamjoin-bench}
lib=$cache/kafka-streams-4.4.0
mkdir -p "$cache"
tmp=$(mktemp -d "$cache/run.XXXXXX")
trap 'rm -rf "$tmp"' EXIT

if [[ ! -d $lib ]]; then
	mvn -B -q -f "$here/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
		-DoutputDirectory="$tmp/lib" -DincludeScope=runtime >&2
	mv "$tmp/lib" "$lib"
fi
javac -proc:none -cp "$lib/*" -d "$tmp/classes" "$here"/*.java
go -C "$here" build -o "$tmp/" . ./worker
[[ -z ${BENCH_BASE:-} ]] || go -C "$BENCH_BASE/internal/bench/kafka" build -o "$tmp/base" ./worker

# Left alone, a JVM lets its heap grow to a quarter of the machine's memory, and its RSS would say nothing of its needs.
read -ra java_opts <<<"${JAVA_OPTS:--Xmx256m -XX:+UseSerialGC}"
streams=$(printf '%s\n' java "${java_opts[@]}" -Djava.io.tmpdir="$tmp" -Dorg.slf4j.simpleLogger.defaultLogLevel=error \
	-cp "$tmp/classes:$lib/*" StreamsWorker)

bench() { TMPDIR=$tmp "$tmp/kafka" -streamjoin "$tmp/worker" -streams "$streams" -base "${BENCH_BASE:+$tmp/base}" "$@"; }

if (($#)); then
	bench "$@"
	exit
fi
# Kafka Streams joins on RocksDB, because its window store in memory gave 1% of interval's results in a minute.
base=${BENCH_BASE:+base}
bench -workload waitclick -mode live -span 40s -runs 3 memory $base streams-memory
bench -workload waitclick -span 150s -runs 3 memory $base
bench -workload interval -mode live -span 20s -one-in 2 -runs 3 memory $base
bench -workload interval -span 60s -runs 3 memory $base
bench -workload orders -mode live -span 45s -runs 3 memory pebble streams-rocksdb
bench -workload orders -span 80s -runs 3 memory pebble streams-rocksdb
bench -workload orders -span 100s -one-in 2 memory
bench -workload orders -span 1000s -one-in 2 memory
bench -workload hold -partitions 150 memory pebble partitioned-memory partitioned-pebble
bench -workload grow memory pebble
bench -workload restore -span 6s memory
bench -workload restore -span 60s memory
bench -workload waitclick -mode kill -span 35s -one-in 4 memory
