#!/bin/sh
# Creates what the pipeline needs under a directory of a cluster, and prints pipeline.yson with the names filled in.
# It needs the yt command. It keeps whatever exists already, so it may be run again. README.md explains the options.
set -eu

usage() {
	cat >&2 <<-END
		$0: $1
		usage: $0 [OPTIONS] PROXY //DIRECTORY POOL > launch.yson
		  PROXY                  the HTTP proxy as this machine reaches it, such as localhost:8000
		  --orders               set up the example in orders/ in place of wait-click
		  --name NAME            the cluster's name (default: what the cluster says, or else PROXY)
		  --url URL              the HTTP proxy as the cluster's jobs reach it (default: PROXY)
		  --rpc-proxy HOST:PORT  an RPC proxy that this machine reaches (default: ask the cluster)
		  --ipv6                 the jobs use IPv6 in place of IPv4
		  --tablets N            tablets in each queue (default: 1)
		  --cpu N                CPUs for each of the two jobs (default: 2)
		  --memory GIB           memory for each of the two jobs (default: 4)
	END
	exit 2
}

name='' url='' rpc_proxy='' example=. ipv4=true ipv6=false tablets=1 cpu=2 memory=4
while [ $# -gt 0 ]; do
	case $1 in
	--orders) example=orders && shift && continue ;;
	--ipv6) ipv4=false ipv6=true && shift && continue ;;
	--name) name=${2-} ;;
	--url) url=${2-} ;;
	--rpc-proxy) rpc_proxy=${2-} ;;
	--tablets) tablets=${2-} ;;
	--cpu) cpu=${2-} ;;
	--memory) memory=${2-} ;;
	-*) usage "unknown option $1" ;;
	*) break ;;
	esac
	[ -n "${2-}" ] || usage "$1 needs a value"
	shift 2
done
[ $# -eq 3 ] || usage "three arguments are needed, after the options"
proxy=${1%/} dir=${2%/} pool=$3 url=${url%/}

# All of these go into YPath, YSON and sed as they are, so they may hold nothing that is special there.
is_name() { case $1 in [!A-Za-z_]* | *[!A-Za-z0-9_.-]* | '') false ;; esac; }
is_address() {
	case $1 in http://* | https://*) set -- "${1#*://}" ;; esac
	case $1 in *[!][A-Za-z0-9_.:-]* | :* | *: | '') false ;; esac
}
is_count() { case $1 in 0* | *[!0-9]* | ?????*) false ;; esac; }

