#!/bin/sh
# Writes what `landbot blame` says of $RUN to the job's summary.
set -eu

if [ -z "${RUN:-}" ]; then
    echo "::error::There is no run to blame. Start this workflow on workflow_run, or give the input 'run'." >&2
    exit 2
fi
case "${COMMENT:-false}" in
true) set -- --comment ;;
false) set -- ;;
*)
    echo "::error::The input 'comment' must be true or false." >&2
    exit 2
    ;;
esac

# The answer quotes the log, so it is kept from standard output, where the runner looks for commands.
landbot blame --markdown --cache "$RUNNER_TEMP/landbot-cache" "$@" -- "$RUN" >>"$GITHUB_STEP_SUMMARY"
