// Command cmpd is the server and its client.
package main

import (
	"os"

	"cmpd/internal/cli"
)

func main() { os.Exit(cli.Main()) }
