//go:build !flow_old_sdk

package flow

// AddMessageOptions are the SDK's options for one message. A join passes none.
type AddMessageOptions struct{}

// An OutputCollector takes the messages and timers that come from one set of parents. This is the
// interface of the released SDK. The build tag flow_old_sdk selects that of its earlier revisions.
type OutputCollector interface {
	AddMessage(Message, ...AddMessageOptions)
	AddTimer(TimerRequest)
	WithParentIDs(...string) OutputCollector
}

// AddMessage adds an output.
func (g *Group) AddMessage(m Message, options ...AddMessageOptions) {
	if len(options) > 1 {
		panic("flow: AddMessage takes at most one set of options")
	}
	g.add(m)
}
