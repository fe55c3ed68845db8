//! What the actions of an Oozie workflow read and write.

use std::sync::LazyLock;

use dimout_model::command::{among, file_name};
use dimout_sql::Dialect;
use regex::Regex;

use super::Properties;
use crate::schedulers::Job;
use crate::scripts::{Action, Connection, Session};
use crate::xml::{Element, Node};

/// The text of a file of the application.
type Bundled<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn add(job: &mut Job, workflow: Node, properties: &Properties, bundled: Bundled) {
    for credential in workflow.within("credential") {
        job.credential(credential.attr("type"), credential.attr("name"));
    }
    for step in workflow.all("action") {
        let Some(node) = step.children().find(|node| node.is_element() && !among("ok error", node.tag_name().name()))
        else {
            continue;
        };
        let (name, kind) = (step.attr("name"), node.tag_name().name());
        job.step(name, kind);
        let text = |path| properties.expand(node.text_of(path));
        let words = ["argument", "arg", "args"].into_iter().flat_map(|name| node.all(name));
        let words: Vec<_> = words.map(|word| properties.expand(word.content())).collect();
        let mut local = properties.clone();
        let given = node.all("param").map(|it| properties.expand(it.content())).chain(words.iter().cloned());
        given.for_each(|pair| pair.split_once('=').into_iter().for_each(|(name, value)| local.set(name, value.into())));
        let script = || {
            Some(text("query"))
                .filter(|it| !it.is_empty())
                .or_else(|| Some(local.expand(&bundled(file_name(&text("script")))?)))
        };
        let cleared = node.all("prepare").flat_map(|prepare| prepare.all("delete"));
        job.actions.extend(cleared.map(|it| using(&properties.expand(it.attr("path")), true)));
        match kind {
            "shell" | "ssh" => {
                let program = text(if kind == "ssh" { "command" } else { "exec" });
                let variables = node.all("env-var").map(|it| properties.expand(it.content()));
                let variables = variables.filter_map(|pair| {
                    pair.split_once('=').map(|(name, value)| Action::Set(name.into(), value.into()))
                });
                job.actions.extend(variables);
                let line = format!("{program} {}", shell_words::join(&words));
                match bundled(file_name(&program)).filter(|_| kind == "shell") {
                    Some(code) => {
                        job.show(&dimout_model::mask::command(line.trim()));
                        job.actions.push(Action::Shell(format!(
                            "script() {{\n{code}\n}}\nscript {}",
                            shell_words::join(&words)
                        )));
                    }
                    None => job.run(line.trim()),
                }
            }
            "hive" | "hive2" | "pig" => match script() {
                Some(script) => {
                    places(job, &script);
                    let database = Session { dialect: Dialect::Hive, ..Connection::parse(&text("jdbc-url")).session };
                    job.actions.extend((kind != "pig").then_some(Action::Sql(database, script)));
                }
                None => job.unresolved(format!("the script of step {name} is not beside the workflow")),
            },
            "sqoop" if words.is_empty() => {
                sqoop(job, &text("command").split_whitespace().map(str::to_owned).collect::<Vec<_>>())
            }
            "sqoop" => sqoop(job, &words),
            "distcp" => {
                let paths: Vec<_> = words.iter().filter(|word| word.contains('/') && !word.starts_with('-')).collect();
                job.actions.extend(paths.iter().zip(1..).map(|(path, place)| using(path, place == paths.len())));
            }
            "fs" => {
                for (attribute, writes) in [("source", false), ("target", true), ("path", true)] {
                    let changes = node.children().filter(|it| among("move delete touchz", it.tag_name().name()));
                    let paths = changes.map(|change| change.attr(attribute)).filter(|path| !path.is_empty());
                    job.actions.extend(paths.map(|path| using(&properties.expand(path), writes)));
                }
            }
            "email" => job.given().sends_outward = true,
            "sub-workflow" => {}
            _ => {
                job.actions.extend(words.iter().filter(|word| word.starts_with("hdfs://")).cloned().map(Action::Names));
                job.unresolved(format!("step {name} runs compiled code ({kind})"));
            }
        }
        for property in node.within("property") {
            let (name, value) = (property.text_of("name"), properties.expand(property.text_of("value")));
            if name.starts_with("mapred") && (name.ends_with("put.dir") || name.ends_with("putdir")) {
                job.actions.extend(value.split(',').map(|place| using(place, name.contains("output"))));
            }
        }
    }
    job.given();
}

/// `place` is a path, or a table as `hcat://server/database/table/partition`.
pub fn using(place: &str, writes: bool) -> Action {
    match place.strip_prefix("hcat://").map(|rest| rest.split('/').collect::<Vec<_>>()).as_deref() {
        Some([_, database, name, ..]) => table(Session::of(Dialect::Hive), &format!("{database}.{name}"), writes),
        _ if writes => Action::Writes(rooted(place)),
        _ => Action::Reads(rooted(place)),
    }
}

/// `${nameNode}/user/etl` has a known path, even where the name node is not known.
fn rooted(place: &str) -> String {
    place.strip_prefix("{name}").filter(|rest| rest.starts_with("/user/")).unwrap_or(place).to_owned()
}

fn table(database: Session, name: &str, writes: bool) -> Action {
    Action::Sql(
        database,
        if writes { format!("INSERT INTO {name} VALUES (0)") } else { format!("SELECT * FROM {name}") },
    )
}

/// The folders that a script of Hive or Pig names.
fn places(job: &mut Job, script: &str) {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\b(?:(location|load|data\s+inpath)|overwrite\s+directory|into)\s+'([^'\n]+)'")
            .expect("a fixed pattern")
    });
    job.actions.extend(PLACE.captures_iter(script).map(|found| using(&found[2], found.get(1).is_none())));
}

fn sqoop(job: &mut Job, words: &[String]) {
    let get = |flags: &str| words.windows(2).find(|pair| among(flags, &pair[0])).map(|pair| &*pair[1]);
    let (tool, database) =
        (words.first().map_or("", String::as_str), Connection::parse(get("--connect").unwrap_or_default()).session);
    if !among("import export eval", tool) {
        return job.unresolved("it runs a saved job or another tool of Sqoop");
    }
    job.show(&format!("sqoop {tool}"));
    if get("--password").is_some_and(|password| !password.is_empty()) {
        job.actions.push(Action::Password(get("--username").unwrap_or_default().to_owned(), database.clone()));
    }
    let exports = tool == "export";
    job.actions.extend(get("--call").map(|name| Action::Sql(database.clone(), format!("CALL {name}()"))));
    if get("--options-file").is_some() || get("--table --query -e --call").is_none() {
        job.unresolved("some of its options for Sqoop are in another file");
    }
    job.actions.extend(get("--table").map(|name| table(database.clone(), name, exports)));
    job.actions.extend(get("--query -e").map(|query| Action::Sql(database, query.replace("$CONDITIONS", "1 = 1"))));
    job.actions.extend(get("--target-dir --warehouse-dir --export-dir").map(|folder| using(folder, !exports)));
    let schema = get("--hive-database --hcatalog-database").map(|name| format!("{name}.")).unwrap_or_default();
    let in_hive = get("--hive-table --hcatalog-table")
        .or(get("--table").filter(|_| words.iter().any(|it| it == "--hive-import")));
    job.actions.extend(in_hive.map(|name| table(Session::of(Dialect::Hive), &format!("{schema}{name}"), !exports)));
}
