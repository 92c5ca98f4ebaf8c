// Package doctest holds the tests of the repository's Markdown files.
package doctest
