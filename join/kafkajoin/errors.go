package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A passingError is a failure that time may cure, such as a broker's restart or the loss of a partition.
// The partition then starts again from its last commit. Every other error stops the run.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

func isPassing(err error) bool { return errors.As(err, new(passingError)) }

// brokerError describes a failed exchange with the brokers. It is passing unless they would always answer so.
func brokerError(err error, doing string, args ...any) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s: %w", fmt.Sprintf(doing, args...), err)
	if isAny(err,
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
		kerr.TransactionalIDAuthorizationFailed, kerr.SaslAuthenticationFailed, kerr.UnsupportedVersion,
		kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp,
		kerr.InvalidTopicException, kerr.InvalidTransactionTimeout, kerr.InvalidSessionTimeout, kerr.InvalidGroupID,
		kerr.InconsistentGroupProtocol, kerr.GroupMaxSizeReached, kerr.FencedInstanceID, kerr.PolicyViolation,
		kerr.UnsupportedCompressionType, kerr.OffsetMetadataTooLarge,
	) {
		return err
	}
	return passingError{err}
}

// guard calls f, which calls a user's function, and returns a panic as an error.
func guard(f func() error) (err error) {
	defer recoverInto(&err)
	return f()
}

// recoverInto, when it is deferred, turns a panic into an error with the stack.
func recoverInto(err *error) {
	if v := recover(); v != nil {
		*err = fmt.Errorf("panic: %v\n\n%s", v, debug.Stack())
	}
}

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// persist calls try until it succeeds, fails with an error that neither Kafka nor alsoOn says to retry, or ctx ends.
// franz-go repeats a request after a broken connection, but leaves most error codes in a response to its caller.
func persist(ctx context.Context, try func() error, alsoOn ...error) error {
	for wait := 10 * time.Millisecond; ; wait = min(2*wait, 250*time.Millisecond) {
		err := try()
		if err == nil || !kerr.IsRetriable(err) && !isAny(err, alsoOn...) {
			return err
		}
		if !sleep(ctx, wait) {
			return err
		}
	}
}

// sleep waits for d, and returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
