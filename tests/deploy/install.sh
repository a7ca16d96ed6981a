#!/bin/sh
# Installs landbot outside the checkout, and has the installed program play the demo.
#   install.sh deb FILE    from a package, by dpkg, into a root of its own
#   install.sh git         from this repository's last commit, by cargo, which honours CARGO_TARGET_DIR
set -eu
checkout="$(cd "$(dirname "$0")/../.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
root="$work/root"

from="${1:-}"
case "$from" in
deb)
    package="$(realpath "$2")"
    # The root has none of its dependencies, so apt says whether this system could meet them.
    apt-get install --simulate --quiet "$package" >/dev/null
    mkdir -p "$root/var/lib/dpkg" "$root/etc"
    dpkg_in_root() {
        PATH="$PATH:/usr/sbin:/sbin" fakeroot dpkg --root="$root" --log=/dev/null \
            --force-depends --force-script-chrootless --path-include='*' "$@"
    }
    dpkg_in_root --install "$package"
    grep '^landbot:' "$root/etc/passwd"
    (cd "$root" && ls -d etc/landbot var/lib/landbot usr/lib/systemd/system/landbot.service \
        usr/share/man/man1/landbot.1.gz usr/share/bash-completion/completions/landbot \
        usr/share/doc/landbot/deploy/alerts.yml)
    ;;
git)
    cargo install --locked --git "file://$checkout" landbot --root "$root/usr"
    ;;
*)
    echo "usage: $0 deb FILE | git" >&2
    exit 2
    ;;
esac

cd "$work"
# A path that was compiled in would still work on this machine, so the checkout is hidden where the system allows that.
# shellcheck disable=SC2016 # the inner shell expands them
set -- unshare --map-root-user --mount sh -c 'mount -t tmpfs hidden "$0" && exec "$@"' "$checkout"
if ! "$@" true 2>/dev/null; then
    echo "warning: this system cannot hide the checkout, so the demo could read from it unnoticed" >&2
    set --
fi
started=$(date +%s)
"$@" env -i PATH="$PATH" HOME="$work" "$root/usr/bin/landbot" demo --dir demo
seconds=$(($(date +%s) - started))
for repo in llvm-project llvm-test-suite; do
    for title in Revert Reapply; do
        git -C "demo/$repo.git" log --format=%s main | grep "^$title \""
    done
done

if [ "$from" = deb ]; then
    dpkg_in_root --purge landbot
    test ! -e "$root/usr/bin/landbot"
fi
echo "landbot from $from played the story in $seconds s"
