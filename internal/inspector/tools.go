package inspector

import (
	"github.com/wield/wield/internal/host"
)

// A toolView is what the page shows of a tool.
type toolView struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Schema      string `json:"schema"`
	Position    string `json:"position,omitempty"`
	ReadOnly    bool   `json:"readOnly"`
	Idempotent  bool   `json:"idempotent"`
	Approve     bool   `json:"approve"`
	Timeout     string `json:"timeout,omitempty"`
	Unrunnable  string `json:"unrunnable,omitempty"` // why the tool cannot run, and how to fix that
}

func newToolViews(h *host.Host) []toolView {
	positions := map[string]string{}
	for _, set := range h.Sets {
		for _, t := range set.Tools {
			positions[t.Name] = set.FormatPosition(t.Decl.Name.Pos())
		}
	}
	views := make([]toolView, len(h.Tools))
	for i, t := range h.Tools {
		traits := t.Traits()
		views[i] = toolView{
			Name: t.Name(), Description: t.Description(), Schema: string(t.Schema()), Position: positions[t.Name()],
			ReadOnly: traits.ReadOnly, Idempotent: traits.Idempotent, Approve: traits.Approve,
		}
		if traits.Timeout > 0 {
			views[i].Timeout = traits.Timeout.String()
		}
		if err := h.CheckRunnable(t); err != nil {
			views[i].Unrunnable = err.Error()
		}
	}
	return views
}
