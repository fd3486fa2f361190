package main

import (
	"sync/atomic"
	"testing"

	"github.com/streamjoin/streamjoin/examples/internal/cli"
	"github.com/streamjoin/streamjoin/internal/testutil/ytfake"
)

const withTable = toFiles + " -yt-table //tmp/waitclick -yt-proxy "

func startCluster(t *testing.T) *ytfake.Server {
	cluster := ytfake.Start(ytfake.Limits{})
	t.Cleanup(cluster.Close)
	t.Setenv("YT_TOKEN", ytfake.Token)
	t.Setenv("YT_PROXY_URL_ALIASING_CONFIG", "")
	return cluster
}

func TestCheckpointsInYT(t *testing.T) {
	want, summary := uninterrupted(t, 4000)
	cluster := startCluster(t)
	args := withTable + cluster.Addr()
	failAtEnd(t, args)

	cluster.Inject(func(string) ytfake.Fault { return ytfake.Refuse })
	mustRefuse(t, args, cli.ExitFailed, "-yt-table //tmp/waitclick")
	cluster.Inject(nil)
	mustResume(t, args, want, summary)
	mustRefuse(t, args+" -wait 1s", cli.ExitFailed, "the job was started with 10s")
}

// The cluster is behind a balancer, and from the first request on it keeps moving its tablets and restarting.
func TestRestlessCluster(t *testing.T) {
	want, summary := uninterrupted(t, 1500)
	cluster := startCluster(t)
	var requests, moves, restarts atomic.Int64
	cluster.Inject(func(string) ytfake.Fault {
		switch n := requests.Add(1); {
		case n%17 == 2:
			codes := ytfake.MoveCodes()
			cluster.MoveTablets(codes[int(moves.Add(1))%len(codes)], 2)
		case n%29 == 1:
			cluster.Restart(int(restarts.Add(1)) % 2)
		}
		return ytfake.None
	})
	args := withTable + cluster.StartBalancer(3, ytfake.Reachable)
	failAtEnd(t, args)
	mustResume(t, args+" -checkpoint 1ns", want, summary)
	t.Logf("%d moves and %d restarts", moves.Load(), restarts.Load())
	if mounts := cluster.Calls("mount_table"); mounts != 1 || moves.Load() < 2 || restarts.Load() < 2 {
		t.Errorf("the table was mounted %d times, or too little happened", mounts)
	}
}

// Seen from outside its network, a cluster lists proxies that cannot be reached.
func TestProxiesOutOfReach(t *testing.T) {
	for _, listing := range []ytfake.Listing{ytfake.Unreachable, ytfake.Missing} {
		inNewDir(t, aHit, aShow)
		cluster := startCluster(t)
		mustRefuse(t, withTable+cluster.StartBalancer(1, listing), cli.ExitFailed, "-yt-discovery=true")
		mustRun(t, withTable+cluster.StartBalancer(1, listing)+" -yt-discovery=false")
		if got := read(t, "out"); got != aResult {
			t.Errorf("through a single proxy: %q", got)
		}
	}
	inNewDir(t, aHit, aShow)
	mustRefuse(t, withTable+startCluster(t).StartBalancer(7, ytfake.Unreachable)+" -yt-discovery=false", cli.ExitFailed, "give the address of a single proxy")
}
