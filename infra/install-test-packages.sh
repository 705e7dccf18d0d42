#!/bin/sh
# Installs the servers and the browser that the tests start, from the system's packages, if they are missing and we may.

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi
}

# Takes Debian's name for a package, then Fedora's.
add() {
    if command -v apt-get >/dev/null; then
        [ -n "$updated" ] || as_root apt-get update -qq
        updated=yes
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$1" && return
    elif command -v dnf >/dev/null; then
        as_root dnf install -y -q "$2" && return
    fi
    echo "Could not install the system package $1, so the tests that need it will be skipped." >&2
}

command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || add postgresql postgresql-server
[ -x /usr/sbin/pgbouncer ] || command -v pgbouncer >/dev/null || add pgbouncer pgbouncer
command -v chromium >/dev/null || command -v chromium-browser >/dev/null || add chromium chromium
command -v curl >/dev/null || add curl curl
command -v openssl >/dev/null || add openssl openssl
[ -x /usr/sbin/sshd ] || add openssh-server openssh-server
[ -x /usr/sbin/mariadbd ] || add mariadb-server mariadb-server
[ -x /usr/lib/rabbitmq/bin/rabbitmq-server ] || add rabbitmq-server rabbitmq-server
ls /usr/lib/*/libnss_wrapper.so >/dev/null 2>&1 || add libnss-wrapper nss_wrapper
