#!/bin/sh
# Installs PostgreSQL and Chromium from the system's packages, if they are missing and we may. The tests start their own.

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi
}

# Takes the package's name for apt, and for dnf.
add() {
    if command -v apt-get >/dev/null; then
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$1" && return
    elif command -v dnf >/dev/null; then
        as_root dnf install -y -q "$2" && return
    fi
    echo "Could not install the system package $1, so the tests that need it will be skipped." >&2
}

command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || add postgresql postgresql-server
command -v chromium >/dev/null || command -v chromium-browser >/dev/null || add chromium chromium
