#!/bin/sh
# Gathers a host's job definitions for dimout, where no agent can run. It needs only POSIX tools and tar, runs nothing
# that it finds, and writes nothing but its archive. docs/collectors.md says what the archive holds.
#
#     sh collect.sh [--logs] ARCHIVE.tar [PATH]...
#
# Each PATH is a further script, or a folder of them. --logs adds the usual logs AS THEY ARE, with the values in their SQL.
set -eu
LC_ALL=C PATH=/usr/xpg4/bin:$PATH
export LC_ALL PATH
umask 022

refuse() { printf 'error: %s\nhint: %s\n' "$1" "$2" >&2; exit 2; }

logs=no
[ "${1-}" != --logs ] || { logs=yes; shift; }
case ${1-} in "" | -*) refuse "name the archive to write" "sh collect.sh [--logs] ARCHIVE.tar [PATH]..." ;; /*) archive=$1 ;; *) archive=$PWD/$1 ;; esac
shift
[ "$(id -u)" = 0 ] || refuse "only root can read every crontab, and one that is left out would look removed" "run it with sudo"
[ ! -e "$archive" ] || refuse "$archive is there already" "choose another name"
for path; do [ -e "$path" ] || refuse "$path is not there" "name a script, or a folder of them"; done

host=$(uname -n)
work=$archive.$$
mkdir -m 700 "$work" || refuse "$archive cannot be written" "name a folder that is there"
trap 'rm -rf "$work"' EXIT
trap 'exit 2' HUP INT TERM
top=$work/dimout-$host root=$work/dimout-$host/root
mkdir -m 700 "$top"
mkdir -p "$root/etc"
: >"$work/copied"

# Puts "hidden" in each place where a secret usually stands, and takes out comments and the values in SQL.
# shellcheck disable=SC2016
masking='
function hide(before, end,    rest, done, quote, plain, size, value) {
    for (rest = $0; match(tolower(rest), before); rest = substr(rest, size + 1)) {
        done = done substr(rest, 1, RSTART + RLENGTH - 1); rest = plain = substr(rest, RSTART + RLENGTH)
        quote = substr(rest, 1, 1)
        if (quote != Q) gsub(/\\./, "..", plain)
        if ((quote == Q || quote == "\"") && (size = index(substr(plain, 2), quote))) value = substr(rest, 2, size++ - 1)
        else { quote = ""; size = match(plain, end) ? RSTART - 1 : length(rest); value = substr(rest, 1, size) }
        done = done quote cover(value, quote, tolower(done)) quote
    }
    $0 = done rest
}
function cover(value, quote, before) {
    if (value == "" || value ~ PATH || (value ~ /^\// && before ~ /(file|path|dir)[ =:]*$/)) return value
    if (before ~ /\$[{][a-z0-9_]*:$/) return value
    if (quote == Q || value !~ /^(\$[A-Za-z_{(]|`)/) return "hidden"
    sub(/:[-=][^$}]+[}]/, ":-hidden}", value)
    return value
}
function hide_values(    start, rest, done) {
    if (!match(tolower($0), /(^|[^a-z_])(where|values|update [^ ]+ set)([ (]|$)|^[ \t]*(and|or) /)) return
    start = RSTART; done = substr($0, 1, start); rest = substr($0, start + 1)
    while (match(tolower(rest), "([=<>(,]|like) *" Q "[^" Q "$][^" Q "]*" Q)) {
        done = done substr(rest, 1, RSTART + index(substr(rest, RSTART), Q) - 1) "hidden" Q; rest = substr(rest, RSTART + RLENGTH)
    }
    $0 = done rest
}
BEGIN {
    Q = "\047"; QUOTE = "[\"" Q "]"; PATH = "^(~|/(etc|home|opt|root|srv|var|usr|run|mnt|data|apps?|u[0-9]+))/"
    END_OF_WORD = kind == "program" ? "[[ \t\r;(),\"" Q "]" : "[ \t\r;\"" Q "]"
    NAME = "(pass|pwd|pw|secret|token|key|credential|auth)[a-z0-9_]*"
}
/-----BEGIN .*PRIVATE KEY/ { in_key = 1; sub(/-----BEGIN.*/, ""); print; next }
in_key { in_key = !sub(/.*-----END [A-Z ]*-----/, ""); print in_key ? "" : $0; next }
kind == "at" && /^[A-Za-z_][A-Za-z0-9_]*=.*; export / && !/^(PATH|HOME)=/ { print ""; next }
/^[ \t]*(#|--( |$))/ && !/^#!|^# atrun|^#dimout-/ && tolower($0) !~ /^[-# \t]*(owner|maintainer|author|contact)/ &&
    !(kind == "crontab" && /^[# \t]*(@[a-z]+|[0-9*][-0-9*,\/]*[ \t]+[0-9*][-0-9*,\/]*)[ \t]/) { print ($0 ~ /^[ \t]*#/ ? "#" : "--"); next }
{
    if ($0 ~ /^[ \t]*[^ \t]/ && $0 !~ /^[ \t]*#[ \t]/) sub("[ \t]#[ \t][^\"" Q "]*$", "")
    low = tolower($0)
    hide("(bearer|basic)[ \t]+", END_OF_WORD)
    hide("[$][{][a-z0-9_]*" NAME ":[-=]", "[}]")
    hide(NAME "(" QUOTE "]?)?[ \t]*(=>|=|:)[ \t]*", END_OF_WORD)
    hide("[ \t]--?[-a-z]*(pass|pwd|secret|token|key)[-a-z]*[ \t]+", END_OF_WORD)
    hide("(identified by|password( is)?|passwd|quote pass|setenv [a-z_]*" NAME ")[ \t]+", END_OF_WORD)
    hide("<[a-z_]*" NAME ">", "<")
    if (low ~ /:\/\/[^ \/@]*:[^ ]*@/) hide("://[^ /@:]*:", "@[^@ ]*( |$)")
    hide("://[^ ?]*[?]", END_OF_WORD)
    if (low ~ /mysql|mariadb/) hide("[ \t]-p", END_OF_WORD)
    if (low ~ /sshpass|sqlcmd|[io]sql|bcp |beeline|mongo|zip /) hide("[ \t]-p[ \t]*", END_OF_WORD)
    if (low ~ /openssl /) hide("[ \t]-k[ \t]+", END_OF_WORD)
    if (low ~ /connect .* user /) hide(" using +", END_OF_WORD)
    if (low ~ /curl|lftp|smbclient/) hide("[ \t](-u|--user)[ \t]*" QUOTE "?[^ :,%]*[:,%]", END_OF_WORD)
    if (low ~ /sqlplus|sqlldr|(exp|imp)(dp)? |rman|^[ \t]*conn(ect)? /) hide("[ \t=]" QUOTE "?[a-z][a-z0-9_$#]*/", "[@ \t\r;\"" Q "]")
    else if (low ~ /=.?[a-z][a-z0-9_]*\/[^ \/]*@/) hide("=" QUOTE "?[a-z][a-z0-9_]*/", "@")
    hide("^[ \t]*[.]logon [^,]*,", END_OF_WORD)
    hide("^[ \t]*user[ \t]+[^ \t=]+[ \t]+", END_OF_WORD)
    if (low ~ /echo [^ \/]+ *[|]/) hide("echo ", "[ |]")
    if (kind == "crontab") sub(/[ \t]%[^ \t]+$/, " %hidden")
    hide_values()
    print
}'

# The file that a chain of links ends at.
target_of() {
    target=$1 hops=0
    while [ -h "$target" ] && [ $((hops += 1)) -le 16 ]; do
        link=$(ls -ld "$target") && link=${link##* -> }
        case $link in /*) target=$link ;; *) target=${target%/*}/$link ;; esac
    done
    printf '%s\n' "$target"
}

holds_only_secrets() {
    case $1 in
        */shadow* | */gshadow* | */.ssh/* | */.aws/* | */.gnupg/* | */.kube/* | */.docker/* | */private/* | */.pgpass | */.netrc | \
            */.my.cnf | */.mylogin.cnf | */debian.cnf | *.key | *.pem | *.keytab | *.password) ;;
        *) return 1 ;;
    esac
}

# Makes an empty file with the owner of $1. Anybody may read it, so that it can be unpacked without root.
place() {
    mkdir -p "$root${1%/*}"
    # shellcheck disable=SC2046,SC2012
    set -- "$1" $(ls -lnL "$1" | awk '{ print $1, $3 ":" $4; exit }')
    : >"$root$1"
    chown "$3" "$root$1"
    case $2 in *[xs]*) chmod 755 "$root$1" ;; esac
}

# $2 is the kind of file, where its name does not tell.
copy() {
    [ -f "$1" ] && [ ! -e "$root$1" ] || return 0
    if holds_only_secrets "$1" || { [ -h "$1" ] && holds_only_secrets "$(target_of "$1")"; }; then return 0; fi
    if [ -n "$(find -H "$1" -size +8192)" ]; then echo "left out, at over 4 MB: $1" >&2; return 0; fi
    place "$1"
    case $1 in *.py | *.pl | *.pm) kind=program ;; *) kind=${2-} ;; esac
    if [ "$(tr -dc '\000' <"$1" | wc -c)" -gt 0 ]; then
        printf '\177ELF\000' >"$root$1"
        echo "only the name of $1, which is no text" >>"$top/contents.txt"
        return
    fi
    awk -v kind="$kind" "$masking" <"$1" >"$root$1"
    printf '%s\n' "$1" >>"$work/copied"
    printf 'masked %s\n' "$1" >>"$top/contents.txt"
}

