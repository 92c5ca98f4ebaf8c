package wield

import "encoding/json"

// A Decision approves or denies one call that waits for approval. The zero value denies.
type Decision struct {
	ID     string          `json:"id"` // the call's id
	Allow  bool            `json:"allow"`
	Reason string          `json:"reason,omitempty"` // the reason for a denial, which is sent to the model
	Args   json.RawMessage `json:"args,omitempty"`   // if set, replaces the arguments of an allowed call
}

// Allow approves the call with the given id, with exactly the arguments in [Result.Pending].
func Allow(id string) Decision { return Decision{ID: id, Allow: true} }

// Deny rejects the call with the given id, and sends reason to the model.
func Deny(id, reason string) Decision { return Decision{ID: id, Reason: reason} }

// Edit approves the call with the given id and replaces its arguments. They are
// validated as the model's were, and the result tells the model about the change.
func Edit(id string, args []byte) Decision { return Decision{ID: id, Allow: true, Args: args} }
