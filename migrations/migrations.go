// Package migrations embeds the schema. A released file is never edited: a change is a new file,
// which must be able to run within a transaction, as a restore runs it.
package migrations

import "embed"

// Files holds the migrations, in goose's format.
//
//go:embed *.sql
var Files embed.FS
