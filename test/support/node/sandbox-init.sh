#!/bin/sh
# PID 1 of a sandbox. Arguments: the path of busybox, the node's IP address, the host name, a writable directory.
set -eu
busybox=$1 node_ip=$2 host_name=$3 writable_directory=$4

if [ "$$" != 1 ]; then
  echo "sandbox-init.sh must be PID 1 of new namespaces, but is PID $$" >&2
  exit 1
fi

# UID 0 here is UID 0 of the host, so without these mounts a kubelet changes the host's sysctls and cgroups.
for path in /proc/sys/kernel /proc/sys/vm /proc/sys/fs; do
  mount --bind "$path" "$path"
  mount -o remount,bind,ro "$path"
done
for path in $(cut -d ' ' -f 5 /proc/self/mountinfo | grep -E '^/sys(/|$)'); do
  mount -o remount,bind,ro "$path"
done

mount --bind "$writable_directory" "$writable_directory"
for path in /run /var/lib /var/log /usr/libexec; do
  mount -t tmpfs -o mode=755 tmpfs "$path"
done
mount -o remount,bind,ro /
mount --make-rshared /

"$busybox" hostname "$host_name"
"$busybox" ip link set lo up
"$busybox" ip address add "$node_ip/32" dev lo

echo "sandbox ready"
# `wait` also reaps orphaned processes, such as containerd's shims.
while :; do
  sleep 3600 &
  wait
done
