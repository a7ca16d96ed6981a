#!/bin/sh
# Installs PostgreSQL's server programs and PgBouncer from Debian, unless they are here. The tests start
# servers of their own, on loopback. POSTGRES_BIN names the directory of initdb where it is not Debian's.
set -eu

missing="postgresql"
for initdb in "${POSTGRES_BIN:-/nonexistent}/initdb" /usr/lib/postgresql/*/bin/initdb; do
    [ -x "$initdb" ] && missing=""
done
PATH="$PATH:/usr/sbin" command -v pgbouncer >/dev/null || missing="$missing pgbouncer"
[ -z "$missing" ] && exit 0

if ! command -v apt-get >/dev/null; then
    echo "install PgBouncer and PostgreSQL 15 or later, and set POSTGRES_BIN to the directory of its initdb" >&2
    exit 1
fi
sudo=""
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq
# shellcheck disable=SC2086 # one word for each package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
