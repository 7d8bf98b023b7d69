// Package stepfunctions embeds the state machine, so that tests run the
// definition that ships.
package stepfunctions

import _ "embed"

// Parent is the definition, with its ${…} substitutions unfilled.
//
//go:embed parent.asl.json
var Parent []byte
