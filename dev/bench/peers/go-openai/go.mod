module github.com/wield/wield/dev/bench/peers/go-openai

go 1.27.0

require (
	github.com/sashabaranov/go-openai v1.44.0
	github.com/wield/wield/dev/bench/driver v0.0.0
)

replace github.com/wield/wield/dev/bench/driver => ../../driver
