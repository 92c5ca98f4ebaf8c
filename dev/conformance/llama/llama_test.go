package llama

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/mcp"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/provider/local"
	"github.com/wield/wield/wieldtest"
)

const tinyModel = "HuggingFaceTB/SmolLM2-135M-Instruct"

// useServer makes package local run program, "llama-server" or "ollama". It skips the test if tinyModel is unavailable.
func useServer(t *testing.T, program string) {
	t.Helper()
	cache, err := local.Dir()
	if err != nil {
		t.Fatal(err)
	}
	path, err := exec.LookPath(program)
	if err != nil {
		if path, err = exec.LookPath(filepath.Join(cache, "ollama", "bin", program)); err != nil {
			testenv.SkipOrFail(t, program)
		}
	}
	t.Setenv("WIELD_LLAMA_SERVER", "")
	t.Setenv("WIELD_"+strings.ToUpper(strings.ReplaceAll(program, "-", "_")), path)
	// One thread is equally fast on a loaded machine, and makes the output deterministic.
	t.Setenv("LLAMA_ARG_THREADS", cmp.Or(os.Getenv("LLAMA_ARG_THREADS"), "1"))
	if files, _ := filepath.Glob(filepath.Join(cache, "models", tinyModel, "*.gguf")); len(files) == 0 && os.Getenv("WIELD_TEST_STRICT") == "" {
		t.Skip("needs " + tinyModel + ", which is downloaded if WIELD_TEST_STRICT is set")
	}
}

