//! Pentaho Data Integration's transformations and jobs, also under Apache Hop's names for them.

mod steps;

use std::sync::LazyLock;

use dimout_model::clock::{MINUTE, SECOND};
use dimout_model::command::among;
use dimout_model::findings::Definition;
use dimout_model::schedule::{Schedule, length};
use dimout_model::{Millis, Result};
use foldhash::{HashMap, HashSet};
use regex::Regex;

use super::expression::{expand, pattern};
use super::{File, Format, first};
use crate::scripts::{Connection, Gathering, Use};
use crate::xml::{self, Element, Lines, Node};

pub(super) static FORMAT: Format = Format::new("pentaho", recognise, read);

const UNITS: &str = "transformation pipeline job workflow";

fn recognise(file: &File) -> bool {
    let signs = ["-log-table>", "<trans_type>", "<entries>", "<hops>", "<order>", "<job_version"];
    (among(UNITS, &file.root) || file.root == "repository")
        && (among("ktr kjb hpl hwf", &file.ending) || signs.iter().any(|sign| file.holds(sign)))
}

fn read(file: &File) -> Result<Vec<Definition>> {
    let text = file.text();
    let (document, lines) = (xml::parse(&file.name, &text)?, Lines::of(&text));
    let root = document.root_element();
    if !root.is("repository") {
        return Ok(vec![Definition { aliases: vec![file.path.clone()], ..job(file, root) }]);
    }
    let units = root.children().flat_map(|list| list.children()).filter(|it| it.is("transformation") || it.is("job"));
    let jobs = units.map(|unit| {
        let (job, folder) = (job(file, unit), unit.child("info").unwrap_or(unit).text_of("directory"));
        let path = format!("{folder}/{}.{}", job.name, if unit.is("job") { "kjb" } else { "ktr" });
        Definition { key: format!("pentaho:{}:{path}", file.path), aliases: vec![path], line: lines.at(unit), ..job }
    });
    Ok(jobs.collect())
}

struct Unit<'a> {
    file: &'a File<'a>,
    found: Gathering,
    parameters: HashMap<&'a str, &'a str>,
    connections: HashMap<&'a str, Node<'a, 'a>>,
}

fn job<'a>(file: &'a File<'a>, root: Node<'a, 'a>) -> Definition {
    let info = root.child("info").unwrap_or(root);
    let parameters = info.all("parameters").flat_map(|all| all.all("parameter"));
    let mut unit = Unit {
        file,
        found: Gathering::new(&file.name),
        parameters: parameters.map(|it| (it.text_of("name"), it.text_of("default_value"))).collect(),
        connections: root.all("connection").map(|it| (it.text_of("name"), it)).collect(),
    };
    unit.found.owner(info.text_of("modified_user").trim_matches('-'), "last editor");
    let listed =
        root.all("entries").chain(root.all("actions")).flat_map(|list| list.children().filter(Node::is_element));
    let steps: Vec<_> = root.all("step").chain(root.all("transform")).chain(listed).collect();
    // Hop has one special kind of action, and so no flag to tell the start by.
    let is_start =
        |step: &Node| step.child("start").map_or(step.text_of("type") == "SPECIAL", |_| is_on(*step, "start"));
    let start = steps.iter().copied().find(is_start);
    let stopped = stopped(root, &steps, start);
    // Old jobs keep entries that are not on the canvas.
    for step in steps.iter().filter(|it| it.text_of("draw") != "N" || !stopped.contains(it.text_of("name"))) {
        let (name, kind) = (step.text_of("name"), step.text_of("type"));
        if unit.found.step(name, kind, !stopped.contains(name)) {
            unit.step(*step, &kind.to_lowercase().replace('_', ""));
        }
    }
    unit.bookkeeping(info);
    let schedule = start.and_then(schedule).unwrap_or_default();
    Definition { schedule, declared: Some(unit.found.finish()), ..file.job("gui", "pentaho", info.text_of("name")) }
}

