// Command reconcile runs the states of the state machine.
package main

import "github.com/belay-aws/belay/internal/app"

func main() { app.Serve((*app.App).Reconcile) }
