#!/bin/sh
# Installs the Debian packages that `build`, `test`, `browser`, `bench`, `lint`, `deb` or `deploy` needs and this machine lacks.
set -eu

missing=""
# need PACKAGE COMMAND...: the package is missing if the command fails.
need() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $package"
}

need git git --version
need g++ c++ --version
need cmake cmake --version
need ca-certificates test -d /etc/ssl/certs
if [ "$1" != build ]; then
    need python3-venv python3 -c "import ensurepip"
fi
if [ "$1" = test ]; then
    need npm npm --version
    need openssl openssl version
    need tinyproxy-bin tinyproxy -v
    need libgtest-dev sh -c 'echo "#include <gtest/gtest.h>" | c++ -E -x c++ -'
    need llvm-tools sh -c 'command -v FileCheck || ls /usr/lib/llvm-*/bin/FileCheck'
fi
if [ "$1" = browser ]; then
    need chromium chromium --version
    need chromium-driver chromedriver --version
fi
if [ "$1" = bench ]; then
    need time env time -f %M true
fi
if [ "$1" = deb ]; then
    need dpkg-dev dpkg-shlibdeps --version
    need fakeroot fakeroot --version
fi
if [ "$1" = deb ] || [ "$1" = deploy ]; then
    need systemd systemd-analyze --version
fi
if [ "$1" = lint ] || [ "$1" = deploy ]; then
    need shellcheck shellcheck --version
fi
if [ "$1" = test ] || [ "$1" = bench ] || [ "$1" = deploy ]; then
    need curl curl --version
fi

if [ -n "$missing" ]; then
    if ! command -v apt-get >/dev/null; then
        echo "install these, then try again:$missing" >&2
        exit 1
    fi
    sudo=""
    [ "$(id -u)" = 0 ] || sudo=sudo
    $sudo apt-get update -qq
    # Debian names this package by its release of LLVM.
    tools=$(apt-cache pkgnames llvm- | grep -Ex 'llvm-[0-9]+-tools' | sort -V | head -n 1)
    missing=$(echo "$missing" | sed "s/llvm-tools/$tools/")
    # shellcheck disable=SC2086 # one word for each package
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
fi

if ! command -v cargo >/dev/null; then
    echo "install Rust 1.95 or later with rustup (https://rustup.rs), then try again" >&2
    exit 1
fi
