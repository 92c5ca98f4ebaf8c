name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the install test fetches the version that the other modules require
      - uses: actions/setup-go@v5
        with:
          go-version: "1.27"
          cache-dependency-path: "**/go.sum"
      - uses: actions/setup-node@v4
        with:
          node-version: 26
      - uses: actions/setup-python@v5
        with:
          python-version: "3.15"
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/wield/models
            ~/.cache/wield-ci/golangci-lint-*
          key: tools-${{ hashFiles('provider/local/local.go', '.ci/run') }}
          restore-keys: tools-
      - run: .ci/run
        env:
          # The outside test data is not in the repository, so only the tests that read it may be skipped.
          WIELD_TEST_STRICT: programs
