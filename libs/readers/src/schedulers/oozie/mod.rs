//! Oozie's workflows, coordinators and bundles, with the values of the `job.properties` beside them.

mod frequency;
mod properties;
mod workflow;

use dimout_model::command::{among, file_name};
use dimout_model::findings::DatasetRef;
use dimout_model::findings::trigger::On;
use dimout_model::{Failure, Result};
use properties::Properties;

use super::formats::beside;
use super::{Format, Job, Table};
use crate::scripts::Files;
use crate::xml::{self, Element, Lines, Node};

pub static FORMAT: Format = Format { recognise, read };

const APPLICATIONS: [(&str, &str); 3] = [
    ("oozie.bundle.application.path", "bundle.xml"),
    ("oozie.coord.application.path", "coordinator.xml"),
    ("oozie.wf.application.path", "workflow.xml"),
];

fn recognise(_: &str, head: &str) -> bool {
    xml::root_name(head.as_bytes()).is_some_and(|root| among("workflow-app coordinator-app bundle-app", &root))
        || head.lines().any(|line| APPLICATIONS.iter().any(|(name, _)| line.trim_start().starts_with(name)))
}

fn read(path: &str, text: &str, files: &dyn Files) -> Result<Table> {
    if !text.trim_start().starts_with('<') {
        let properties = Properties::parse(text);
        let named = APPLICATIONS.iter().find_map(|(name, usual)| Some(application(&properties.get(name)?, usual)));
        let name = named.unwrap_or_default();
        let (at, text) = beside(files, path, &name).ok_or_else(|| {
            Failure::invalid(format!("{path} has the settings of an Oozie job, and its {name} is not beside it"))
                .hint("fetch the application's folder with hdfs dfs -get")
        })?;
        return define(&at, &text, files, properties);
    }
    let settings = ["job.properties", "coordinator.properties"].iter().find_map(|name| beside(files, path, name));
    define(path, text, files, settings.map(|(_, text)| Properties::parse(&text)).unwrap_or_default())
}

/// The file's name in an application's path, which may end at its folder.
fn application(path: &str, usual: &str) -> String {
    Some(file_name(path)).filter(|name| name.ends_with(".xml")).unwrap_or(usual).to_owned()
}

fn define(path: &str, text: &str, files: &dyn Files, mut properties: Properties) -> Result<Table> {
    let document = xml::parse(path, text)?;
    let (mut table, root) = (Table::new(path, "oozie"), document.root_element());
    let kind = root.tag_name().name().trim_end_matches("-app");
    if let Some((_, text)) = beside(files, path, "coordinator.xml").filter(|_| kind == "workflow")
        && let Ok(coordinator) = xml::parse(path, &text)
    {
        properties.pass_on(coordinator.root_element());
    }
    root.all("parameters").for_each(|parameters| properties.add_defaults(parameters));
    let name = name_of(root, &properties, path);
    // Others name it by its folder in HDFS, of which a copy keeps only the last part.
    let folder = path.rsplit('/').nth(1).unwrap_or_default();
    let mut job = Job::named(
        "oozie",
        &format!("{kind}:{folder}/{name}"),
        &name,
        &properties.get("user.name").unwrap_or_default(),
    );
    job.definition.line = Lines::of(text).at(root);
    job.definition.aliases = vec![format!("{folder}/{}", file_name(path))];
    match kind {
        "workflow" => {
            workflow::add(&mut job, root, &properties, &|name| beside(files, path, name).map(|(_, text)| text))
        }
        "coordinator" => coordinator(&mut job, root, &properties, &mut table),
        _ => root.all("coordinator").for_each(|member| job.step(member.attr("name"), "coordinator")),
    }
    for started in root.within("app-path").map(|node| properties.expand(node.content())) {
        let file = application(&started, if kind == "bundle" { "coordinator.xml" } else { "workflow.xml" });
        let its_folder = file_name(started.trim_end_matches(&file));
        let here =
            beside(files, path, &file).filter(|(at, _)| at != path && (its_folder == folder || kind == "coordinator"));
        let known =
            here.and_then(|(at, text)| Some(name_of(xml::parse(&at, &text).ok()?.root_element(), &properties, &at)));
        job.given().starts.push(known.unwrap_or_else(|| format!("{its_folder}/{file}")));
    }
    table.jobs.push(job);
    Ok(table)
}

/// A name that is decided at run time gives way to that of the application's folder.
fn name_of(root: Node, properties: &Properties, path: &str) -> String {
    let name = Some(properties.expand(root.attr("name"))).filter(|name| !name.is_empty() && name != "{name}");
    name.unwrap_or_else(|| path.rsplit('/').nth(1).unwrap_or(path).to_owned())
}

fn coordinator(job: &mut Job, root: Node, properties: &Properties, table: &mut Table) {
    match frequency::rule(root, properties) {
        Some((rule, zone)) => {
            job.schedule(rule);
            table.zone(job, &zone);
        }
        None => {
            let hint = "put the job.properties that it is submitted with beside it";
            table.about(job, "has a frequency or a start that is not given, or cannot be read", hint);
            job.schedule("on unknown days");
        }
    }
    for (event, is_input) in
        root.within("data-in").map(|it| (it, true)).chain(root.within("data-out").map(|it| (it, false)))
    {
        let Some(place) = properties.dataset(root, event.attr("dataset")) else {
            job.unresolved(format!("its dataset {} is defined in another file", event.attr("dataset")));
            continue;
        };
        if is_input {
            let path = place.strip_prefix("hdfs://").and_then(|rest| rest.find('/').map(|at| &rest[at..]));
            let on = path.or(place.starts_with('/').then_some(&*place)).map(|path| On::Arrival(DatasetRef::file(path)));
            job.trigger(on.unwrap_or_else(|| On::Event(format!("its dataset {} is ready", event.attr("dataset")))), "");
        }
        job.actions.push(workflow::using(&place, !is_input));
    }
}
