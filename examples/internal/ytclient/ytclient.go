// Package ytclient makes a YTsaurus client from the address that a user gives on a command line.
package ytclient

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"go.ytsaurus.tech/yt/go/yt"
	"go.ytsaurus.tech/yt/go/yt/ythttp"
)

const (
	probeTimeout = 2 * time.Second
	maxProbes    = 8 // how many of the listed proxies are tried
)

// New returns a client of the HTTP proxy at address, which is a host, host:port or a URL. It takes its token
// from YT_TOKEN or ~/.yt/token. The caller must stop it.
//
// The address may be a balancer in front of several proxies. A transaction lives on one proxy, so the client
// must then talk to the proxies themselves, which it finds by asking the address for /hosts. That is called
// discovery. But a cluster in Docker or Kubernetes lists names that cannot be reached from outside it.
// So New tries the listed proxies, and sends everything to the address itself only if none of them answers.
func New(ctx context.Context, address string) (yt.Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address // Otherwise the client completes a short name with a domain of its own.
	}
	timeout := 30 * time.Second
	config := &yt.Config{
		Proxy:               address,
		UseTLS:              strings.HasPrefix(address, "https://"),
		ReadTokenFromFile:   true,
		CompressionCodec:    yt.ClientCodecGZIP,
		LightRequestTimeout: &timeout,
	}
	cluster, err := config.GetClusterURL()
	if err != nil {
		return nil, err
	}
	config.DisableProxyDiscovery = !canDiscover(ctx, cluster)
	return ythttp.NewClient(config)
}

// canDiscover reports whether the client should use discovery.
func canDiscover(ctx context.Context, cluster yt.ClusterURL) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	proxies, err := listProxies(ctx, cluster.Scheme, cluster.Address)
	if err != nil {
		return true // That is the client's default, and its first request will report the trouble if it lasts.
	}
	proxies = proxies[:min(len(proxies), maxProbes)]
	answers := make(chan bool, len(proxies))
	for _, proxy := range proxies {
		go func() {
			// Asking for the list again shows that it is a proxy which answers, and not some other service.
			listed, _ := listProxies(ctx, cluster.Scheme, proxy)
			answers <- len(listed) > 0
		}()
	}
	for range proxies {
		if <-answers {
			return true
		}
	}
	return false
}

// listProxies returns the proxies that host lists, which are none if its answer is not a list.
// It fails if there is no answer. It sends no token.
func listProxies(ctx context.Context, scheme, host string) ([]string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+host+"/hosts", nil)
	if err != nil {
		return nil, err
	}
	// Like the YTsaurus client, this one ignores HTTP_PROXY.
	client := http.Client{Timeout: probeTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // It was only read.
	var proxies []string
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&proxies); err != nil {
		return nil, nil
	}
	return proxies, nil
}
