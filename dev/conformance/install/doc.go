// Package install tests that a new user can install the committed code by following the README.
package install
