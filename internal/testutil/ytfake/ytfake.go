// Package ytfake is a test double of a YTsaurus HTTP proxy on a loopback port, for the real ythttp client.
//
// It has sorted dynamic tables, tablet transactions with snapshots and write conflicts, one form of
// select, and a cluster's default limits. On demand it injects faults, moves tablets, restarts, and stands
// behind a balancer. It follows YTsaurus's documentation and what the client sends,
// and has not been compared with a cluster. It does not speak the client's default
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
	"slices"
	"sync"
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

	// A row may have RowVersions (65,535) that are younger than VersionLife (30 minutes). A cluster takes
	// more, and then fails to flush the tablet. The double refuses the commit, so that a test sees it.
	RowVersions int
	VersionLife time.Duration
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

	addr   string
	limits Limits

	mu        sync.Mutex
	listeners []*httptest.Server // nil after Close
	clients   []yt.Client
	proxies   int // how many there are; each has its number
	inject    func(command string) Fault
	tables    map[string]*table
	txs       map[string]*transaction
	delayed   []*transaction
	clock     int // rises with each start and commit of a transaction
	moved     int
	heaviest  int
	calls     map[string]int

	moveCode yterrors.ErrorCode
	moveLeft int // requests until the move of the tablets ends
	downLeft int // requests until the restart of the proxies ends
	refused  int // requests that all restarts have refused
}

// Start starts a server without tables, which the caller must close. Like httptest, it panics if it cannot.
func Start(limits Limits) *Server {
	s := &Server{tables: map[string]*table{}, txs: map[string]*transaction{}, calls: map[string]int{}, limits: Limits{
		TxRows:      cmp.Or(limits.TxRows, 100_000),
		TxDuration:  cmp.Or(limits.TxDuration, time.Minute),
		ValueBytes:  cmp.Or(limits.ValueBytes, 16<<20),
		SelectRows:  cmp.Or(limits.SelectRows, 1_000_000),
		RowVersions: cmp.Or(limits.RowVersions, 65_535),
		VersionLife: cmp.Or(limits.VersionLife, 30*time.Minute),
	}}
	s.addr = s.listen(s.newProxy())
	s.Client = s.NewClient(s.addr, false)
	return s
}

// NewClient returns a real client of an address of this server, which can reach nothing else. With discover,
// it asks that address for the proxies, and keeps each transaction on one of them. Close stops it.
func (s *Server) NewClient(addr string, discover bool) yt.Client {
	timeout := 20 * time.Second
	client, err := ythttp.NewClient(&yt.Config{
		Proxy: addr, Token: Token, DisableProxyDiscovery: !discover, CompressionCodec: yt.ClientCodecNone,
		LightRequestTimeout: &timeout,
		HTTPClient:          &http.Client{Transport: &http.Transport{DialContext: s.dial}},
	})
	if err != nil {
		s.Close()
		panic(fmt.Sprintf("ytfake: %v", err))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients = append(s.clients, client)
	return client
}

// dial connects only to this server, because the environment can give any proxy's name an alias. After Close
// it connects to nothing: a client may still ping, and the port may be someone else's by then.
func (s *Server) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	s.mu.Lock()
	closed := s.listeners == nil
	ours := slices.ContainsFunc(s.listeners, func(l *httptest.Server) bool {
		return l.Listener.Addr().String() == addr
	})
	s.mu.Unlock()
	if closed {
		return nil, net.ErrClosed
	}
	if !ours {
		addr = s.addr
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

// Close stops the clients and the server.
func (s *Server) Close() {
	s.mu.Lock()
	clients, listeners := s.clients, s.listeners
	s.clients, s.listeners = nil, nil
	s.mu.Unlock()
	for _, client := range clients {
		client.Stop()
	}
	for _, listener := range listeners {
		listener.Close()
	}
}

// Addr returns the host and port of the server's first proxy.
func (s *Server) Addr() string { return s.addr }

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

// HeaviestSelect returns the most bytes that the strings in the reply to one select have had.
func (s *Server) HeaviestSelect() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heaviest
}

func fail(code yterrors.ErrorCode, format string, args ...any) error {
	return &yterrors.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (s *Server) serve(proxy int, w http.ResponseWriter, r *http.Request) {
	command := path.Base(r.URL.Path)
	if command == "hosts" {
		writeHosts(w, r.Host)
		return
	}
	req, err := parse(r)
	s.mu.Lock()
	inject := s.inject
	s.mu.Unlock()
	fault := None
	if command != "ping_transaction" && command != "abort_transaction" {
		if inject != nil {
			fault = inject(command)
		}
		if s.refuseIfDown(w) {
			return
		}
	}
	var reply any
	if err == nil {
		req.proxy = proxy
		reply, err = s.execute(command, req, fault)
	}
	rows, isRows := reply.([]row)
	switch {
	case fault == HangUp:
		panic(http.ErrAbortHandler)
	case err != nil && len(rows) > 0: // The tablet went away while its rows were being sent.
		breakOff(w, rows, err)
	case err != nil:
		w.Header().Set("X-YT-Error", errorHeader(err))
		w.WriteHeader(http.StatusBadRequest)
	case fault == Trailer:
		breakOff(w, rows, errInjected)
	case isRows:
		writeRows(w, rows)
	case reply != nil:
		_ = yson.NewEncoder(w).Encode(reply) // It fails only if the client has gone.
	}
}

// breakOff sends half of the rows, and then the error in a trailer.
func breakOff(w http.ResponseWriter, rows []row, err error) {
	w.Header().Set("Trailer", "X-YT-Error")
	writeRows(w, rows[:len(rows)/2])
	w.Header().Set("X-YT-Error", errorHeader(err))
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
	header, _ := json.Marshal(coded) // It has only numbers and strings.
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
