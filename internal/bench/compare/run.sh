#!/usr/bin/env bash
# Runs the cases of docs/comparison.md through Kafka Streams' TopologyTestDriver, and then through the library.
# Needs JDK 17 and, the first time, Maven. Writes only under $BENCH_CACHE.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${BENCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/streamjoin-bench}
lib=$cache/kafka-streams-test-utils-4.4.0
mkdir -p "$cache"
tmp=$(mktemp -d "$cache/run.XXXXXX")
trap 'rm -rf "$tmp"' EXIT

if [[ ! -d $lib ]]; then
	mvn -B -q -f "$here/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
		-DoutputDirectory="$tmp/lib" -DincludeScope=runtime >&2
	mv "$tmp/lib" "$lib"
fi
echo "Kafka Streams"
java -XX:TieredStopAtLevel=1 -Djava.io.tmpdir="$tmp" -cp "$lib/*" "$here/Cases.java"
echo "streamjoin"
go -C "$here" run .
