# Copy this to .github/workflows/blame.yml. Put your own workflows and default branch under `on`, and
# the repository and release that you take landbot from under `uses`.
name: Blame

on:
  workflow_run:
    workflows: [CI]
    branches: [main]
    types: [completed]

permissions:
  actions: read
  contents: read
  pull-requests: write # `read` will do without `comment`

jobs:
  blame:
    # A pull request from a fork's `main` would pass the filter above.
    if: >-
      github.event.workflow_run.conclusion == 'failure'
      && (github.event.workflow_run.event == 'push' || github.event.workflow_run.event == 'schedule')
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: OWNER/landbot/deploy/action@v0.1.0
        with:
          comment: true
