package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const (
	vendorDir  = "scripted"
	commandDir = "../../cmd/wield"
)

// buildPrograms compiles the vendor and the cells' programs into binDir. It builds them
// sequentially and at low priority, since a peer can take minutes. The go command does
// not relink a program that is up to date.
func buildPrograms(ctx context.Context, binDir string, cells []*cell, progress io.Writer) error {
	dirs := []string{vendorDir}
	for _, c := range cells {
		if !slices.Contains(dirs, c.dir) {
			dirs = append(dirs, c.dir)
		}
	}
	for _, dir := range dirs {
		fmt.Fprintln(progress, "building", dir)
		command := []string{"go", "build", "-buildvcs=false", "-o", getProgramPath(binDir, dir), "."}
		if runtime.GOOS != "windows" {
			command = append([]string{"nice"}, command...)
		}
		if err := runCommand(ctx, dir, progress, progress, command...); err != nil {
			return err
		}
	}
	return nil
}

// getProgramPath returns the path in binDir of the program whose source is in dir.
func getProgramPath(binDir, dir string) string {
	name := strings.ReplaceAll(strings.TrimPrefix(dir, "../../"), "/", "-")
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(binDir, name)
}

func runCommand(ctx context.Context, dir string, stdout, stderr io.Writer, command ...string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, stdout, stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s in %s: %w", strings.Join(command, " "), dir, err)
	}
	return nil
}
