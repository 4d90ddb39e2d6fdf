// Package examples embeds those examples that need no cloud and no download, for `cmpd serve --demo`.
package examples

import "embed"

// Demo holds a folder for each, with its definitions in YAML files at the top.
//
//go:embed hello team-space workspaces
var Demo embed.FS
