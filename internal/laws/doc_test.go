// Package laws tests the eight laws of docs/semantics.md. Most tests draw random scenarios, play them through the
// library's exported API, and compare what comes out with package oracle, a batch join that shares no code with the library.
//
//  1. Batch equivalence: the results are those of a batch join of the accepted events.
//  2. Final: no result is repeated or contradicted, whatever the filter.
//  3. Prompt and repeatable: a result comes with the call that makes it certain, and always in the same order.
//  4. Chainable: no result is behind the output watermark, or behind the Hold of its timer.
//  5. Nothing left: state goes when the watermark has passed it, and a Runner has at most two timers for each key.
//  6. Any timer is safe: a host may merge timers, repeat them, round them up or deliver them late.
//  7. Accounted: each event has one verdict, and Stats counts it.
//  8. Cheap: the work for an event does not grow in proportion to the rows held.
//
// harness_test.go plays a scenario through a Runner, and check_test.go judges what it gave. Each of the other files
// varies one thing that must not matter, such as the store, the host, a restart or a disk.
//
// For a longer search, raise -rapid.checks. To repeat a failure, pass the -rapid.seed that it prints.
package laws
