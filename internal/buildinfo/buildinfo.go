// Package buildinfo holds what the build stamps into each program.
package buildinfo

// Version is set by the Makefile, through the linker.
var Version = "dev"
