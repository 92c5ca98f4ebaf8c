#!/bin/sh
# Usage: ./test.sh [--full] [arguments for "go test"]
#
# The quick suite tests the released modules. It needs no model, server or browser.
# --full adds the tests on Temporal and the module dev: the conformance, crash and real-model
# tests. A test is skipped if a program or outside data that it needs is missing; -v lists those.
cd "$(dirname "$0")" || exit
full=false
if [ "${1-}" = --full ]; then
	full=true
	shift
fi
status=0
for module in . otel temporal; do
	go -C "$module" test -short "$@" ./... || status=1
done
if $full; then
	go -C temporal test "$@" ./... || status=1
	go -C dev test "$@" ./... || status=1
	# The real model runs alone, since its threads wait for each other.
	go -C dev test -tags realmodel -count=1 -run DefaultModel "$@" ./conformance/localmodel || status=1
fi
exit $status
