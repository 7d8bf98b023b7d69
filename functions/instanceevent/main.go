// Command instanceevent takes in EC2 and Auto Scaling events.
package main

import "github.com/belay-aws/belay/internal/app"

func main() { app.Serve((*app.App).InstanceEvent) }
