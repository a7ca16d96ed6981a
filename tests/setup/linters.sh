#!/bin/sh
# Installs ruff and mypy into .cache/linters/, and Rust's own linters if they are missing.
set -eu

venv="$(cd "$(dirname "$0")/../.." && pwd)/.cache/linters"
if ! "$venv/bin/mypy" --version >/dev/null 2>&1; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0
fi

if ! cargo fmt --version >/dev/null 2>&1 || ! cargo clippy --version >/dev/null 2>&1; then
    rustup component add rustfmt clippy
fi
