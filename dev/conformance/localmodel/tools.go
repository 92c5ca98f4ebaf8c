package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/arithmetic"
)

// toolsets maps question.toolset to its tools. All their data is fictional,
// so a model can obtain a value only by a tool call.
var toolsets = map[string][]*wield.Tool{
	"weather": {
		newLookupTool("get_weather", "Returns the current weather in a city, with the temperature in Celsius.", "city", "the city's name in Chinese, such as 杭州",
			map[string]string{"杭州": "晴，22 度", "北京": "多云，18 度", "广州": "雨，31 度", "哈尔滨": "雪，-7 度"}),
		calculatorTool,
	},
	"shop": {
		newLookupTool("find_customer", "Returns the customer id for a customer's name.", "name", "the customer's name",
			map[string]string{"Maria Silva": "C-204", "Tom Berg": "C-871", "李娜": "C-552", "王强": "C-119"}),
		newLookupTool("get_latest_order", "Returns a customer's latest order.", "customer_id", "the customer id, such as C-100", map[string]string{
			"C-204": `{"order_id":"O-7731","sku":"K-15","quantity":3}`, "C-871": `{"order_id":"O-2290","sku":"M-42","quantity":7}`,
			"C-552": `{"order_id":"O-6018","sku":"T-09","quantity":12}`, "C-119": `{"order_id":"O-4456","sku":"M-42","quantity":2}`,
		}),
		newLookupTool("get_product", "Returns a product's name, unit price and stock.", "sku", "the product's SKU, such as A-01", map[string]string{
			"K-15": `{"name":"kettle","price":37.5,"stock":64}`, "M-42": `{"name":"mug","price":8.25,"stock":310}`, "T-09": `{"name":"towel","price":13.4,"stock":27}`,
		}),
		newLookupTool("track_order", "Returns where an order's parcel is now.", "order_id", "the order id, such as O-1000",
			map[string]string{"O-7731": "at the depot in Braga", "O-2290": "on a truck near Malmö", "O-6018": "已到达武汉转运中心", "O-4456": "已到达西安转运中心"}),
		calculatorTool,
	},
	"staff": {
		newLookupTool("get_employee", "Returns an employee's manager, office and monthly salary.", "name", "the employee's name", map[string]string{
			"Priya":  `{"manager":"Jonas","office":"R-12","salary":5340}`,
			"Jonas":  `{"manager":"Helena","office":"R-47","salary":7185}`,
			"Helena": `{"manager":null,"office":"R-03","salary":9620}`,
			"张伟":     `{"manager":"陈静","office":"R-47","salary":13750}`,
			"陈静":     `{"manager":"Helena","office":"R-88","salary":21480}`,
		}),
		newLookupTool("get_office", "Returns an office's floor and phone extension.", "office_id", "the office id, such as R-01", map[string]string{
			"R-12": "floor 2, extension 4417", "R-47": "floor 6, extension 8852", "R-03": "floor 9, extension 1036", "R-88": "floor 14, extension 6291",
		}),
		calculatorTool,
	},
	"school": {
		newLookupTool("get_student", "Returns a student's class, exam score and study partner.", "name", "the student's name", map[string]string{
			"Lena":  `{"class":"4A","score":91,"partner":"Marco"}`,
			"Marco": `{"class":"4B","score":73,"partner":"Lena"}`,
			"刘洋":    `{"class":"5C","score":68,"partner":"赵敏"}`,
			"赵敏":    `{"class":"5D","score":85,"partner":"刘洋"}`,
		}),
		newLookupTool("get_class", "Returns a class's teacher and number of students.", "class", "the class, such as 1A", map[string]string{
			"4A": "teacher Okafor, 33 students", "4B": "teacher Lindqvist, 27 students", "5C": "teacher 孙丽, 42 students", "5D": "teacher 周杰, 39 students",
		}),
		newLookupTool("get_teacher_room", "Returns the room in which a teacher works.", "teacher", "the teacher's name",
			map[string]string{"Okafor": "112", "Lindqvist": "305", "孙丽": "408", "周杰": "217"}),
		calculatorTool,
	},
	"travel": {
		newLookupTool("get_booking", "Returns the flight number, hotel id and number of nights of a booking.", "reference", "the booking reference", map[string]string{
			"XK29": "flight LH431, hotel H5, 4 nights", "PM70": "flight CA982, hotel H8, 6 nights", "ZT15": "flight SK207, hotel H2, 3 nights",
		}),
		newLookupTool("get_flight", "Returns a flight's departure time and gate.", "flight_number", "the flight number", map[string]string{
			"LH431": "departs 14:35 from gate B17", "CA982": "departs 09:50 from gate E22", "SK207": "departs 21:05 from gate A9",
		}),
		newLookupTool("get_hotel", "Returns a hotel's name and its price for one night, in euros.", "hotel_id", "the hotel id", map[string]string{
			"H5": "Lindenhof, 138 euros", "H8": "Lotus Court, 94 euros", "H2": "Fjordly, 167 euros",
		}),
		newLookupTool("get_exchange_rate", "Returns how many units of a currency one euro buys.", "currency", "the ISO 4217 code, such as GBP",
			map[string]string{"USD": "1.17", "CNY": "8.35", "NOK": "11.6"}),
		calculatorTool,
	},
}

var calculatorTool = newStringTool("calculator", "Works out an arithmetic expression.",
	"expression", "numbers with + - * / and brackets, such as (2 + 3) * 1.5", arithmetic.Eval)

func newLookupTool(name, description, parameter, parameterDescription string, table map[string]string) *wield.Tool {
	return newStringTool(name, description, parameter, parameterDescription, func(key string) (string, error) {
		for candidate, value := range table {
			if strings.EqualFold(candidate, key) {
				return value, nil
			}
		}
		return "", fmt.Errorf("no %s %q was found", parameter, key)
	})
}

// newStringTool returns a read-only tool with one string parameter. Its errors are visible to the model.
func newStringTool(name, description, parameter, parameterDescription string, run func(string) (string, error)) *wield.Tool {
	schema := fmt.Appendf(nil, `{"type":"object","properties":{%q:{"type":"string","description":%q}},"required":[%[1]q]}`, parameter, parameterDescription)
	return wield.Must(wield.RawTool(name, description, schema, func(_ context.Context, raw json.RawMessage) (string, error) {
		var args map[string]any
		if err := json.Unmarshal(raw, &args); err != nil {
			return "", err
		}
		result, err := run(fmt.Sprint(args[parameter]))
		if err != nil {
			return "", wield.Errorf("%w", err)
		}
		return result, nil
	}, wield.ReadOnly()))
}
