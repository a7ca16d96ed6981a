#!/bin/sh
# Installs LLVM's lit from PyPI, and links the system's FileCheck beside it, in .cache/lit/bin. Safe to run again.
set -eu

mkdir -p "$(dirname "$0")/../../.cache"
venv="$(cd "$(dirname "$0")/../../.cache" && pwd -P)/lit"
# A virtual environment cannot be moved, so the stamp holds its place too.
stamp="18.1.8 $venv"
if [ "$(cat "$venv/installed" 2>/dev/null)" != "$stamp" ]; then
    "${PYTHON:-python3}" -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "lit==${stamp%% *}"
    echo "$stamp" >"$venv/installed"
fi
for program in /usr/lib/llvm-*/bin/FileCheck "$(command -v FileCheck || true)"; do
    [ ! -x "$program" ] || ln -sf "$program" "$venv/bin/FileCheck"
done
