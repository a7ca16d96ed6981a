#!/bin/sh
# Prints where the tests should keep their files. They make and delete very many small ones, which is far
# cheaper in memory, so it is /dev/shm if TMPDIR is unset and that has 2 GiB free and may hold programs.
set -eu

if [ -z "${TMPDIR:-}" ] && [ -w /dev/shm ] &&
    [ "$(df -Pk /dev/shm | awk 'NR == 2 { print $4 }')" -ge 2097152 ] &&
    ! grep -q ' /dev/shm .*noexec' /proc/mounts; then
    echo /dev/shm
else
    echo "${TMPDIR:-/tmp}"
fi
