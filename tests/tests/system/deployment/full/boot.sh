#!/bin/sh
# Runs systemd on the root at /mnt/root of a rig's host, once the test has put this shell in a cgroup of its own.
set -eu

if [ $$ != 1 ]; then
    until rm /run/in-cgroup 2>/dev/null; do sleep 0.1; done
    exec unshare --mount --cgroup --pid --fork --kill-child "$0"
fi

mount --bind /mnt/root /mnt/root
cd /mnt/root
mount --rbind /dev dev
mount --mkdir -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -sf pts/ptmx dev/ptmx
mount -t tmpfs -o mode=755 tmpfs run
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup

# The kernel is the machine's, so systemd gets neither the units nor the means to change its settings.
mount -o bind,ro proc/sys proc/sys
for unit in systemd-sysctl systemd-binfmt systemd-modules-load systemd-pstore systemd-random-seed systemd-remount-fs \
    console-getty getty-static modprobe@; do
    ln -sf /dev/null etc/systemd/system/$unit.service
done
for unit in dev-hugepages.mount sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
    sys-fs-fuse-connections.mount proc-sys-fs-binfmt_misc.automount timers.target; do
    ln -sf /dev/null etc/systemd/system/$unit
done

pivot_root . mnt
umount -l /mnt
exec env container=dimout-tests setpriv \
    --bounding-set=-sys_module,-sys_time,-sys_rawio,-sys_boot,-mknod,-syslog,-audit_control,-audit_read,-bpf \
    /lib/systemd/systemd --unit=multi-user.target
