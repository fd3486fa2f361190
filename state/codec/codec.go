// Package codec lets a join store types that it could not store by itself.
package codec

// A Set says how to store particular types. It is immutable, and a nil *Set is the defaults.
type Set struct{}
