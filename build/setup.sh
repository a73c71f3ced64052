#!/bin/sh
# Installs the toolchain and libraries unless they already match package-lock.json.
set -eu
cd "$(dirname "$0")/.."

# A linked node_modules belongs to another checkout, and npm ci would empty it.
[ -L node_modules ] && exit 0
cmp -s package-lock.json node_modules/.installed-from && exit 0
npm ci --include=dev --loglevel=error
cp package-lock.json node_modules/.installed-from
