#!/bin/sh
# Installs Buildbot's master and worker from PyPI into .cache/buildbot/ for the end-to-end tests.
# Safe to run again. PYTHON names the interpreter; Buildbot 3.11 needs 3.8 to 3.12.
set -eu

version=3.11.7
venv="$(cd "$(dirname "$0")/../.." && pwd)/.cache/buildbot"
# A virtual environment cannot be moved, so the stamp holds its place too.
stamp="$version $venv"

[ "$(cat "$venv/installed" 2>/dev/null)" = "$stamp" ] && exit 0

if ! "${PYTHON:-python3}" -m venv --clear "$venv"; then
    echo "cannot make a Python virtual environment: install python3 and python3-venv" >&2
    exit 1
fi
"$venv/bin/pip" install --quiet --disable-pip-version-check \
    "buildbot==$version" "buildbot-worker==$version" "buildbot-www==$version" "setuptools<81"
echo "$stamp" >"$venv/installed"
