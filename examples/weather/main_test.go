package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/wieldtest"
)

func TestRunsUnchangedOnEveryWire(t *testing.T) {
	const transcript = `Q: 北京？
   → get_weather {"city":"北京"}
   ← 多云，18 度
A: 多云
`
	for _, wire := range fakevendor.Wires {
		t.Run(wire.Spec, func(t *testing.T) {
			fakevendor.Start(t, wieldtest.Script(wieldtest.Call("get_weather", `{"city":"北京"}`), wieldtest.Say("多云"))).Setenv(t)
			var output strings.Builder
			if err := answerQuestion(t.Context(), &output, wire.Spec, "北京？"); err != nil || output.String() != "Model: "+wire.Spec+"\n"+transcript {
				t.Errorf("got %v and\n%s", err, &output)
			}
		})
	}
}

func TestFailsWithoutAServerOrAModel(t *testing.T) {
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer hub.Close()
	for name, value := range map[string]string{"PATH": "", "LOCALAPPDATA": "", "WIELD_OLLAMA": "", "WIELD_CACHE": t.TempDir(), "HF_ENDPOINT": hub.URL} {
		t.Setenv(name, value)
	}
	for server, expected := range map[string]string{"": "neither Ollama nor llama-server is installed", os.Args[0]: "SmolLM3-3B: " + hub.Listener.Addr().String() + " responded with 403"} {
		t.Setenv("WIELD_LLAMA_SERVER", server)
		var output strings.Builder
		if err := answerQuestion(t.Context(), &output, "local:", defaultQuestion); err == nil || !strings.Contains(err.Error(), expected) || output.Len() > 0 {
			t.Errorf("got error %v and output %q, expected only the error %q", err, &output, expected)
		}
	}
}

func TestGetWeather(t *testing.T) {
	for args, expected := range map[string]string{
		`{"city": "杭州"}`:               "晴，22 度",
		`{"city": "北京", "unit": "摄氏"}`: "多云，18 度",
		`{"city": "北京", "unit": "华氏"}`: "多云，64.4 华氏度",
		`{"city": "上海"}`:               "暂无该城市数据",
	} {
		if got, err := GetWeatherTool().Invoke(t.Context(), []byte(args)); got.Text != expected {
			t.Errorf("%s: got %q, %v; expected %q", args, got, err, expected)
		}
	}
}

func TestCalculatorErrorIsVisibleToModel(t *testing.T) {
	_, err := Calculator("1 / 0")
	if text, _ := wield.ErrorText(err); text != "division by zero" {
		t.Errorf("the model-visible text is %q for the error %v", text, err)
	}
}