/// A job runs the entries that its start leads to. A transformation runs all but the steps whose hops are all off.
fn stopped<'a>(root: Node<'a, 'a>, steps: &[Node<'a, 'a>], start: Option<Node<'a, 'a>>) -> HashSet<&'a str> {
    let hops = || root.all("order").chain(root.all("hops")).flat_map(|list| list.all("hop"));
    let ends = |hop: Node<'a, 'a>| [hop.text_of("from"), hop.text_of("to")];
    let live = hops().filter(|hop| hop.text_of("enabled") != "N");
    let Some(start) = start.filter(|_| hops().next().is_some()) else {
        let joined: HashSet<_> = live.flat_map(ends).collect();
        return hops().flat_map(ends).filter(|name| !joined.contains(name)).collect();
    };
    let mut onward = HashMap::<&str, Vec<&str>>::default();
    live.map(ends).for_each(|[from, to]| onward.entry(from).or_default().push(to));
    let mut stopped: HashSet<_> = steps.iter().map(|step| step.text_of("name")).collect();
    let mut waiting = vec![start.text_of("name")];
    while let Some(name) = waiting.pop() {
        stopped.remove(name);
        waiting.extend(onward.remove(name).unwrap_or_default());
    }
    stopped
}

/// A start entry that repeats by the clock.
fn schedule(start: Node) -> Option<String> {
    let number = |name| start.text_of(name).parse::<u32>().ok();
    let time = format!("{} {}", number("minutes")?, number("hour")?);
    let schedule = match (start.text_of("repeat"), number("schedulerType")?) {
        ("Y", 1) => {
            let count = |name| Millis::from(number(name).unwrap_or(0));
            let every = count("intervalMinutes") * MINUTE + count("intervalSeconds") * SECOND;
            format!("every {}", length(Some(every).filter(|every| *every > 0)?))
        }
        ("Y", 2) => format!("{time} * * *"),
        ("Y", 3) => format!("{time} * * {}", number("weekDay")?),
        ("Y", 4) => format!("{time} {} * *", number("DayOfMonth")?),
        _ => return None,
    };
    Schedule::parse(&schedule).is_ok().then_some(schedule)
}

/// Most flags are `Y` or `N`, and some `T` or `F`.
fn is_on(node: Node, flag: &str) -> bool {
    among("Y T", node.text_of(flag))
}

impl<'a> Unit<'a> {
    /// The tables that it logs to, and those from which it takes its range of dates.
    fn bookkeeping(&mut self, info: Node<'a, 'a>) {
        let logs = info.all("log").flat_map(|log| log.children()).chain(info.children());
        let logs = logs.filter(|it| it.tag_name().name().ends_with("-log-table"));
        let dated = info.all("maxdate").chain(info.all("dependencies").flat_map(|all| all.all("dependency")));
        self.found.about("it", "");
        for (how, node) in logs.map(|it| (Use::Write, it)).chain(dated.map(|it| (Use::Read, it))) {
            if !node.text_of("connection").is_empty() && !node.text_of("table").is_empty() {
                let session = self.connection(node.text_of("connection")).session;
                self.found.table(how, &session, &self.get(node, &["schema"]), &self.get(node, &["table"]));
            }
        }
    }

    fn filled(&self, text: &str) -> String {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{([^{}]+)\}|%%([\w.]+)%%"));
        expand(text, &VARIABLE, &|name| {
            let is_own_folder = name.starts_with("Internal.")
                && ["Filename.Directory", "Current.Directory", "Filename.Folder", "Current.Folder"]
                    .iter()
                    .any(|end| name.ends_with(end));
            if is_own_folder { Some(self.file.folder()) } else { self.parameters.get(name).copied() }.map(str::to_owned)
        })
    }

    /// The first of these settings that has a value.
    fn get(&self, node: Node, paths: &[&str]) -> String {
        self.filled(first(paths.iter().map(|path| node.text_of(path))))
    }

    fn connection(&mut self, name: &str) -> Connection {
        let connection = self.connections.get(name).map(|node| {
            let [kind, host, database, account, password] =
                ["type", "server", "database", "username", "password"].map(|key| self.get(*node, &[key]));
            // For JNDI and ODBC, what stands for the database is only the name of a source.
            let is_direct = matches!(node.text_of("access"), "" | "Native");
            let password = password.trim_start_matches("Encrypted");
            let given = Connection::to(&kind, &host, if is_direct { &database } else { "" }, &account, password);
            match node.within("attribute").find(|it| kind == "GENERIC" && it.text_of("code") == "CUSTOM_URL") {
                Some(url) => Connection { session: Connection::parse(&self.get(url, &["attribute"])).session, ..given },
                None => given,
            }
        });
        let connection = connection.unwrap_or_default();
        self.found.connection(name, &connection);
        connection
    }
}
