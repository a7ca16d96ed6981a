#!/bin/sh
# build.sh BINARY PACKAGE: makes a Debian package of a landbot binary.
set -eu
here="$(cd "$(dirname "$0")" && pwd)"
binary="$(realpath "$1")"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
umask 022
root="$work/root"
share="$root/usr/share"

install -D --strip "$binary" "$root/usr/bin/landbot"
install -D -m 644 -t "$root/usr/lib/systemd/system" "$here/../landbot.service"
install -D -m 644 "$here/sysusers" "$root/usr/lib/sysusers.d/landbot.conf"
install -D -m 644 "$here/tmpfiles" "$root/usr/lib/tmpfiles.d/landbot.conf"
install -D -m 644 "$here/../../LICENSE" "$share/doc/landbot/copyright"
install -D -t "$root/DEBIAN" "$here/postinst" "$here/prerm"
(cd "$here/../.." && cp -R README.md CHANGELOG.md docs config policies "$share/doc/landbot")
(cd "$here/.." && install -D -m 644 -t "$share/doc/landbot/deploy" alerts.yml rebuild.yml app-manifest.json)
install -D -m 644 -t "$share/doc/landbot/deploy/action" "$here/../action/example.yml"

"$binary" manual "$share/man/man1"
gzip -9n "$share"/man/man1/*.1
for pair in bash:bash-completion/completions/landbot zsh:zsh/vendor-completions/_landbot \
    fish:fish/vendor_completions.d/landbot.fish; do
    "$binary" completions "${pair%%:*}" >"$work/script"
    install -D -m 644 "$work/script" "$share/${pair#*:}"
done

# dpkg-shlibdeps works only in what looks like a source package.
install -D /dev/null "$work/debian/control"
libraries="$(cd "$work" && dpkg-shlibdeps -O root/usr/bin/landbot)"
version="$("$binary" --version)"
cat >"$root/DEBIAN/control" <<EOF
Package: landbot
Version: ${version#landbot }
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-Local build} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${libraries#shlibs:Depends=}, ca-certificates, git (>= 1:2.38), systemd | systemd-sysusers, systemd | systemd-tmpfiles
Recommends: cmake, g++, make
Section: devel
Priority: optional
Description: bot that lands, reverts and reapplies patches on GitHub
 landbot lands pull requests in the order that a policy sets, traces a broken
 build to its commit, opens the revert and brings the fixed change back.
 .
 Only "landbot demo" and "landbot sandbox" use the recommended packages.
EOF
dpkg-deb --root-owner-group -Zgzip --build "$root" "$2"
