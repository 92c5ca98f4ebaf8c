package lint_test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/lint"
	"github.com/wield/wield/provider"
)

func newTool(name, description, params string) *wield.Tool {
	return wield.Must(wield.RawTool(name, description, []byte(`{"type":"object","properties":{`+params+`}}`), nil))
}

// listFindings returns the findings of rule, or of all rules if it is "", each as "severity rule".
func listFindings(rule string, tools ...*wield.Tool) string {
	var list []string
	for _, f := range lint.Tools(tools) {
		if cmp.Or(rule, f.Rule) == f.Rule {
			list = append(list, string(f.Severity)+" "+f.Rule)
		}
	}
	return strings.Join(list, ", ")
}

// severityCases maps a severity, or "" for no finding, to the inputs that are expected to have it.
type severityCases[T any] map[lint.Severity][]T

func (v severityCases[T]) checkRule(t *testing.T, rule string, tools func(T) []*wield.Tool) {
	t.Helper()
	for severity, inputs := range v {
		expected := ""
		if severity != "" {
			expected = string(severity) + " " + rule
		}
		for _, input := range inputs {
			if got := listFindings(rule, tools(input)...); got != expected {
				t.Errorf("%v: got %q, expected %q", input, got, expected)
			}
		}
	}
}

func TestNameRule(t *testing.T) {
	severityCases[string]{
		"": {"get_weather", "getWeather", "get-weather", "calculator", "currency_converter", "refund", "translate", "summarize_text", "unsubscribe_user",
			"github__search", "slack_post_message", "math.gcd", "查询天气", "create_task", "run_query", "execute_command", "получить_погоду", "whistle_tune"},
		lint.Advice: {"weather", "directory_tree", "weather_search", "search", "get", "get_data", "天气"},
		lint.Error:  {"weather_api", "WeatherAPI", "weather.api", "order_handler", "tool1", "do_stuff", "process", "handle_data", "my_func", "call_api"},
	}.checkRule(t, "name", func(name string) []*wield.Tool {
		return []*wield.Tool{newTool(name, "Whistles a tune until told to stop.", "")}
	})

	if got := listFindings("name", newTool("git_commit", "", ""), newTool("git_diff", "", "")); got != "" {
		t.Errorf("a shared prefix: got %q", got)
	}
}

func TestDescriptionRule(t *testing.T) {
	severityCases[string]{
		"": {"Returns the current weather in a city.", "查询指定城市的天气", "获取指定城市的当前天气信息。", "Searches the web.", "Works out an expression.",
			"Возвращает погоду.", "指定した都市の天気を返します", "Renvoie la météo."},
		lint.Advice: {"发送邮件"},
		lint.Error: {"", " \n", "...", "做一些事情", "做一些事情。", "处理数据", "这个函数用来处理相关的任务", "获取信息", "handles stuff", "Ｈａｎｄｌｅｓ ｓｔｕｆｆ", "Does something useful.",
			"Does some magic.", "A very powerful tool that you can use when needed.", "处理各种各样的问题", "一个很有用的工具",
			"A helper function that performs various operations on the given input data.", "TODO", "TODO: write this later", "Gets the weather.", "get_weather",
			"Weather API", "Fetches weather information", "Gets data about a place.", "天气", "查询天气", "获取城市信息"},
	}.checkRule(t, "description", func(text string) []*wield.Tool { return []*wield.Tool{newTool("get_weather", text, "")} })
}

func TestReturnsRule(t *testing.T) {
	severityCases[string]{
		"":          {"Lists the open orders.", "Opens a ticket and returns its number.", "创建工单，返回工单号"},
		lint.Advice: {"Talks to the warehouse about stock.", "与仓库系统同步库存"},
	}.checkRule(t, "returns", func(text string) []*wield.Tool {
		return []*wield.Tool{newTool("sync_stock", text, "").With(wield.ResultSchema([]byte(`{"type":"object"}`)))}
	})
}

func TestLimitsRule(t *testing.T) {
	severityCases[[2]string]{
		"": {{"delete_order", "Deletes an order that has not shipped."}, {"delete_order", "删除订单，已发货的不能删除"}, {"get_order", "Returns an order's lines."}},
		lint.Advice: {{"delete_order", "Deletes an order and its lines."}, {"清理订单", "删除用户的订单和明细"},
			{"ask_expert", "Answers any question on the spot."}, {"ask_expert", "回答用户的任何问题"}},
	}.checkRule(t, "limits", func(in [2]string) []*wield.Tool { return []*wield.Tool{newTool(in[0], in[1], "")} })
}

