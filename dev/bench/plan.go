package main

import (
	"slices"
	"time"

	"github.com/wield/wield/dev/bench/driver"
)

// The clients that are not peers.
const (
	floorClient  = "floor"
	agentClient  = "wield"
	manualClient = "wield-manual"
)

type client struct {
	name, dir string
	wires     []driver.Wire
}

func (c client) supportsWorkload(workload string) bool {
	switch workload {
	case "resume":
		return c.name == agentClient
	case "overlap":
		return c.name != floorClient // the floor runs no tool, so it would finish before the theoretical minimum
	}
	return true
}

var (
	allWires  = []driver.Wire{driver.Chat, driver.Anthropic, driver.Responses, driver.Gemini}
	peerWires = []driver.Wire{driver.Chat, driver.Anthropic}

	clients = []client{
		{floorClient, "clients/floor", allWires},
		{agentClient, "clients/wield", allWires},
		{manualClient, "clients/wield", peerWires},
		{"go-openai", "peers/go-openai", []driver.Wire{driver.Chat}},
		{"openai-go", "peers/openai-go", []driver.Wire{driver.Chat}},
		{"anthropic-sdk-go", "peers/anthropic-sdk-go", []driver.Wire{driver.Anthropic}},
		{"eino", "peers/eino", peerWires},
		{"fantasy", "peers/fantasy", peerWires},
	}
)

// A cell is one client in one workload on one wire: a row of the table.
type cell struct {
	Workload string      `json:"workload"`
	Wire     driver.Wire `json:"wire,omitempty"` // empty if the workload uses no model
	Client   string      `json:"client"`

	Samples         []driver.Sample `json:"samples,omitempty"`
	Median          driver.Sample   `json:"median,omitzero"`
	Verdicts        []verdict       `json:"targets,omitempty"`
	ExceededTimeout float64         `json:"over_seconds,omitempty"` // the timeout in seconds, if a peer exceeded it
	Failure         string          `json:"failure,omitempty"`

	dir     string        // the source directory of the client's program
	cpuTime time.Duration // the total CPU time of the timed samples so far
}

func (c *cell) isPeer() bool {
	return c.Client != floorClient && c.Client != agentClient && c.Client != manualClient
}

// isActive reports whether the cell has neither failed nor timed out.
func (c *cell) isActive() bool { return c.Failure == "" && c.ExceededTimeout == 0 }

// planCells returns the cells that o selects, in the table's order.
func planCells(o options) []*cell {
	var cells []*cell
	for _, w := range driver.Workloads() {
		if !slices.Contains(o.workloads, w.Name) {
			continue
		}
		if w.TurnCount == 0 {
			if slices.Contains(o.clients, agentClient) {
				cells = append(cells, &cell{Workload: w.Name, Client: agentClient, dir: map[string]string{"define": "clients/wield", "gen": commandDir}[w.Name]})
			}
			continue
		}
		for _, wire := range allWires {
			for _, c := range clients {
				isSelected := slices.Contains(o.wires, string(wire)) && slices.Contains(o.clients, c.name)
				if isSelected && slices.Contains(c.wires, wire) && c.supportsWorkload(w.Name) {
					cells = append(cells, &cell{Workload: w.Name, Wire: wire, Client: c.name, dir: c.dir})
				}
			}
		}
	}
	return cells
}

// groupByWorkload splits cells, which are in the table's order, into one group for each workload.
func groupByWorkload(cells []*cell) [][]*cell {
	var groups [][]*cell
	for i, c := range cells {
		if i == 0 || c.Workload != cells[i-1].Workload {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], c)
	}
	return groups
}
