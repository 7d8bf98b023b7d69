// Command customresource stores CloudFormation's requests.
package main

import "github.com/belay-aws/belay/internal/app"

func main() { app.Serve((*app.App).CustomResource) }
