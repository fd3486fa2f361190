package ytstate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.ytsaurus.tech/yt/go/yterrors"
)

// patience says for how long a Backend tries again. Tests lower it.
type patience struct {
	budget       time.Duration // for one transaction or read, over all its attempts
	firstContact time.Duration // the same for network errors before the address has ever answered
	attempt      time.Duration // for one attempt; a cluster ends a transaction after a minute anyway
	longestPause time.Duration
}

func defaultPatience() patience {
	return patience{
		budget: 10 * time.Minute, firstContact: 3 * time.Second,
		attempt: 2 * time.Minute, longestPause: 5 * time.Second,
	}
}

// maxLostInARow is how many transactions in a row a proxy may fail to know before we blame a balancer.
// A restart loses only the one transaction that was open.
const maxLostInARow = 12

var (
	// errCut stands for an error that the client has dropped, as it does when a reply fails before its first row.
	errCut = errors.New("a reply was cut short")
	// errNotReady is the failure of an attempt that only has to wait.
	errNotReady = errors.New("the table is not mounted yet")
)

// passingCodes are the errors that end by themselves on a healthy cluster.
var passingCodes = []yterrors.ErrorCode{
	// A tablet is moving or splitting, or its node is restarting or overloaded.
	yterrors.CodeNoSuchTablet, yterrors.CodeTabletNotMounted, yterrors.CodeAllWritesDisabled,
	yterrors.CodeInvalidMountRevision, yterrors.CodeInvalidTabletState, yterrors.CodeTableMountInfoNotReady,
	yterrors.CodeRowIsBlocked, yterrors.CodeBlockedRowWaitTimeout, yterrors.CodeNoSuchDynamicStore,
	yterrors.CodeNoSuchCell, yterrors.CodeRequestThrottled, yterrors.CodeChunkIsNotPreloaded,
	yterrors.CodeCellHasNoAssignedPeers, yterrors.CodeTabletServantIsNotActive, yterrors.CodeNoInSyncReplicas,
	// The client has no names for these yet. They have the same causes, and include TabletResharded (1747) and
	// ReadOnlySmoothMovementStage (1748).
	1742, 1743, 1744, 1745, 1746, 1747, 1748,
	// The proxy cannot reach a node, or is being taken out of service.
	yterrors.CodeTimeout, yterrors.CodeTransportError, yterrors.CodeNoSuchService, yterrors.CodeUnavailable,
	yterrors.CodeRPCRequestQueueSizeLimitExceeded, yterrors.CodeRequestQueueSizeLimitExceeded,
	yterrors.CodePeerBanned, yterrors.CodeProxyBanned,
	// A conflict may be with a rival or with an earlier attempt of our own. The next attempt reads which it was.
	yterrors.CodeTransactionLockConflict,
}

// betweenStates matches the error that has the code 1744 on newer clusters, and no code on older ones.
var betweenStates = regexp.MustCompile(`Tablet .* is in state `)

// retry calls attempt until it succeeds, fails for a reason that will not pass, or runs out of time.
// An attempt that failed may still have taken effect, so it must be safe to carry out twice.
func (b *Backend) retry(ctx context.Context, attempt func(context.Context) error) error {
	start, pause, lost := time.Now(), time.Millisecond, 0
	var previous error
	for {
		// Cancelling also ends the pings of a transaction. One that is left open holds no locks, and expires.
		attemptCtx, cancel := context.WithTimeout(ctx, b.patience.attempt)
		err := attempt(attemptCtx)
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return stopped(ctx, previous)
		}
		previous = err

		switch spent := time.Since(start); {
		case isLostTransaction(err):
			lost++
			if lost == maxLostInARow {
				return fmt.Errorf("%d transactions in a row were unknown to the proxy, so its address is probably "+
					"a balancer: turn the client's proxy discovery on, where the proxies that /hosts lists can be "+
					"reached, or give the address of a single proxy: %w", lost, err)
			}
			pause = min(pause, 20*time.Millisecond) // Waiting would not bring the transaction back.
		case isNetworkError(err) && !b.answered && spent > b.patience.firstContact:
			return fmt.Errorf("no proxy answers: check the address, and if the proxies that its /hosts lists "+
				"cannot be reached from here, turn the client's proxy discovery off and give the address of "+
				"a single proxy: %w", err)
		case !isNetworkError(err) && !passes(err):
			return err
		case spent > b.patience.budget:
			return fmt.Errorf("still failing after %v: %w", b.patience.budget, err)
		default:
			lost = 0
		}
		// The random part keeps many jobs from all coming back at the same moment.
		if sleep(ctx, pause/2+rand.N(pause)) != nil {
			return stopped(ctx, err)
		}
		pause = min(2*pause, b.patience.longestPause)
	}
}

// stopped returns the context's error, together with the failure that was being retried, if there was one.
func stopped(ctx context.Context, failure error) error {
	if failure == nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w while trying again after: %w", ctx.Err(), failure)
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// isLostTransaction reports whether the proxy did not know our transaction. It may have restarted, or be another
// proxy than the one that began it, or the client may have repeated a commit whose reply was lost.
func isLostTransaction(err error) bool {
	// If a ping finds this out first, the client fails the next call with an error that it does not export.
	return yterrors.ContainsErrorCode(err, yterrors.CodeNoSuchTransaction) ||
		strings.HasSuffix(err.Error(), "transaction is already aborted")
}

// isNetworkError reports whether a request or its reply did not get through.
func isNetworkError(err error) bool {
	var netErr net.Error // This includes a deadline of the attempt or of the client.
	var httpErr *yterrors.HTTPError
	if errors.As(err, &httpErr) {
		gateway := []int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
		return slices.Contains(gateway, httpErr.StatusCode)
	}
	// When a read gets such a status, the client loses it, and reports only that it could not read the body.
	if strings.Contains(err.Error(), "failed to read http response body") {
		return true
	}
	return errors.As(err, &netErr) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe)
}

func passes(err error) bool {
	return errors.Is(err, errCut) || errors.Is(err, errNotReady) || yterrors.ContainsMessageRE(err, betweenStates) ||
		slices.ContainsFunc(passingCodes, func(c yterrors.ErrorCode) bool { return yterrors.ContainsErrorCode(err, c) })
}
