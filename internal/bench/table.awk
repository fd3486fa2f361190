# Prints the medians and ratios of table.sh. Each line of input is a setup followed by a line of bench's output.
# The lines of one setup, workload and implementation are adjacent, in ascending order of speed.

function finish() {
	if (n == 0) return
	speed[name] = (v[int((n + 1) / 2)] + v[int(n / 2) + 1]) / 2
	printf "%-40s %7.3f (%.3f, %.3f) %s\n", name, speed[name], v[1], v[n], memory
	n = 0
}

# row prints, for each workload, the figure of implementation a divided by that of b.
function row(title, figure, a, b,    i, at) {
	printf "%-56s", title
	for (i = 1; i <= columns; i++) {
		at = setup " " workload[i] " "
		if (figure[at a] > 0 && figure[at b] > 0) printf "%10.2f", figure[at a] / figure[at b]
		else printf "%10s", "-"
	}
	print ""
}

BEGIN { print "\nMillion events a second: median (least, most)" }

$1 " " $2 " " $3 != name { finish(); name = $1 " " $2 " " $3 }

{
	v[++n] = $4 / 1e6
	memory = $7 " " $8
	if (split($8, part, "=") == 2 && part[2] + 0 > heap[name]) heap[name] = part[2] + 0
}

END {
	finish()
	columns = split(workloads, workload, " ")
	count = split(setups, list, ",")
	for (s = 1; s <= count; s++) {
		setup = list[s]
		printf "\n%-56s", "Ratios in the setup \"" setup "\""
		for (i = 1; i <= columns; i++) printf "%10s", workload[i]
		print ""
		row("Push, share of floor", speed, "streamjoin", "floor")
		row("Push, times plain", speed, "streamjoin", "plain")
		row("Push, times Flink", speed, "streamjoin", "flink")
		row("One call for each event, times plain", speed, "streamjoin-each", "plain")
		row("Run from iterators, times plain", speed, "run-iter", "plain")
		row("Run from iterators with ReadAhead, times plain", speed, "run-ahead", "plain")
		row("Run from slices, share of Push", speed, "run-slice", "streamjoin")
		row("Run from full channels, share of Push", speed, "run-chan", "streamjoin")
		row("Run from slices, share of Push on whole rows", speed, "run-slice", "streamjoin-whole")
		row("Run from full channels, share of Push on whole rows", speed, "run-chan", "streamjoin-whole")
		row("Peak heap with Push, times plain's", heap, "streamjoin", "plain")
	}
}
