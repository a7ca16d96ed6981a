#!/bin/sh
# pack.sh BINARY TARGET DIR: makes the archive of a release, and its checksum, in DIR.
# deploy/action/install.sh and the binstall table in bot/landbot/Cargo.toml know its name.
set -eu
archive="landbot-$2.tar.gz"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

install -m 755 "$1" "$work/landbot"
cp "$(dirname "$0")/../../LICENSE" "$work"
mkdir -p "$3"
cd "$3"
tar -czf "$archive" -C "$work" landbot LICENSE
openssl dgst -sha256 -r "$archive" >"$archive.sha256"
