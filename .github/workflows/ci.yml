name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # Ubuntu's chromium package is a snap, which cannot read the tests' temporary folders.
    container: python:${{ matrix.python }}-bookworm
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        python: ["3.14", "3.15"]
    env:
      PIP_NO_CACHE_DIR: "1"
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
