// Package ytclient makes a YTsaurus client from the address that a user gives on a command line.
package ytclient

import (
	"strings"
	"time"

	"go.ytsaurus.tech/yt/go/yt"
	"go.ytsaurus.tech/yt/go/yt/ythttp"
)

// New returns a client of the HTTP proxy at address, which is a host, host:port or a URL. It takes its token
// from YT_TOKEN or ~/.yt/token. The caller must stop it.
//
// With discovery the client talks to the proxies that the address lists, as it must behind a balancer. Without, it
// sends everything to the address, as it must if the listed names cannot be reached, such as from outside Docker.
func New(address string, discovery bool) (yt.Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address // Otherwise the client completes a short name with a domain of its own.
	}
	timeout := 30 * time.Second
	return ythttp.NewClient(&yt.Config{
		Proxy:                 address,
		UseTLS:                strings.HasPrefix(address, "https://"),
		DisableProxyDiscovery: !discovery,
		ReadTokenFromFile:     true,
		CompressionCodec:      yt.ClientCodecGZIP,
		LightRequestTimeout:   &timeout,
	})
}
