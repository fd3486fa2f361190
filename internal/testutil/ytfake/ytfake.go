// Package ytfake is a test double of a YTsaurus HTTP proxy on a loopback port, for the real ythttp client.
//
// It has sorted dynamic tables, tablet transactions with snapshots and write conflicts, one form of
// select, a cluster's default limits, and faults on demand. It follows YTsaurus's documentation and what
// the client sends, and has not been compared with a cluster. It does not speak the client's default
// compression: a client of your own needs yt.ClientCodecNone or yt.ClientCodecGZIP.
package ytfake

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"go.ytsaurus.tech/yt/go/yson"
	"go.ytsaurus.tech/yt/go/yt"
	"go.ytsaurus.tech/yt/go/yt/ythttp"
	"go.ytsaurus.tech/yt/go/yterrors"
)

// Token is the only token that the server accepts. A request may also have none.
const Token = "ytfake"

// Limits are what the server enforces. A zero field means a cluster's default.
type Limits struct {
	TxRows     int           // rows written or deleted in a transaction: 100,000
	TxDuration time.Duration // from its start to its commit: a minute
	ValueBytes int           // of one string: 16 MiB
	SelectRows int           // rows that a select reads: 1,000,000
}

// A Fault is what goes wrong with one request.
type Fault int

// The faults.
const (
	None      Fault = iota
	Refuse          // the request fails and has no effect
	LoseReply       // it takes effect, but the reply is an error
	HangUp          // it takes effect, but the connection is closed; the client may repeat it after about 0.5 s
	Trailer         // a lookup or select sends half its rows, then an error in a trailer; else as Refuse
	Delay           // a commit fails for the client, but stays on its way until Land; else as Refuse
)

// A Server is the double. Its methods are safe for concurrent use.
type Server struct {
	// Client is a real client that can reach only this server.
	Client yt.Client

	http   *httptest.Server
	limits Limits
	closed atomic.Bool

	mu      sync.Mutex
	inject  func(command string) Fault
	tables  map[string]*table
	txs     map[string]*transaction
	delayed []*transaction
	clock   int // rises with each start and commit of a transaction
	moved   int
}

// Start starts a server without tables, which the caller must close. Like httptest, it panics if it cannot.
func Start(limits Limits) *Server {
	s := &Server{tables: map[string]*table{}, txs: map[string]*transaction{}, limits: Limits{
		TxRows:     cmp.Or(limits.TxRows, 100_000),
		TxDuration: cmp.Or(limits.TxDuration, time.Minute),
		ValueBytes: cmp.Or(limits.ValueBytes, 16<<20),
		SelectRows: cmp.Or(limits.SelectRows, 1_000_000),
	}}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	timeout := 20 * time.Second
	var err error
	s.Client, err = ythttp.NewClient(&yt.Config{
		Proxy: s.Addr(), Token: Token, DisableProxyDiscovery: true, CompressionCodec: yt.ClientCodecNone,
		LightRequestTimeout: &timeout,
		// The environment can give any proxy an alias, so the address alone would not keep the client here.
		HTTPClient: &http.Client{Transport: &http.Transport{
			DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
				if s.closed.Load() { // The client may still ping, and the port may be another's by now.
					return nil, net.ErrClosed
				}
				return new(net.Dialer).DialContext(ctx, network, s.Addr())
			},
		}},
	})
	if err != nil {
		s.http.Close()
		panic(fmt.Sprintf("ytfake: %v", err))
	}
	return s
}

// Close stops the client and the server.
func (s *Server) Close() {
	s.closed.Store(true)
	s.Client.Stop()
	s.http.Close()
}

// Addr returns the server's host and port.
func (s *Server) Addr() string { return s.http.Listener.Addr().String() }

// Inject has f choose the fault of each request from its command, such as "commit_transaction"; nil ends
// that. Pings, which the client sends in the background, and aborts are left out. The request waits for
// f, which may use the server meanwhile, and is then called for those requests too.
func (s *Server) Inject(f func(command string) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inject = f
}

// FailNext gives the fault to the next request with this command, and to no other. It replaces Inject's f.
func (s *Server) FailNext(command string, fault Fault) {
	s.Inject(func(c string) Fault {
		if c != command {
			return None
		}
		s.Inject(nil)
		return fault
	})
}

// Land lets the commits that [Delay] has held arrive. Each succeeds unless it conflicts.
func (s *Server) Land() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, tx := range s.delayed {
		_ = s.commit(tx) // Nobody waits for the reply.
	}
	s.delayed = nil
}

// Moved returns the number of rows read, written and deleted so far.
func (s *Server) Moved() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.moved
}

func fail(code yterrors.ErrorCode, format string, args ...any) error {
	return &yterrors.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	command := path.Base(r.URL.Path)
	if command == "hosts" {
		fmt.Fprintf(w, "[%q]", s.Addr())
		return
	}
	req, err := parse(r)
	s.mu.Lock()
	inject := s.inject
	s.mu.Unlock()
	fault := None
	if inject != nil && command != "ping_transaction" && command != "abort_transaction" {
		fault = inject(command)
	}
	var reply any
	if err == nil {
		reply, err = s.execute(command, req, fault)
	}
	rows, isRows := reply.([]row)
	switch {
	case fault == HangUp:
		panic(http.ErrAbortHandler)
	case err != nil:
		w.Header().Set("X-YT-Error", errorHeader(err))
		w.WriteHeader(http.StatusBadRequest)
	case fault == Trailer:
		w.Header().Set("Trailer", "X-YT-Error")
		writeRows(w, rows[:len(rows)/2])
		w.Header().Set("X-YT-Error", errorHeader(errInjected))
	case isRows:
		writeRows(w, rows)
	case reply != nil:
		_ = yson.NewEncoder(w).Encode(reply) // It fails only if the client has gone.
	}
}

var errInjected = errors.New("injected fault")

func (s *Server) execute(command string, req *request, fault Fault) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if tx := s.txs[req.Tx]; fault == Delay && command == "commit_transaction" && tx != nil {
		delete(s.txs, req.Tx) // It is too late to abort.
		s.delayed = append(s.delayed, tx)
	}
	if fault == Refuse || fault == Delay || fault == Trailer && command != "lookup_rows" && command != "select_rows" {
		return nil, errInjected
	}
	reply, err := s.command(command, req)
	if fault == LoseReply {
		return nil, errInjected
	}
	return reply, err
}

func parse(r *http.Request) (*request, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	if auth := r.Header.Get("Authorization"); auth != "" && auth != "OAuth "+Token {
		return nil, errors.New("wrong token")
	}
	params := []byte(r.Header.Get("X-YT-Parameters"))
	if r.Method == http.MethodPost {
		params, body = body, nil
	}
	req := new(request)
	if err := yson.Unmarshal(params, req); err != nil {
		return nil, err
	}
	return req, yson.Unmarshal(append(append([]byte{'['}, body...), ']'), &req.rows)
}

func errorHeader(err error) string {
	coded := &yterrors.Error{Code: yterrors.CodeGeneric, Message: err.Error()}
	errors.As(err, &coded)
	header, _ := json.Marshal(coded) // It has only a number and a string.
	return string(header)
}

func writeRows(w io.Writer, rows []row) {
	out := yson.NewWriterConfig(w, yson.WriterConfig{Format: yson.FormatBinary, Kind: yson.StreamListFragment})
	for _, r := range rows {
		if r == nil {
			out.Entity()
			continue
		}
		out.BeginMap()
		for name, v := range r {
			out.MapKeyString(name)
			out.Any(v)
		}
		out.EndMap()
	}
	_ = out.Finish() // It fails only if the client has gone.
}
