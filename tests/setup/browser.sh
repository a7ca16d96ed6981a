#!/bin/sh
# Installs Debian's Chromium and ChromeDriver, for the tests of the status page. Safe to run again.
set -eu
exec "$(dirname "$0")/system.sh" browser
