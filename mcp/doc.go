// Package mcp is a client and a server for the Model Context Protocol.
//
// # Using a server's tools
//
// [Connect] starts or connects to servers, and [Client.Tools] returns their tools
// as [wield.Tool] values. [ReadConfig] reads the "mcpServers" file of Claude
// Desktop, Cursor or VS Code.
//
// Unless [Config.Trusted] is set, each of a server's tools is treated as having side
// effects. A server that the client starts does not inherit this program's API keys.
// If it exits, its running calls fail and are not retried; the next call restarts it.
//
// # Serving tools
//
// [NewServer] serves an agent's tools on standard input and output, or as an
// [net/http.Handler]. Each call goes through [wield.Binding.Call], so validation,
// limits, private errors, permission, approval and hooks apply as in a run.
package mcp
