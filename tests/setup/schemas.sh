#!/bin/sh
# Unpacks GitHub's published schemas, example webhooks and recorded replies into .cache/schemas/. Safe to run again.
set -eu

cache="$(cd "$(dirname "$0")/../.." && pwd)/.cache/schemas"
mkdir -p "$cache"

# unpack PACKAGE@VERSION PATH-IN-PACKAGE NAME-IN-CACHE
unpack() {
    [ -s "$cache/$3" ] && return
    work="$(mktemp -d "$cache/unpack.XXXXXX")"
    trap 'rm -rf "$work"' EXIT
    (cd "$work" && npm pack --loglevel=error "$1" >/dev/null && tar -xzf ./*.tgz "package/$2")
    mv "$work/package/$2" "$cache/$3"
    rm -rf "$work"
}

unpack @octokit/openapi@24.0.0 generated/api.github.com.json openapi-24.0.0.json
unpack @octokit/graphql-schema@16.0.0 schema.graphql graphql-16.0.0.graphql
unpack @octokit/webhooks-examples@7.6.1 api.github.com/index.json webhooks-7.6.1.json
unpack @octokit/fixtures@23.1.2 scenarios/api.github.com fixtures-23.1.2
