#!/bin/sh
# Checks the files in deploy/ and .github/ with all that needs no container engine or cluster.
set -eu
cd "$(dirname "$0")/../.."
tools=.cache/deploy/bin
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

# `verify` wants the program to be there, and only warns of a key that it does not know.
sed 's|/usr/bin/landbot|/bin/true|' deploy/landbot.service >"$work/landbot.service"
systemd-analyze verify --man=no "$work/landbot.service" >"$work/said" 2>&1 || echo "$work: it failed" >>"$work/said"
if grep -q -e landbot -e "$work" "$work/said"; then
    cat "$work/said" >&2
    exit 1
fi
systemd-analyze security --offline=true --threshold=15 "$work/landbot.service" >"$work/exposure"
tail -n 1 "$work/exposure"

"$tools/promtool" check rules deploy/alerts.yml
"$tools/promtool" test rules tests/deploy/alerts.test.yml

"$tools/check-jsonschema" --builtin-schema vendor.compose-spec deploy/compose.yaml
"$tools/check-jsonschema" --builtin-schema vendor.github-workflows .github/workflows/*.yml deploy/rebuild.yml deploy/action/example.yml
"$tools/check-jsonschema" --builtin-schema vendor.github-actions deploy/action/action.yml
"$tools/actionlint" .github/workflows/*.yml deploy/rebuild.yml deploy/action/example.yml
# actionlint reads an action only where a workflow of the same repository uses it.
mkdir -p "$work/repo/.git" "$work/repo/.github/workflows"
cp -R deploy/action "$work/repo"
sed 's|uses: .*/deploy/action@.*|uses: ./action|' deploy/action/example.yml >"$work/repo/.github/workflows/blame.yml"
grep -q 'uses: ./action' "$work/repo/.github/workflows/blame.yml"
"$tools/actionlint" "$work/repo/.github/workflows/blame.yml"
"$tools/kubernetes-validate" --strict deploy/kubernetes.yaml
