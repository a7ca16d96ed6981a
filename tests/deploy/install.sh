#!/bin/sh
# Installs landbot outside the checkout, and has the installed program play the demo.
#   install.sh deb FILE    from a package, by dpkg, into a root of its own
#   install.sh git         from this repository's last commit, by cargo, which honours CARGO_TARGET_DIR
set -eu
checkout="$(cd "$(dirname "$0")/../.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
root="$work/root"

case "${1:-}" in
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
env -i PATH="$PATH" HOME="$work" "$root/usr/bin/landbot" demo --dir demo
for repo in llvm-project llvm-test-suite; do
    for title in Revert Reapply; do
        git -C "demo/$repo.git" log --format=%s main | grep "^$title \""
    done
done

if [ "$1" = deb ]; then
    dpkg_in_root --purge landbot
    test ! -e "$root/usr/bin/landbot"
fi
echo "landbot from $1 played the story"
