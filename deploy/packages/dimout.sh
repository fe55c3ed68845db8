#!/bin/sh
# What the coordinator's .deb and .rpm do around their files. `pack` adds a line that calls one of these.
# The package is also the command line, so its service is not enabled.

with_systemd() { [ ! -d /run/systemd/system ] || systemctl --quiet "$@"; }

before_upgrade() { :; }

after_install() {
    if command -v systemctl >/dev/null 2>&1 && ! id dimout >/dev/null 2>&1; then
        useradd --system --user-group --home-dir /var/lib/dimout --no-create-home --shell /bin/false dimout
    fi
    with_systemd daemon-reload
    with_systemd try-restart dimout.service || true
}

before_removal() {
    with_systemd stop dimout.service || true
    if command -v systemctl >/dev/null 2>&1; then systemctl --quiet disable dimout.service || true; fi
}

after_removal() { with_systemd daemon-reload; }

purge() {
    [ ! -d /var/lib/dimout ] || echo "/var/lib/dimout stays, since it holds the audit trail and the key of the CA."
}
