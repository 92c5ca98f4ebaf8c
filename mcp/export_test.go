package mcp

// TrimSessions evicts sessions as the server does when it reaches maxSessions.
func (s *Server) TrimSessions(keepCount int) { s.trimSessions(keepCount) }
