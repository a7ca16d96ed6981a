#!/bin/sh
# Installs ruff and mypy into .cache/linters/, cargo-deny into .cache/deny/, and Rust's own linters if they are missing.
set -eu

venv="$(cd "$(dirname "$0")/../.." && pwd)/.cache/linters"
if ! "$venv/bin/mypy" --version >/dev/null 2>&1; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0
fi

deny="${venv%/*}/deny"
if ! "$deny/bin/cargo-deny" --version >/dev/null 2>&1; then
    # conda-forge has it built, which saves minutes.
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$deny" --channel conda-forge cargo-deny=0.19.0
    else
        cargo install --locked --root "$deny" cargo-deny@0.19.0
    fi
fi

if ! cargo fmt --version >/dev/null 2>&1 || ! cargo clippy --version >/dev/null 2>&1; then
    rustup component add rustfmt clippy
fi
