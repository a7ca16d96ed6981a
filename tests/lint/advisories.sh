#!/bin/sh
# Checks the dependencies against RustSec's security advisories. If those cannot be fetched, it says so and passes.
# ADVISORY_DB is the address or the directory of another copy of their git repository.
set -eu
cd "$(dirname "$0")/../.."

source="${ADVISORY_DB:-https://github.com/RustSec/advisory-db}"
# Where cargo-deny looks, by deny.toml and a hash of its default address. It is fetched here, because
# cargo-deny takes only a public address, and fails alike for an advisory and for a lost network.
copy=.cache/advisories/advisory-db-3157b0e258782691

git init --quiet "$copy"
if ! GIT_TERMINAL_PROMPT=0 timeout 120 git --git-dir "$copy/.git" fetch --quiet --depth 1 "$source" HEAD; then
    echo "warning: security advisories were NOT checked, because $source cannot be fetched; set ADVISORY_DB to a copy" >&2
    exit 0
fi
git -C "$copy" reset --quiet --hard FETCH_HEAD
echo "checking the security advisories of $(git -C "$copy" log -1 --format=%cs), from $source"
.cache/deny/bin/cargo-deny --locked check --disable-fetch advisories
