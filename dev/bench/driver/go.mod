module github.com/wield/wield/dev/bench/driver

go 1.27.0
