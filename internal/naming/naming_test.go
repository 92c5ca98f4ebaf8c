package naming

import "testing"

func TestSnake(t *testing.T) {
	for name, expected := range map[string]string{
		"GetWeather": "get_weather", "orderID": "order_id", "HTTPServer": "http_server",
		"userIDs": "user_ids", "listURLsFor": "list_urls_for", "parseIPv4": "parse_ipv4",
		"sha256Sum": "sha256_sum", "Get_Weather": "get_weather", "x": "x", "查询Order": "查询_order",
		"S3Upload": "s3_upload", "DBUser": "db_user",
	} {
		if got := Snake(name); got != expected {
			t.Errorf("Snake(%q) = %q, expected %q", name, got, expected)
		}
	}
}