is_address "$proxy" || usage "the proxy must be HOST, HOST:PORT or a URL without a path"
[ -z "$url" ] || is_address "$url" || usage "--url must be HOST, HOST:PORT or a URL without a path"
case $rpc_proxy in '') ;; */*) false ;; *:*) is_address "$rpc_proxy" ;; *) false ;; esac || usage "--rpc-proxy must be HOST:PORT"
[ -z "$name" ] || is_name "$name" || usage "--name must start with a letter, and hold only letters, digits and _ . -"
for count in "$tablets" "$cpu" "$memory"; do
	is_count "$count" || usage "--tablets, --cpu and --memory must be whole numbers from 1 to 9999"
done
case $dir in //?*) ;; *) usage "the directory must start with //" ;; esac
case $dir$pool in *[!A-Za-z0-9_./-]*) usage "the directory and the pool may hold only letters, digits and _ . / -" ;; esac
[ -n "$pool" ] || usage "the pool is empty"

# Paths in the spec name their cluster, and a queue's consumer is registered under the name that the cluster gives itself.
if [ -z "$name" ]; then
	name=$(yt --proxy "$proxy" get //sys/@cluster_name | tr -d '"')
	is_name "$name" || name=$proxy
	is_name "$name" || usage "the cluster did not tell its name: give it with --name"
fi

# The jobs need a rule that leads from the name to the proxy, unless the name is itself the proxy's address.
url=${url:-$proxy} aliases=''
if [ "$url" != "$name" ]; then
	case $url in *://*) ;; *) url=http://$url ;; esac
	aliases="\"$name\" = \"$url\""
fi
case $url in *://localhost | *://localhost:* | *://127.*)
	echo "$0: warning: unless the jobs share this machine's network, they cannot reach $url: give --url" >&2
esac
# This is a command for sed. Without --rpc-proxy it removes the setting, so that Flow's defaults hold.
connection='/@rpc_proxy@/d'
[ -z "$rpc_proxy" ] || connection="s|@rpc_proxy@|$rpc_proxy|"

run() { yt --proxy "$proxy" "$@" >&2; }

# create TYPE NAME [ATTRIBUTES]
create() {
	run create "$1" "$dir/$2" --ignore-existing ${3:+--attributes "$3"}
	run mount-table "$dir/$2" --sync
}

# queue NAME COLUMNS
# Flow takes a queue's watermark from its slowest tablet, so results come only if every tablet keeps getting rows.
queue() {
	create table "$1" "{dynamic = %true; tablet_count = $tablets; schema = [$2;
		{name = \"\$timestamp\"; type = uint64}; {name = \"\$cumulative_data_weight\"; type = int64}]}"
}

run create map_node "$dir" --recursive --ignore-existing
if [ $example = orders ]; then
	inputs='order_queue payment_queue'
	for table in $inputs balance_queue; do
		queue "$table" '{name = order_id; type = string}; {name = amount; type = int64}; {name = time; type = uint64}'
	done
	queue rejected_queue '{name = stream; type = string}; {name = id; type = string}; {name = verdict; type = string};
		{name = event_time; type = uint64}; {name = key; type = any}; {name = row; type = any}'
else
	inputs='hit_queue action_queue' hit='{name = hit_id; type = string}; {name = hit_time; type = uint64}'
	queue hit_queue "$hit; {name = hit_payload; type = string}"
	queue action_queue "$hit; {name = action_time; type = uint64}; {name = is_click; type = boolean}"
	queue output_queue "$hit; {name = is_click; type = boolean}; {name = show_time; type = uint64};
		{name = click_time; type = uint64}; {name = hit_payload; type = string}"
	create table join_state '{dynamic = %true; optimize_for = scan; chunk_format = table_versioned_columnar;
		in_memory_mode = uncompressed; enable_dynamic_store_read = %true; schema = [
		{name = hash; type = uint64; sort_order = ascending; expression = "farm_hash(hit_id)"};
		{name = hit_id; type = string; sort_order = ascending}; {name = hit_time; type = uint64; sort_order = ascending};
		{name = show_time; type = uint64}; {name = click_time; type = uint64}; {name = hit_payload; type = string}]}'
fi
create queue_consumer consumer
create queue_producer producer
for table in $inputs; do
	run register-queue-consumer "$dir/$table" "$dir/consumer" --vital
done

# "yt create pipeline" makes the internal tables that the cluster's own build knows, and Flow may be newer than that.
# Flow's library yt_sync_mini makes those that Flow needs.
if python3 -c 'import yt.yt.flow.library.python.yt_sync_mini' 2>/dev/null; then
	python3 -c 'import sys, yt.wrapper
from yt.yt.flow.library.python.yt_sync_mini import create_pipeline
config = yt.wrapper.default_config.get_config_from_env()  # without it, the client ignores YT_TOKEN
create_pipeline(yt.wrapper.YtClient(proxy=sys.argv[1], config=config), sys.argv[2])' "$proxy" "$dir/pipeline" >&2
else
	echo "$0: warning: Python cannot import yt_sync_mini, so the pipeline gets only the tables that the cluster knows" >&2
	run create pipeline "$dir/pipeline" --ignore-existing
fi

sed -e "s|@name@|$name|g" -e "s|@url@|$url|g" -e "s|@aliases@|$aliases|" -e "$connection" \
	-e "s|@ipv4@|$ipv4|" -e "s|@ipv6@|$ipv6|" \
	-e "s|@cpu@|$cpu|" -e "s|@memory@|$((memory * 1024 * 1024 * 1024))|" -e "s|@dir@|$dir|g" -e "s|@pool@|$pool|g" \
	"$(dirname "$0")/$example/pipeline.yson"
