#!/usr/bin/env bash
# Unpacks Debian's Python for 64-bit ARM into a folder, where `python` runs it under qemu-user.
# apt keeps its state in that folder, so this needs no root and changes nothing on the machine.
set -euo pipefail
mkdir -p "$1"/apt/{lists,archives}/partial
cd "$1"

apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Acquire::Retries=3
    -o Dir::State="$PWD/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$PWD/apt"
    -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true)
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends python3 libpython3-dev libstdc++6
for package in apt/archives/*.deb; do
    dpkg-deb --extract "$package" root
done
# From Debian 13 on, no package has /lib, where programs look for their loader.
[ -e root/lib ] || ln -s usr/lib root/lib

cat >python <<END
#!/bin/sh
export PYTHONPATH="$PWD/packages"
exec qemu-aarch64 -cpu neoverse-n1 -L "$PWD/root" "$PWD/root/usr/bin/python3" "\$@"
END
chmod +x python
