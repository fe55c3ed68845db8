#!/bin/sh
# What the agent's .deb and .rpm do around their files. `pack` adds a line that calls one of these.
init_script=/usr/share/dimout-agent/init
was_running=/var/run/dimout-agent.was-running
amendments=/etc/systemd/system/dimout-agent.service.d

has() { command -v "$1" >/dev/null 2>&1; }

agent_service() {
    if [ -d /run/systemd/system ]; then
        systemctl --quiet "$1" dimout-agent.service
    elif [ "$1" = is-active ]; then
        $init_script status >/dev/null
    else
        $init_script "$1"
    fi
}

stop_and_restore() {
    [ -x /usr/bin/dimout-agent ] || return 0
    if agent_service is-active; then : >$was_running; fi
    agent_service stop >/dev/null 2>&1 || true
    [ ! -d /var/lib/dimout-agent/holds ] || /usr/bin/dimout-agent restore
}

resume() {
    [ -f $was_running ] || return 0
    rm -f $was_running
    agent_service start || echo "dimout-agent did not start again; its log says why." >&2
}

# Settings that depend on the host. Those of an administrator go in a file that sorts after this one.
fit_unit() {
    version=$(systemctl --version | sed -n '1s/^systemd \([0-9]*\).*/\1/p')
    lines=
    # Where the kernel shares out real time by cgroup, one unit's quota takes real-time scheduling from every other
    # service, and stops such as Oracle's cluster from starting. The agent limits its own use.
    [ ! -e /sys/fs/cgroup/cpu/cpu.rt_runtime_us ] || lines="$lines CPUQuota="
    [ "${version:-231}" -ge 231 ] || lines="$lines MemoryLimit=1536M"
    rm -f $amendments/10-host.conf
    [ -n "$lines" ] || return 0
    mkdir -p $amendments
    echo "[Service]$lines" | tr ' ' '\n' >$amendments/10-host.conf
}

enable_services() {
    if has systemctl; then systemctl --quiet enable dimout-agent.service || true; fi
    [ ! -d /run/systemd/system ] && [ -d /etc/init.d ] || return 0
    ln -sf $init_script /etc/init.d/dimout-agent
    if has update-rc.d; then
        update-rc.d dimout-agent defaults >/dev/null || true
    elif has chkconfig; then
        chkconfig --add dimout-agent || true
    fi
}

before_upgrade() {
    stop_and_restore || echo "The upgrade goes on, and so does the guard of that change." >&2
}

after_install() {
    if has systemctl; then fit_unit; fi
    if [ "$1" = first ]; then enable_services; fi
    if [ -d /run/systemd/system ]; then systemctl daemon-reload; fi
    resume
    [ -f /var/lib/dimout-agent/identity.json ] || echo "Next: dimout-agent join TOKEN, then start the service dimout-agent."
}

before_removal() {
    if ! stop_and_restore; then
        echo "dimout-agent stays installed until this host is as it was." >&2
        resume
        exit 1
    fi
    if [ -L /etc/init.d/dimout-agent ]; then
        if has chkconfig; then chkconfig --del dimout-agent || true; fi
        rm /etc/init.d/dimout-agent
        if has update-rc.d; then update-rc.d -f dimout-agent remove >/dev/null || true; fi
    fi
    if [ -d /run/systemd/system ]; then systemctl stop dimout-guard.socket dimout-restore.service || true; fi
    if has systemctl; then systemctl --quiet disable dimout-agent.service || true; fi
    rm -f $was_running $amendments/10-host.conf
    rmdir $amendments 2>/dev/null || true
}

after_removal() {
    if [ -d /run/systemd/system ]; then systemctl daemon-reload; fi
}

# Only dpkg asks for this. The journal of a change may be the one record of it.
purge() {
    rm -f /var/log/dimout-agent.log /var/log/dimout-agent.log.1
    if [ -n "$(ls /var/lib/dimout-agent/holds 2>/dev/null)" ]; then
        echo "/var/lib/dimout-agent stays, since it holds changes that the coordinator has not heard the end of."
    else
        rm -rf /var/lib/dimout-agent
    fi
}