is_code() {
    case $1 in
        *.sh | *.bash | *.ksh | *.csh | *.py | *.pl | *.pm | *.sql | *.hql | *.bteq | *.btq | *.awk | *.ctl | *.jil | \
            *.env | *.ini | *.cfg | *.conf | *.properties | *.yaml | *.yml | *.toml | *.kjb | *.ktr) ;;
        *) case $(dd bs=4 count=1 <"$1" 2>/dev/null | tr -d '\000') in '#!'* | ?ELF) ;; *) return 1 ;; esac ;;
    esac
}

copy_facts() {
    echo "$host" >"$root/etc/hostname"
    [ ! -h /etc/localtime ] || ln -s "$(target_of /etc/localtime)" "$root/etc/localtime"
    awk -F: -v OFS=: 'NF == 7 { $2 = "x"; $5 = ""; print }' /etc/passwd >"$root/etc/passwd"
    awk -F: -v OFS=: 'NF == 4 { $2 = "x"; print }' /etc/group >"$root/etc/group"
    for file in /etc/timezone /etc/sysconfig/clock /etc/exports; do copy $file; done
    for file in /etc/debian_version /etc/redhat-release /etc/SuSE-release /usr/sbin/crond /usr/sbin/anacron /var/lib/systemd/linger/*; do
        [ ! -f "$file" ] || place "$file"
    done
}

copy_cron() {
    for file in /etc/crontab /etc/anacrontab /etc/cron.d/* /var/spool/cron/* /var/spool/cron/crontabs/* /var/spool/cron/tabs/*; do
        copy "$file" crontab
    done
    for file in /etc/cron.hourly/* /etc/cron.daily/* /etc/cron.weekly/* /etc/cron.monthly/* /etc/cron.yearly/*; do copy "$file"; done
    for file in /var/spool/cron/atjobs/* /var/spool/at/* /var/spool/atjobs/*; do copy "$file" at; done
}

# Timers and path units from the folders given, and only the services that they start.
copy_units() {
    for folder; do
        for file in "$folder"/*.timer "$folder"/*.path "$folder"/*.wants/*.timer "$folder"/*.wants/*.path; do
            [ -e "$file" ] || [ -h "$file" ] || continue
            name=${file##*/}
            case $file in *.wants/*) mkdir -p "$root${file%/*}" && : >"$root$file" ;; esac
            echo "$name ${name%.*}.service $(sed -n 's/^ *Unit *= *//p' "$file" "$file".d/*.conf 2>/dev/null)"
        done
    done | tr ' ' '\n' | sed -e p -e 's/@.*\./@./' | sort -u >"$work/units"
    while read -r name; do
        for folder; do
            if [ -h "$folder/$name" ] && [ -c "$folder/$name" ]; then mkdir -p "$root$folder" && : >"$root$folder/$name"; fi
            for file in "$folder/$name" "$folder/$name".d/*.conf; do copy "$file"; done
        done
    done <"$work/units"
}

# Reads the copies, and prints each path that they may mean after how it is used: `loaded`, `parts` or `named`.
# shellcheck disable=SC2016
naming='
function expand(text,    done, name) {
    while (match(text, /\$[{]?[A-Za-z_][A-Za-z0-9_]*(:-[^}]*)?[}]?/)) {
        name = substr(text, RSTART, RLENGTH); done = done substr(text, 1, RSTART - 1); text = substr(text, RSTART + RLENGTH)
        gsub(/[${}]|:-.*/, "", name)
        done = done (name == "HOME" ? "~" : ((file, name) in own) ? own[file, name] : (name in anywhere) ? anywhere[name] : ".")
    }
    return done text
}
function say(how, path) {
    while (gsub(/\/\/|\/\.\//, "/", path) || sub(/\/[^\/]*\/\.\.(\/|$)/, "/", path) || sub(/^\/\.\.(\/|$)/, "/", path)) continue
    if (!said[how, path]++) print how, path
}
function try(how, word,    base) {
    if (word ~ /^\//) say(how, word)
    else if (word ~ /^~\//) for (base in homes) say(how, base substr(word, 2))
    else if (word ~ /[.\/][A-Za-z]/ || (is_crontab && word ~ /^[A-Za-z]/)) for (base in bases) say(how, base "/" word)
}
function look(is_last,    line, folder, count, words, i, how, name, value) {
    folder = file; sub(/\/[^\/]*$/, "", folder); is_crontab = file ~ /crontab|\/cron(\.d)?\//
    split("", bases); bases[folder]; bases[folder "/.."]; bases["/usr/local/bin"]
    if (is_crontab) for (name in homes) bases[name]
    while ((getline line <(root file)) > 0) {
        gsub(/\$\(dirname [^)]*\)|`dirname [^`]*`|\$[{]0%\/\*[}]/, folder, line)
        line = expand(line)
        for (i = split(line, words, /["\047]/) - 1; is_last && i > 1; i--) if (words[i] ~ /^\/.* /) say("named", words[i])
        gsub(/["\047\r]/, "", line)
        if (match(line, /[A-Za-z_][A-Za-z0-9_]* *= *[~\/][^ ;]*/)) {
            name = value = substr(line, RSTART, RLENGTH); sub(/ *=.*/, "", name); sub(/^[^=]*= */, "", value)
            own[file, name] = anywhere[name] = value
            if (name ~ /PATH$|^WorkingDirectory$/) for (i = split(value, words, ":"); i > 0; i--) bases[words[i]]
        }
        if (!is_last) continue
        sub(/=-/, "=", line); count = split(line, words, /[^-A-Za-z0-9_.\/~+]+/)
        for (i = 1; i <= count; i++) {
            how = words[i - 1] ~ /^(\.|source|EnvironmentFile)$/ ? "loaded" : line ~ /run-parts/ && words[i] ~ /^\/.*\/./ && words[i] !~ /bin\// ? "parts" : "named"
            if (words[i - 1] == "cd" && words[i] ~ /^\//) bases[words[i]]
            try(how, words[i - 1] ~ /^(import|from)$/ && file ~ /\.py$/ ? words[i] ".py" : words[i])
        }
    }
    close(root file)
}
BEGIN {
    root = ENVIRON["COPIES"]
    while ((getline line <(root "/etc/passwd")) > 0) if (split(line, fields, ":") && (fields[3] == 0 || fields[3] >= 100)) homes[fields[6]]
}
{ files[NR] = $0 }
END { for (pass = 0; pass < 2; pass++) for (n = 1; n <= NR; n++) { file = files[n]; look(pass) } }'

follow() {
    before=0
    while count=$(wc -l <"$work/copied") && [ "$count" -gt "$before" ]; do
        before=$count
        COPIES=$root awk "$naming" "$work/copied" >"$work/named"
        while read -r how path; do
            case $path in /bin/* | /sbin/* | /lib* | /usr/bin/* | /usr/sbin/* | /usr/lib* | /usr/share/* | /proc/* | /sys/* | /dev/*) continue ;; esac
            if [ -e "$root$path" ] && [ "$how" != parts ]; then
                continue
            elif [ -d "$path" ]; then
                mkdir -p "$root$path"
                [ "$how" != parts ] || for file in "$path"/*; do if [ -f "$file" ] && is_code "$file"; then copy "$file"; fi; done
            elif [ -f "$path" ] && ! holds_only_secrets "$path" && { [ "$how" = loaded ] || is_code "$path"; }; then
                copy "$path"
            fi
        done <"$work/named"
    done
}

copy_logs() {
    for file in /var/log/postgresql/* /var/log/cron* /var/log/syslog* /var/log/messages* /var/log/auth.log* /var/log/secure* \
        /var/log/samba/*audit* /var/log/xferlog* /var/log/vsftpd.log* /var/log/audit/audit.log* /var/log/mysql/* \
        /var/lib/mysql/server_audit.log* /var/lib/pgsql/data/*log/postgresql* /var/lib/pgsql/*/data/*log/postgresql*; do
        [ -f "$file" ] || continue
        place "$file"
        cat "$file" >"$root$file"
        touch -r "$file" "$root$file"
        printf 'AS IT IS %s\n' "$file" >>"$top/contents.txt"
    done
    for file in /var/lib/pgsql/data/postgresql.conf /var/lib/pgsql/*/data/postgresql.conf /etc/my.cnf /etc/my.cnf.d/*.cnf \
        /etc/mysql/my.cnf /etc/mysql/*conf.d/*.cnf; do
        [ -f "$file" ] || continue
        place "$file"
        grep -E '^ *(logging_collector|log_directory|general.log.file|slow.query.log.file|server.audit.file.path) *=' "$file" >"$root$file" || true
    done
}

copy_facts
copy_cron
copy_units /etc/systemd/system /run/systemd/transient /run/systemd/system /run/systemd/generator /usr/local/lib/systemd/system \
    /usr/lib/systemd/system /lib/systemd/system
cut -d: -f6 /etc/passwd | sort -u | while read -r home; do
    [ ! -d "$home/.config/systemd/user" ] || copy_units "$home/.config/systemd/user" "$home/.local/share/systemd/user" /etc/systemd/user
done
for path; do
    if [ -d "$path" ]; then
        find "$(cd "$path" && pwd)" -name .git -prune -o -type f -print | while IFS= read -r file; do
            if is_code "$file"; then copy "$file"; fi
        done
    else
        copy "$(cd "$(dirname "$path")" && pwd)/${path##*/}"
    fi
done
follow
[ $logs = no ] || copy_logs

touch "$top/contents.txt"
(umask 077 && cd "$work" && tar cf whole.tar "dimout-$host")
mv "$work/whole.tar" "$archive"
cat <<END
$archive holds $(($(wc -l <"$top/contents.txt"))) files, which its contents.txt lists.
Masking goes by pattern and can miss a secret: read the archive before it leaves this host.
Next, on a machine with dimout:
    sudo tar --numeric-owner -xf ${archive##*/}
    sudo dimout scan --root dimout-$host/root --out $host.bundle
    sudo dimout import $host.bundle
END
