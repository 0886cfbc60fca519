name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Julia's registry is in reach here, so the extension tests run against the real packages.
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # The runner's OpenSSL is older than Julia 1.12's, which set-up must cope with.
        julia: ["1.10", "1.11", "1"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: julia-actions/setup-julia@v2
        with:
          version: ${{ matrix.julia }}
      - run: sudo apt-get update && sudo apt-get install --yes libjpeg-dev libdeflate-dev
      - run: .ci/run
