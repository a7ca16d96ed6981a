name: landbot blame
description: Names the commit that broke a workflow's run, in the job's summary. It needs no server and no App.

inputs:
  run:
    description: The address of a finished run. By default it is the one that started this workflow.
    default: ${{ github.event.workflow_run.html_url }}
  comment:
    description: Whether to also tell the culprit's pull request, once. That needs the permission to write to pull requests.
    default: "false"
  token:
    description: A token that can read the repository's contents, runs and pull requests.
    default: ${{ github.token }}
  releases:
    description: The address under which landbot's releases are, if they are not in this action's own repository on github.com.
    default: ""

runs:
  using: composite
  # Inputs reach the scripts only through `env`, so that none can be read as a command.
  steps:
    - name: Install landbot
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        RELEASES: ${{ inputs.releases }}
      run: |
        "$GITHUB_ACTION_PATH/install.sh"

    - name: Blame the run
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        RUN: ${{ inputs.run }}
        COMMENT: ${{ inputs.comment }}
      run: |
        "$GITHUB_ACTION_PATH/blame.sh"
