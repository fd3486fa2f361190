package ytfake

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"go.ytsaurus.tech/yt/go/yterrors"
)

// This file has what a live cluster does by itself: it moves tablets, restarts proxies and balances requests.

// MoveCodes returns the codes with which calls fail while a tablet moves or splits, or its node restarts.
// The generic code is among them, because older clusters tell a tablet's state only in the message.
func MoveCodes() []yterrors.ErrorCode {
	return []yterrors.ErrorCode{
		1701, 1702, 1703, 1704, 1712, 1713, 1721, 1725, 1735, 1736, 1740, 1742, 1743, 1744, 1745, 1746, 1747, 1748,
		yterrors.CodeGeneric,
	}
}

// MoveTablets starts a move of all tablets, which ends after so many requests for rows or for a table's state.
// Until then calls for rows fail with the code, half of the reads only in a trailer, and a table's tablet_state
// is not mounted although its expected_tablet_state is. A transaction that wrote before the move cannot commit.
func (s *Server) MoveTablets(code yterrors.ErrorCode, requests int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.moveCode, s.moveLeft = code, requests
	for _, tx := range s.txs {
		tx.stale = len(tx.writes) > 0
	}
}

// moving counts a request towards the end of a move, and returns the move's error if there is one.
func (s *Server) moving() error {
	if s.moveLeft == 0 {
		return nil
	}
	s.moveLeft--
	cause := &yterrors.Error{Code: s.moveCode, Message: "the tablet is moving"}
	if s.moveCode == yterrors.CodeGeneric {
		cause.Message = `Tablet 1-2-3-4 is in state "unmounting" while "mounted" expected`
	}
	causes := []*yterrors.Error{cause}
	return &yterrors.Error{Code: yterrors.CodeGeneric, Message: "the request failed", InnerErrors: causes}
}

// Restart makes the proxies forget their transactions, and be down for so many requests. Those have no effect,
// and end in turn with a closed connection, with a reply that breaks off, and with a balancer's status 503.
func (s *Server) Restart(requests int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.txs)
	s.downLeft = requests
}

// refuseIfDown ends the request, and returns true, if the proxies are restarting.
func (s *Server) refuseIfDown(w http.ResponseWriter) bool {
	s.mu.Lock()
	down, turn := s.downLeft > 0, s.refused
	if down {
		s.downLeft--
		s.refused++
	}
	s.mu.Unlock()
	switch {
	case !down:
		return false
	case turn%3 == 2:
		http.Error(w, "no proxy is up", http.StatusServiceUnavailable)
		return true
	case turn%3 == 1:
		_ = http.NewResponseController(w).Flush() // It fails only if the client has gone.
	}
	panic(http.ErrAbortHandler)
}

// Calls returns how many requests with this command have been carried out or refused by the cluster itself.
func (s *Server) Calls(command string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[command]
}

// A Listing is what a balancer answers to a client that looks for the proxies behind it.
type Listing int

// The listings.
const (
	Reachable   Listing = iota // the proxies' own addresses
	Unreachable                // an address that hangs up on everyone, like a proxy seen from outside its network
	Missing                    // status 404
)

// StartBalancer starts more proxies of the same cluster, and a balancer that gives each request to the next
// of them. It returns the balancer's address. A transaction is known only to the proxy that began it.
func (s *Server) StartBalancer(proxies int, listing Listing) string {
	var addresses []string
	var handlers []http.HandlerFunc
	for range proxies {
		serve := s.newProxy()
		handlers = append(handlers, serve)
		addresses = append(addresses, s.listen(serve))
	}
	if listing == Unreachable {
		addresses = []string{s.listen(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })}
	}
	var turn atomic.Int64
	return s.listen(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/hosts":
			handlers[turn.Add(1)%int64(proxies)](w, r)
		case listing == Missing:
			http.NotFound(w, r)
		default:
			writeHosts(w, addresses...)
		}
	})
}

// newProxy returns the handler of a proxy that has transactions of its own.
func (s *Server) newProxy() http.HandlerFunc {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.proxies++
	proxy := s.proxies
	return func(w http.ResponseWriter, r *http.Request) { s.serve(proxy, w, r) }
}

// listen serves a new loopback port until Close, and returns its address.
func (s *Server) listen(serve http.HandlerFunc) string {
	server := httptest.NewServer(serve)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, server)
	return server.Listener.Addr().String()
}

func writeHosts(w http.ResponseWriter, addresses ...string) {
	_ = json.NewEncoder(w).Encode(addresses) // It fails only if the client has gone.
}
