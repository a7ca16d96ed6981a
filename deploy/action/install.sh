#!/bin/sh
# Downloads the release of landbot that has this action's own version, and puts it on the PATH of later steps.
set -eu

fail() {
    echo "::error::$1" >&2
    exit 1
}

case "$(uname -s)" in
Linux) system=unknown-linux-gnu ;;
Darwin) system=apple-darwin ;;
*) fail "landbot is released only for Linux and macOS. Use runs-on: ubuntu-latest." ;;
esac
archive="landbot-$(uname -m | sed 's/^arm64$/aarch64/')-$system.tar.gz"
version="$("$(dirname "$0")/../release/version.sh")"

if [ -z "${RELEASES:-}" ]; then
    [ -n "${ACTION_REPOSITORY:-}" ] || fail "This action was not taken from a repository, so give it the input 'releases'."
    RELEASES="https://github.com/$ACTION_REPOSITORY/releases/download"
fi

dir="$(mktemp -d "$RUNNER_TEMP/landbot.XXXXXX")"
cd "$dir"
for file in "$archive" "$archive.sha256"; do
    curl --fail --silent --show-error --location --retry 3 --output "$file" --url "${RELEASES%/}/v$version/$file" ||
        fail "Cannot download $file of landbot $version. Use this action at the tag of a release."
done
if command -v sha256sum >/dev/null; then
    sha256sum -c "$archive.sha256"
else
    shasum -a 256 -c "$archive.sha256"
fi || fail "$archive does not match its checksum. Run the job again."
tar -xzf "$archive" landbot
echo "$dir" >>"$GITHUB_PATH"
