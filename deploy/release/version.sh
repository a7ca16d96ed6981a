#!/bin/sh
# Prints the version of the landbot that this file is part of.
set -eu
sed -n '/^\[workspace.package\]/,/^$/s/^version = "\(.*\)"/\1/p' "$(dirname "$0")/../../Cargo.toml"
