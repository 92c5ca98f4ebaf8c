package provider

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/modelserver"
	"github.com/wield/wield/provider/local"
)

const localPrefix = "local"

// localStallTimeout is long, since a CPU can take a quarter of an hour to read a
// full context window, and concurrent requests wait in the server's queue.
const localStallTimeout = time.Hour

// openLocal starts a server and returns its model.
func (s *settings) openLocal(name string) (wield.Model, error) {
	name = cmp.Or(name, local.Default)
	server, err := modelserver.Start(context.Background(), name, local.Weights)
	if err != nil {
		return nil, err
	}
	s.baseURL, s.key, s.Name, s.StallTimeout = server.URL, &server.Key, name, cmp.Or(s.StallTimeout, localStallTimeout)
	v := newLlamaCppVendor(localPrefix)
	if server.IsOllama {
		v, name = newOllamaVendor(localPrefix), modelserver.OllamaModel
	}
	model, err := s.openModel(v, name)
	if err != nil {
		server.Close()
		return nil, err
	}
	return &localModel{model, server}, nil
}

// A localModel is a model that owns its server process.
type localModel struct {
	model  wield.Model
	server *modelserver.Server
}

func (m *localModel) String() string { return getModelName(m.model) }

func (m *localModel) Close() error { return m.server.Close() }

// Generate reports why the server process ended, where the inner model reports only a refused connection.
func (m *localModel) Generate(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	return func(yield func(wield.Event, error) bool) {
		var err error
		if m.server.Err() == nil { // after the server ends, another program may own its port
			err = forwardEvents(m.model.Generate(ctx, req), yield)
			if err == nil {
				return
			}
		}
		if exitErr := m.server.Err(); exitErr != nil && ctx.Err() == nil {
			err = &wield.ModelError{Kind: wield.KindOverloaded, Vendor: localPrefix, Err: exitErr}
		}
		yield(nil, cmp.Or(err, ctx.Err()))
	}
}
