// Package llama tests wield against a real llama-server and a real Ollama, with a
// model of 135 million parameters. It verifies the integration, not answer
// quality, which dev/conformance/localmodel measures. See docs/local.md.
package llama
