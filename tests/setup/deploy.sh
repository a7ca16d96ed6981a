#!/bin/sh
# Installs what checks deploy/ into .cache/deploy/. Safe to run again.
set -eu

venv="$(cd "$(dirname "$0")/../.." && pwd)/.cache/deploy"
if ! "$venv/bin/kubernetes-validate" --help >/dev/null 2>&1; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check \
        check-jsonschema==0.40.0 kubernetes-validate==1.37.0
fi

# Unpacked and not installed, because Debian 12 has promtool only in a package that starts a server.
if [ ! -x "$venv/bin/promtool" ]; then
    work="$(mktemp -d)"
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    download() { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus; }
    if ! download; then
        sudo=""
        [ "$(id -u)" = 0 ] || sudo=sudo
        $sudo apt-get update -qq
        download
    fi
    dpkg-deb --fsys-tarfile ./*.deb | tar -x ./usr/bin/promtool
    mv usr/bin/promtool "$venv/bin/"
fi

# Neither Debian nor PyPI has a build of actionlint by its makers.
actionlint=1.7.12
if [ ! -x "$venv/bin/actionlint" ]; then
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$venv/conda" --channel conda-forge "actionlint=$actionlint"
        ln -s ../conda/bin/actionlint "$venv/bin/"
    else
        curl --fail --silent --show-error --location \
            "https://github.com/rhysd/actionlint/releases/download/v$actionlint/actionlint_${actionlint}_linux_$(dpkg --print-architecture).tar.gz" |
            tar -xzC "$venv/bin" actionlint
    fi
fi
