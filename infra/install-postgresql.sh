#!/bin/sh
# Installs PostgreSQL from the system's packages, if it is missing and we may. The tests start a server of their own.

if command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then
    exit 0
fi

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi
}

if command -v apt-get >/dev/null; then
    package=postgresql
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $package && exit 0
elif command -v dnf >/dev/null; then
    package=postgresql-server
    as_root dnf install -y -q $package && exit 0
fi
echo "Could not install the system package ${package:-postgresql}, so the tests that need it will be skipped." >&2
