//! Which of a job's observed inputs its definition, scripts and settings do not name.

use std::net::IpAddr;

use foldhash::HashSet;
use regex::Regex;

use super::{Job, Tie, Use};
use crate::hosts::host_and_port;
use crate::hosts::{Directory, plain_address, server_of};
use crate::inventory::{mapping::leaf_of, pattern};

pub fn mark(job: &mut Job, directory: &Directory) {
    let code: HashSet<String> = job.declared().flat_map(|declared| declared.code.clone()).collect();
    let credentials = job.declared().flat_map(|declared| &declared.credentials);
    let own: HashSet<String> = credentials.map(|credential| credential.place.clone()).chain(code).collect();
    // Reading its own scripts and password files is no dependency.
    job.ties.retain(|tie| tie.declared || tie.how != Use::Reads || !own.contains(&tie.name));
    let is_suspect = |tie: &Tie| tie.how == Use::Reads && !tie.declared;
    if job.declared().next().is_none() || !job.ties.iter().any(is_suspect) {
        return;
    }

    let declared: Vec<Tie> = job.ties.iter().filter(|tie| tie.declared).cloned().collect();
    let patterns: Vec<Regex> = (declared.iter())
        .filter(|tie| tie.dataset.is_none() && pattern::is_telling(&tie.kind, &tie.name))
        .filter_map(|tie| pattern::matcher(&tie.name))
        .collect();
    let written: HashSet<_> = job.ties.iter().filter(|tie| tie.how == Use::Writes).map(|tie| tie.dataset).collect();
    let speaker = job.host;
    for tie in job.ties.iter_mut().filter(|tie| is_suspect(tie)) {
        let named = declared.iter().any(|named| stands_for(named, tie, |place| directory.resolve(speaker, place)))
            || patterns.iter().any(|pattern| pattern.is_match(&tie.name));
        // What a job reads back of its own output is no input.
        tie.undocumented = !named && !written.contains(&tie.dataset);
    }
}

fn stands_for(named: &Tie, seen: &Tie, host_of: impl Fn(&str) -> Option<crate::store::Id>) -> bool {
    if named.dataset == seen.dataset {
        return true;
    }
    match (named.kind.as_str(), seen.kind.as_str()) {
        ("file", "file") => seen.name.strip_prefix(&named.name).is_some_and(|rest| rest.starts_with(['/', '\\'])),
        ("table", "table") => {
            leaf_of(&seen.name) == named.name || leaf_of(&named.name) == seen.name || named.name == seen.name
        }
        // The file's own host saw what the job fetched. A server may show its files under another root.
        ("endpoint", "file") => {
            let path = named.name.split_once("://").and_then(|(_, rest)| rest.split_once('/')).map(|(_, path)| path);
            host_of(server_of(&named.name)) == Some(seen.host)
                && path.is_some_and(|path| format!("{}/", seen.name).contains(&format!("/{path}/")))
        }
        // Naming anything on a server names the connection to it.
        (_, "endpoint") => {
            let server = plain_address(server_of(&seen.name));
            let named_server =
                plain_address(if named.kind == "endpoint" { server_of(&named.name) } else { &named.place });
            // An endpoint with no address is a service of the host that saw it.
            let host = if server.is_empty() { Some(seen.host) } else { host_of(&server) };
            let is_remote = named.kind != "file" || !named.place.is_empty();
            let are_strangers = host.is_none() && host_of(&named_server).is_none();
            is_remote
                && (named_server == server
                    || are_strangers && may_lead_to(named, &named_server, &seen.name)
                    || host.is_some()
                        && (host_of(&named_server) == host || named.kind != "endpoint" && host == Some(named.host)))
        }
        _ => false,
    }
}

/// Code names a server, and a connection shows only its address. With no agent there, the port is all to go by.
fn may_lead_to(named: &Tie, named_server: &str, seen: &str) -> bool {
    let port_of = |endpoint| host_and_port(server_of(endpoint)).1;
    let usual: &[u16] = match named.name.split_once("://").map_or("", |(scheme, _)| scheme) {
        _ if named.kind == "table" => &[1025, 1433, 1521, 3306, 5432, 5439, 10000],
        "http" | "https" => &[80, 443],
        "ssh" | "sftp" | "rsync" => &[22, 873],
        "ftp" => &[21],
        _ => &[],
    };
    let fits = |port| port_of(&named.name).map_or(usual.contains(&port), |named| named == port);
    named_server.parse::<IpAddr>().is_err() && port_of(seen).is_some_and(fits)
}
