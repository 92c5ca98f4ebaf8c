package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"strconv"
	"sync"

	"github.com/wield/wield"
)

//go:embed bind_tools.py
var pythonScript string

// A langChainModel is a model whose requests are sent and parsed by LangChain, in a Python subprocess.
type langChainModel struct {
	mu     sync.Mutex
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *json.Decoder
}

func startLangChain(ctx context.Context, python string, s endpoint) (*langChainModel, error) {
	cmd := exec.CommandContext(ctx, python, "-c", pythonScript, s.url, modelName, strconv.Itoa(maxTokens))
	cmd.Env = append(os.Environ(), "SERVER_KEY="+s.key, "LANGSMITH_TRACING=false", "LANGCHAIN_TRACING_V2=false")
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &langChainModel{cmd: cmd, stdin: stdin, stdout: json.NewDecoder(stdout)}, cmd.Start()
}

func (m *langChainModel) Close() error { return errors.Join(m.stdin.Close(), m.cmd.Wait()) }

func (m *langChainModel) Generate(_ context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	return func(yield func(wield.Event, error) bool) { yield(m.generateReply(req)) }
}

func (m *langChainModel) generateReply(req *wield.Request) (wield.Event, error) {
	type object = map[string]any
	var messages, tools []object
	for _, message := range req.Messages {
		messages = append(messages, object{"role": message.Role(), "content": message.Text()})
	}
	for _, t := range req.Tools {
		tools = append(tools, object{"name": t.Name(), "description": t.Description(), "parameters": t.Schema()})
	}
	var response struct {
		Error, Text string
		Calls       []struct{ Name, Args string }
		Truncated   bool
		Usage       wield.Usage
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := json.NewEncoder(m.stdin).Encode(object{"messages": messages, "tools": tools, "choice": req.Choice}); err != nil {
		return nil, fmt.Errorf("write to Python: %w", err)
	}
	if err := m.stdout.Decode(&response); err != nil {
		return nil, fmt.Errorf("read from Python: %w", err)
	}
	if response.Error != "" {
		return nil, errors.New(response.Error)
	}
	parts := []wield.Part{wield.Text(response.Text)}
	for _, call := range response.Calls {
		parts = append(parts, wield.ToolCall{Name: call.Name, Args: []byte(call.Args)})
	}
	reply := &wield.Reply{Message: wield.NewMessage(wield.RoleAssistant, parts...), Usage: response.Usage, Finish: wield.FinishStop}
	// LangChain returns the calls of a truncated reply, so they are scored.
	if response.Truncated && len(response.Calls) == 0 {
		reply.Finish = wield.FinishLength
	}
	return reply, nil
}
