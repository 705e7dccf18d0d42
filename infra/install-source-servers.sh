#!/bin/sh
# Installs the servers that the tests read sources from, if they are missing and we may. The tests start their own.

packages=
[ -x /usr/sbin/sshd ] || packages="$packages openssh-server"
[ -x /usr/sbin/mariadbd ] || packages="$packages mariadb-server"
command -v openssl >/dev/null || packages="$packages openssl"
ls /usr/lib/*/libnss_wrapper.so >/dev/null 2>&1 || packages="$packages libnss-wrapper"
[ -z "$packages" ] && exit 0

# Only as root: installing these also enables their system services, which is for a machine's owner to decide.
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $packages && exit 0
fi
echo "The tests that need these system packages will be skipped:$packages" >&2
