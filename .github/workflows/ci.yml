name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    # The set-up scripts are for Debian 12, whose Python is one that Buildbot 3.11 runs on.
    container:
      image: docker.io/library/rust:1.95-bookworm
      options: --init --shm-size=1g
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: |
            .cache
            target
            /usr/local/cargo/registry
          key: ${{ hashFiles('Cargo.lock', 'tests/setup/*.sh') }}
      - run: .ci/run
