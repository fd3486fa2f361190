//go:build flow_old_sdk

package flow

// An OutputCollector takes the messages and timers that come from one set of parents. This is the
// interface of the SDK's early revisions, whose AddMessage takes no options.
type OutputCollector interface {
	AddMessage(Message)
	AddTimer(TimerRequest)
	WithParentIDs(...string) OutputCollector
}

// AddMessage adds an output.
func (g *Group) AddMessage(m Message) { g.add(m) }