// loadWeatherTools returns the tools of examples/weather through MCP, because a main package cannot be imported.
func loadWeatherTools(t *testing.T) []*wield.Tool {
	t.Helper()
	env := map[string]string{} // the go command needs more variables than an MCP server inherits
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); name != "" {
			env[name] = value
		}
	}
	client, err := mcp.Connect(t.Context(), mcp.Config{
		Command: "go", Args: []string{"tool", "wield", "mcp", "./examples/weather"},
		Dir: testenv.GetRootDir(), Env: env, StartTimeout: 5 * time.Minute, Trusted: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client.Tools(t.Context())
}

func TestWeatherOnEachWire(t *testing.T) {
	useServer(t, "llama-server")
	t.Setenv("LLAMA_ARG_CHAT_TEMPLATE_FILE", "testdata/tools.jinja") // the model's own template does not support tools
	server, err := local.Start(t.Context(), tinyModel)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	tools, err := wield.Select(loadWeatherTools(t), "get_weather") // the model is too small to choose between two
	if err != nil {
		t.Fatal(err)
	}
	newAgent := func(t *testing.T, prefix string, opts ...provider.Option) wield.Agent {
		llm, err := provider.Open(prefix+":"+server.Model, append([]provider.Option{
			provider.BaseURL(server.URL + "/v1"), provider.APIKey(server.Key), provider.Temperature(0), provider.MaxTokens(1024),
		}, opts...)...)
		if err != nil {
			t.Fatal(err)
		}
		return wield.Agent{Model: llm, Tools: tools, MaxSteps: 3}
	}

	for _, prefix := range []string{"openai-chat", "openai", "anthropic"} {
		for mode, run := range map[string]runFunc{"blocking": runBlocking, "streaming": runStreaming} {
			t.Run(prefix+"/"+mode, func(t *testing.T) {
				assertToolRun(t, newAgent(t, prefix), run, "杭州今天天气如何？", "get_weather", "22")
			})
		}
		t.Run(prefix+"/wrong key", func(t *testing.T) {
			_, err := newAgent(t, prefix, provider.APIKey("wrong")).Run(t.Context(), wield.User("Hello"))
			if e, ok := errors.AsType[*wield.ModelError](err); !ok || e.Kind != wield.KindAuth {
				t.Errorf("got %v, expected an auth error", err)
			}
		})
	}
}

func TestOpenLocal(t *testing.T) {
	for program, threadOption := range map[string]provider.Option{"llama-server": nil, "ollama": provider.Field("options", map[string]int{"num_thread": 1})} {
		t.Run(program, func(t *testing.T) {
			useServer(t, program)
			t.Setenv("LLAMA_ARG_CTX_SIZE", "2048")
			t.Setenv("OLLAMA_CONTEXT_LENGTH", "2048")
			llm, err := provider.Open("local:"+tinyModel, provider.Temperature(0), provider.MaxTokens(256), threadOption)
			if err != nil {
				t.Fatal(err)
			}
			defer llm.(io.Closer).Close()
			if got := fmt.Sprint(llm); got != "local:"+tinyModel {
				t.Errorf("the model prints as %s, expected its spec", got)
			}

			// The model's template has no tools, so the call is prompted, and only the grammar makes it valid.
			tools := loadWeatherTools(t)
			reply, err := wield.BindTools(llm, tools...).WithChoice(wield.ChooseTool("get_weather")).Invoke(t.Context(), wield.User("杭州今天天气如何？"))
			if err != nil {
				t.Fatal(err)
			}
			if answer, err := wield.BindTools(nil, tools...).Call(t.Context(), reply.ToolCalls()[0]); err != nil {
				t.Errorf("the call %v returned %v: %v", reply.ToolCalls(), answer, err)
			}

			// This request has no tools, so a correct answer shows that the conversion preserved the weights.
			agent := wield.Agent{Model: llm}
			result, err := runStreaming(t.Context(), agent, wield.User("What is the capital of France?"))
			if err != nil || !strings.Contains(result.Text(), "Paris") {
				t.Errorf("got %q, %v; expected Paris", result.Text(), err)
			}

			_, err = agent.Run(t.Context(), wield.User(strings.Repeat("word ", 9000)), wield.NewMessage(wield.RoleAssistant, wield.Text("Yes.")), wield.User("Hello"))
			if e, ok := errors.AsType[*wield.ModelError](err); !ok || e.Kind != wield.KindContextLength {
				t.Errorf("a history that exceeds the context window: got %v, expected KindContextLength", err)
			}

			llm.(io.Closer).Close()
			if _, err := agent.Run(t.Context(), wield.User("Hello")); !strings.Contains(fmt.Sprint(err), "has ended") {
				t.Errorf("after Close: got %v, expected an error that says the server has ended", err)
			}
		})
	}
}

// Ollama rejects native tools on the Responses API, so the provider falls back to prompted calls.
func TestOllamaServesAnyModelName(t *testing.T) {
	useServer(t, "ollama")
	server, err := local.Start(t.Context(), tinyModel)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	llm, err := provider.Open("openai:qwen", provider.BaseURL(server.URL+"/v1"), provider.APIKey(server.Key), provider.Temperature(0), provider.MaxTokens(256))
	if err != nil {
		t.Fatal(err)
	}
	reply, err := wield.BindTools(llm, loadWeatherTools(t)...).WithChoice(wield.ChooseTool("get_weather")).Invoke(t.Context(), wield.User("杭州今天天气如何？"))
	if err != nil || len(reply.ToolCalls()) != 1 {
		t.Errorf("got %v, %v; expected one call", reply, err)
	}
}

type runFunc func(context.Context, wield.Agent, wield.Message) (*wield.Result, error)

func runBlocking(ctx context.Context, agent wield.Agent, question wield.Message) (*wield.Result, error) {
	return agent.Run(ctx, question)
}

func runStreaming(ctx context.Context, agent wield.Agent, question wield.Message) (result *wield.Result, err error) {
	var text strings.Builder
	for event, streamErr := range agent.Stream(ctx, question) {
		switch event := event.(type) {
		case wield.TextDelta:
			text.WriteString(event.Text)
		case *wield.Result:
			result, err = event, streamErr
		}
	}
	if err == nil && !strings.HasSuffix(text.String(), result.Text()) {
		err = fmt.Errorf("the concatenated deltas are %q, but the answer is %q", &text, result.Text())
	}
	return result, err
}

// assertToolRun checks that the model calls tool, and that both the tool's result and the answer contain expected.
func assertToolRun(t *testing.T, agent wield.Agent, run runFunc, question, tool, expected string) {
	t.Helper()
	result, err := run(t.Context(), agent, wield.User(question))
	t.Log(result.Messages)
	if err := errors.Join(err, wieldtest.CheckHistory(result.Messages)); err != nil {
		t.Fatal(err)
	}
	if len(result.Messages) < 4 {
		t.Fatal("the model called no tool")
	}
	if got := result.Messages[2].ToolResults()[0]; got.Name != tool || got.IsError() || !strings.Contains(got.Text, expected) {
		t.Errorf("%s returned %q, expected %s to return %s", got.Name, got.Text, tool, expected)
	}
	if !strings.Contains(result.Text(), expected) {
		t.Errorf("the answer is %q, expected it to contain %s", result.Text(), expected)
	}
	if result.Usage.Input == 0 || result.Usage.Output == 0 {
		t.Errorf("usage is %+v, expected nonzero input and output tokens", result.Usage)
	}
}
