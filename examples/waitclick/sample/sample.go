// Package sample holds the sample of examples/waitclick, for other commands that join it.
package sample

import _ "embed" // for the two files

// Hits is JSON Lines.
//
//go:embed hits.jsonl
var Hits string

// Actions is JSON Lines.
//
//go:embed actions.jsonl
var Actions string
