// Command sweep makes up for lost events, stalled work and drift, every minute.
package main

import "github.com/belay-aws/belay/internal/app"

func main() { app.Serve((*app.App).Sweep) }
