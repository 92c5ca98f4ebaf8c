// Package mcp tests wield's MCP client against the official reference servers,
// and its server with the official TypeScript and Python clients.
//
// The tests need "npm ci" in this directory, and the variable WIELD_PYTHON set
// to an interpreter that has requirements.txt installed.
package mcp
