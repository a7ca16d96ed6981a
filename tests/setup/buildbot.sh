#!/bin/sh
# Installs two releases of Buildbot's master and worker from PyPI for the end-to-end tests, into
# .cache/buildbot/ and .cache/buildbot4/. Safe to run again. PYTHON names the interpreter, which must be 3.9 to 3.12.
set -eu

cache="$(dirname "$0")/../../.cache"
mkdir -p "$cache"
cache="$(cd "$cache" && pwd -P)"

# install_release DIRECTORY VERSION
install_release() {
    venv="$cache/$1"
    # A virtual environment cannot be moved, so the stamp holds its place too.
    stamp="$2 $venv"
    [ "$(cat "$venv/installed" 2>/dev/null)" = "$stamp" ] && return

    if ! "${PYTHON:-python3}" -m venv --clear "$venv"; then
        echo "cannot make a Python virtual environment: install python3 and python3-venv" >&2
        exit 1
    fi
    "$venv/bin/pip" install --quiet --disable-pip-version-check \
        "buildbot==$2" "buildbot-worker==$2" "buildbot-www==$2" "setuptools<81"
    echo "$stamp" >"$venv/installed"
}

install_release buildbot 3.11.7
install_release buildbot4 4.3.0
