// A module of its own, so that the library does not depend on the Flow SDK. Run `go mod tidy` before the first build.
module github.com/streamjoin/streamjoin/examples/waitclick/companion

go 1.26.0

require (
	github.com/streamjoin/streamjoin v0.0.0
	go.ytsaurus.tech/yt/go/flow v0.3.0
)

replace github.com/streamjoin/streamjoin => ../../..
