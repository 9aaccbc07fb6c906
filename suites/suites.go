// Package suites holds the files of the built-in suites, one folder a suite.
package suites

import "embed"

// Files has every file of every folder here, as "SUITE/FILE".
//
//go:embed */*
var Files embed.FS