func TestParamAndExampleRules(t *testing.T) {
	newToolWithParams := func(params string) []*wield.Tool {
		return []*wield.Tool{newTool("book_room", "Books a hotel room for a guest.", params)}
	}
	severityCases[string]{
		"": {`"city":{"type":"string","description":"the city's full name, such as 杭州"}`, `"bed":{"enum":["single","double"]}`, `"guest":{"type":"string"}`,
			`"hotel_name":{"type":"string","description":"The name of the hotel."}`, `"next":{"$ref":"#","description":"a later stay"}`},
		lint.Advice: {`"city":{"type":"string"}`, `"nights":{"type":"integer"}`, `"city":{"type":"string","description":"the city"}`,
			`"data":{"type":"string","description":"参数"}`, `"stays":{"type":"array","items":{"properties":{"date":{"type":"string"}}}}`},
		lint.Error: {`"q":{"type":"string"}`, `"data":{"type":"object"}`},
	}.checkRule(t, "param", newToolWithParams)
	severityCases[string]{
		"": {`"date":{"type":"string","description":"the first night, as YYYY-MM-DD"}`, `"date":{"type":"string","format":"date","description":"the first night"}`,
			`"date":{"type":"string","description":"入住日期，如 2026-05-01"}`, `"timeout":{"type":"integer","description":"等待的秒数"}`,
			`"note":{"type":"string","description":"what the guest asks for"}`},
		lint.Advice: {`"date":{"type":"string","description":"the first night"}`, `"入住日期":{"type":"string","description":"第一晚"}`,
			`"currency":{"anyOf":[{"type":"string"},{"type":"null"}],"description":"what to pay in"}`, `"timeout":{"type":"integer","description":"how long to wait"}`},
	}.checkRule(t, "example", newToolWithParams)
}

func TestAlikeRule(t *testing.T) {
	newToolPair := func(in [4]string) []*wield.Tool {
		return []*wield.Tool{newTool(in[0], in[1], ""), newTool(in[2], in[3], "")}
	}
	severityCases[[4]string]{
		"": {
			{"get_weather", "Returns the current weather in a city.", "get_air_quality", "Returns the current air quality in a city."},
			{"get_weather", "查询指定城市今天的天气", "get_air_quality", "查询指定城市今天的空气质量"},
			{"create_user", "Creates a user account by email.", "delete_user", "Deletes a user account by email."},
			{"get_order", "Fetches a customer's order.", "place_order", "Places a customer's order."},
			{"find_docs", "Searches the company's documents.", "search_docs", "Searches the company's documents. For old ones, use find_docs."},
			{"celsius_to_kelvin", "Converts Celsius to Kelvin.", "kelvin_to_celsius", "Converts Kelvin to Celsius."},
		},
		lint.Advice: {
			{"find_docs", "Searches the company's documents by keyword.", "search_docs", "Finds internal company documents by keyword."},
			{"get_weather", "查询城市的环境状况", "get_air_quality", "查询城市当前的环境状况"},
		},
		lint.Error: {
			{"get_weather", "Returns the conditions in a city.", "get_air_quality", "Gets a city's conditions."},
			{"get_weather", "查询城市的环境状况", "get_air_quality", "获取城市的环境状况"},
		},
	}.checkRule(t, "alike", newToolPair)

	smallSet := newToolPair([4]string{"find_docs", "Searches company documents quickly.", "search_docs", "Finds internal company documents."})
	largeSet := append(slices.Clone(smallSet), newToolPair([4]string{"send_mail", "Mails a letter.", "play_song", "Plays music."})...)
	if a, b := listFindings("alike", smallSet...), listFindings("alike", largeSet...); a != "" || b != "advice alike" {
		t.Errorf("among two tools: %q; among four: %q; expected a finding only among four", a, b)
	}
}

func TestVendorRule(t *testing.T) {
	// The parameter $top is renamed for Anthropic. The test declares a second parameter with the substitute name.
	sent, err := provider.ToolsJSON("anthropic", newTool("count_words", "", `"$top":{}`))
	if err != nil {
		t.Fatal(err)
	}
	substitute := regexp.MustCompile(`"properties":\{"([^"]+)`).FindStringSubmatch(string(sent))[1]
	findings := lint.Tools([]*wield.Tool{newTool("count_words", "Counts the words of a text.", `"$top":{"enum":[1]},`+strconv.Quote(substitute)+`:{"enum":[1]}`)})
	if len(findings) != 1 || findings[0].Rule != "vendor" || findings[0].Tool != "count_words" || !strings.Contains(findings[0].Message, "anthropic") {
		t.Errorf("conflicting parameter names: got %v", findings)
	}
	if got := listFindings("vendor", newTool("get_time", "", ""), newTool("get_time", "", "")); got != "error vendor" {
		t.Errorf("duplicate tool names: got %q", got)
	}
}

func FuzzTools(f *testing.F) {
	f.Add("weather_api", "做一些事情", `"q":{"$ref":"#/properties/q"}`)
	f.Add("__", "_", `"":{"items":[true],"allOf":[{"properties":{"_":false}}]}`)
	f.Fuzz(func(t *testing.T, name, description, params string) {
		first, err := wield.RawTool(name, description, []byte(`{"properties":{`+params+`}}`), nil)
		if err != nil {
			return
		}
		for _, finding := range lint.Tools([]*wield.Tool{first, first.With(wield.Name(name + "2"))}) {
			if !slices.Contains(lint.Rules, finding.Rule) || finding.Message == "" {
				t.Errorf("got %+v", finding)
			}
		}
	})
}

func BenchmarkTools(b *testing.B) {
	for _, n := range []int{20, 200, 2000} {
		tools := make([]*wield.Tool, n)
		for i := range tools {
			tools[i] = newTool(fmt.Sprintf("get_k%d", i), fmt.Sprintf("Returns the k%d record of a customer's account in a region.", i), `"date":{"type":"string"}`)
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				lint.Tools(tools)
			}
		})
	}
}
