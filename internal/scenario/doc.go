// Package scenario holds the model tier's tests: the real handlers and the
// shipped state machine, on virtual time, against the model in package sim.
package scenario
