package ytstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/ypath"
	"go.ytsaurus.tech/yt/go/yt"
	"go.ytsaurus.tech/yt/go/yterrors"
)

// Open returns the backend on the table at path, such as //home/project/join_state. It creates the table
// and its directories if they are missing, mounts it if it is unmounted, and waits until it can be used: for
// at most ten minutes, or until ctx ends. Anything else at path is refused untouched, with [ErrCorrupt].
//
// If the client's address is a balancer in front of several proxies, leave the client's proxy discovery on,
// because only the proxy that began a transaction knows it. The client stays the caller's to stop.
func Open(ctx context.Context, client yt.Client, path ypath.Path) (*Backend, error) {
	return open(ctx, &Backend{client: client, path: path})
}

// OpenReadOnly returns a backend that only reads the table at path, for looking into a checkpoint or copying it.
// It creates, mounts and writes nothing, and fences nobody off, so the job may go on running. Its Load gives
// the last commit before the call, and its Commit fails. A missing table is an error that matches [fs.ErrNotExist].
func OpenReadOnly(ctx context.Context, client yt.Client, path ypath.Path) (*Backend, error) {
	return open(ctx, &Backend{client: client, path: path, readOnly: true})
}

// plainPath matches the path of a node. It leaves out those that YPath reads as something more, such as
// a range of rows or an attribute.
var plainPath = regexp.MustCompile(`^/(/([^\\/@&*[{]|\\.)+)+$`)

func open(ctx context.Context, b *Backend) (*Backend, error) {
	b.limits, b.patience, b.pacer = defaultLimits(), defaultPatience(), defaultPacer()
	if b.client == nil {
		return nil, b.wrap("open", errors.New("the client is nil"))
	}
	if !plainPath.MatchString(string(b.path)) {
		return nil, b.wrap("open", errors.New(`the path must have the form //dir/table, `+
			`with a \ before any of \ @ & * [ { in a name`))
	}
	if err := b.retry(ctx, b.ensureExists); err != nil {
		return nil, b.wrap("open", err)
	}
	if err := b.retry(ctx, b.ensureMounted); err != nil {
		return nil, b.wrap("open", err)
	}
	// Requests for rows may go to other proxies, which the client finds by discovery. Those have yet to answer.
	b.answered = false
	return b, nil
}

func (b *Backend) ensureExists(ctx context.Context) error {
	// Asking first lets a user who may not create tables open one that exists.
	exists, err := b.client.NodeExists(ctx, b.path, nil)
	if err != nil {
		return err
	}
	b.answered = true
	if exists {
		return nil
	}
	if b.readOnly {
		return fmt.Errorf("there is no such table: %w", fs.ErrNotExist)
	}
	_, err = b.client.CreateNode(ctx, b.path, yt.NodeTable, &yt.CreateNodeOptions{
		Recursive:  true,
		Attributes: map[string]any{"dynamic": true, "schema": tableSchema()},
	})
	if yterrors.ContainsErrorCode(err, yterrors.CodeAlreadyExists) { // A rival, or an earlier attempt, has made it.
		return nil
	}
	return err
}

// ensureMounted checks that the table is ours, and fails with errNotReady until it is mounted.
func (b *Backend) ensureMounted(ctx context.Context) error {
	var node struct {
		Dynamic  bool          `yson:"dynamic"`
		Schema   schema.Schema `yson:"schema"`
		State    string        `yson:"tablet_state"`
		Expected string        `yson:"expected_tablet_state"`
	}
	options := &yt.GetNodeOptions{Attributes: []string{"dynamic", "schema", "tablet_state", "expected_tablet_state"}}
	if err := b.client.GetNode(ctx, b.path.Attrs(), &node, options); err != nil {
		return err
	}
	// The expected state is the one that a user last asked for. While the cluster moves a tablet, only the
	// actual state differs from it, and a mount would then disturb the move.
	expected := cmp.Or(node.Expected, node.State)
	readable := expected == yt.TabletMounted || expected == yt.TabletFrozen
	switch {
	case !node.Dynamic:
		return corrupt("it is not a dynamic table")
	case !node.Schema.Equal(tableSchema()):
		return corrupt("it has another schema")
	case expected == yt.TabletFrozen && !b.readOnly:
		return errors.New("the table is frozen, and takes no writes until you unfreeze it")
	case readable && node.State == expected:
		return nil
	case !readable && b.readOnly:
		return fmt.Errorf("the table is %s, and cannot be read until you mount it", expected)
	case !readable:
		if err := b.client.MountTable(ctx, b.path, nil); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: its tablet_state is %s", errNotReady, node.State)
}
