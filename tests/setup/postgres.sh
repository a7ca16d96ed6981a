#!/bin/sh
# Installs PostgreSQL's server programs from Debian, unless they are here. The tests start servers of
# their own, on loopback. POSTGRES_BIN names the directory of initdb where it is not Debian's.
set -eu

for initdb in "${POSTGRES_BIN:-/nonexistent}/initdb" /usr/lib/postgresql/*/bin/initdb; do
    [ -x "$initdb" ] && exit 0
done

if ! command -v apt-get >/dev/null; then
    echo "install PostgreSQL 15 or later, and set POSTGRES_BIN to the directory of its initdb" >&2
    exit 1
fi
sudo=""
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql
