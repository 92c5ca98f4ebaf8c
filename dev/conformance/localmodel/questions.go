package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"strings"

	"github.com/wield/wield"
)

// A question requires at least two tool calls, one of which uses the result of another.
type question struct {
	toolset, text string
	expected      string // a value that the answer must contain
}

// tuningQuestions were used to choose the instructions and defaults.
var tuningQuestions = []question{
	{"weather", "杭州今天天气如何？换算成华氏是多少度？", "71.6"},
	{"weather", "What is the temperature in Beijing, in Fahrenheit?", "64.4"},
	{"weather", "广州比哈尔滨高多少度？", "38"},
	{"weather", "What is the average of the temperatures in Hangzhou and Guangzhou?", "26.5"},
	{"shop", "What is the id of Maria Silva's latest order?", "O-7731"},
	{"shop", "李娜最近的订单现在到哪里了？", "武汉"},
	{"shop", "How much did Tom Berg's latest order cost in total?", "57.75"},
	{"shop", "商品 T-09 的库存总价值是多少？", "361.8"},
	{"shop", "How many of the product in customer C-204's latest order are in stock?", "64"},
	{"shop", "王强最近一笔订单一共花了多少钱？", "16.5"},
	{"shop", "What do one K-15 and four M-42 cost together?", "70.5"},
	{"shop", "K-15 打八五折以后是多少钱？", "31.875"},
	{"staff", "What is Priya's phone extension?", "4417"},
	{"staff", "What is the monthly salary of Priya's manager?", "7185"},
	{"staff", "How much does Jonas earn in a year?", "86220"},
	{"staff", "What is the phone extension of Jonas's manager?", "1036"},
	{"staff", "How much more does Helena earn a month than Priya?", "4280"},
	{"staff", "Who is the manager of Priya's manager?", "Helena"},
	{"staff", "陈静在几楼办公？", "14"},
	{"staff", "张伟的经理月薪是多少？", "21480"},
	{"staff", "张伟涨薪 8% 以后月薪是多少？", "14850"},
	{"staff", "张伟的经理的分机号是多少？", "6291"},
	{"staff", "张伟和陈静的月薪加起来是多少？", "35230"},
	{"staff", "陈静的经理在哪个办公室？", "R-03"},
}

// heldOutQuestions use different tools. Ask them only after tuning on tuningQuestions.
var heldOutQuestions = []question{
	{"school", "Who teaches Lena's class?", "Okafor"},
	{"school", "How many students are in Marco's class?", "27"},
	{"school", "What is the score of Lena's study partner?", "73"},
	{"school", "By how many points is Lena's score higher than Marco's?", "18"},
	{"school", "In which room does Marco's teacher work?", "305"},
	{"school", "What is the average score of Lena and 刘洋?", "79.5"},
	{"school", "刘洋的班级有多少名学生？", "42"},
	{"school", "赵敏的学习伙伴考了多少分？", "68"},
	{"school", "刘洋和赵敏的分数一共是多少？", "153"},
	{"school", "赵敏的老师在哪个房间办公？", "217"},
	{"school", "5C 班的学生每人交 35 元，一共是多少元？", "1470"},
	{"school", "4A 班比 4B 班多几名学生？", "6"},
	{"travel", "Which gate does the flight of booking XK29 leave from?", "B17"},
	{"travel", "What is the name of the hotel in booking ZT15?", "Fjordly"},
	{"travel", "What does the whole hotel stay of booking XK29 cost in euros?", "552"},
	{"travel", "How many US dollars do I get for 340 euros?", "397.8"},
	{"travel", "What does one night at hotel H2 cost in Norwegian kroner?", "1937.2"},
	{"travel", "When does my flight depart? My booking is ZT15.", "21:05"},
	{"travel", "预订 PM70 的航班在哪个登机口登机？", "E22"},
	{"travel", "预订 PM70 的酒店一共要花多少欧元？", "564"},
	{"travel", "260 欧元可以换多少人民币？", "2171"},
	{"travel", "酒店 H5 住一晚折合多少人民币？", "1152.3"},
	{"travel", "我的预订号是 XK29，我住的酒店每晚多少欧元？", "138"},
	{"travel", "在酒店 H2 住五晚比在酒店 H8 住五晚贵多少欧元？", "365"},
}

// isCorrect reports whether answer contains q.expected as a whole value, ignoring digit grouping and trailing zeros.
func (q question) isCorrect(answer string) bool {
	pattern := `(^|[^\d.])` + regexp.QuoteMeta(q.expected) + `(\.0+)?($|[^\d.]|\.($|\D))`
	if strings.Contains(q.expected, ".") {
		pattern = strings.Replace(pattern, `(\.0+)?`, `0*`, 1)
	}
	return regexp.MustCompile(pattern).MatchString(digitGrouping.ReplaceAllString(answer, "$1$2"))
}

var digitGrouping = regexp.MustCompile(`(\d),(\d{3})`)

// askQuestions runs an agent with default settings on each question, writes the
// transcripts to w, and returns the number of correct answers.
func askQuestions(ctx context.Context, w io.Writer, model wield.Model, questions []question) (correctCount int) {
	for _, q := range questions {
		agent := wield.Agent{Model: model, Tools: toolsets[q.toolset], Logger: slog.New(slog.DiscardHandler)}
		result, err := agent.Run(ctx, wield.User(q.text))
		if ctx.Err() != nil {
			break
		}
		verdict := "WRONG"
		if err == nil && q.isCorrect(result.Text()) {
			verdict = "CORRECT"
			correctCount++
		}
		fmt.Fprintf(w, "%s (expected %s; %d steps, %d output tokens)\n", verdict, q.expected, result.Steps, result.Usage.Output)
		for _, m := range result.Messages {
			for _, part := range m.Parts() {
				if reasoning, ok := part.(wield.Reasoning); ok {
					fmt.Fprintln(w, "  plan:", reasoning.Text)
				}
			}
			fmt.Fprintln(w, " ", m)
		}
		if err != nil {
			fmt.Fprintln(w, "  error:", err)
		}
	}
	return correctCount
}
