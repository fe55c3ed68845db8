//! Informatica PowerCenter's XML export. Each workflow is a job, and so is a session or mapping that none runs.

mod mappings;
mod schedule;

use std::cell::Cell;
use std::sync::LazyLock;

use dimout_model::Result;
use dimout_model::findings::Definition;
use foldhash::{HashMap, HashSet};
use regex::Regex;
use roxmltree::NodeId;

use super::expression::{expand, pattern};
use super::{File, Format, first};
use crate::scripts::{Gathering, Use};
use crate::xml::{self, Element, Lines, Node};

pub(super) static FORMAT: Format = Format::new("informatica", |file| file.root == "POWERMART", read);

/// Worklets and mapplets inside one another.
const DEEPEST: usize = 32;

/// By element and name.
type Objects<'a> = HashMap<(&'a str, &'a str), Vec<Node<'a, 'a>>>;

fn read(file: &File) -> Result<Vec<Definition>> {
    let text = file.text();
    let (document, lines) = (xml::parse(&file.name, &text)?, Lines::of(&text));
    let mut objects = Objects::default();
    let kinds = [
        "SOURCE",
        "TARGET",
        "MAPPING",
        "MAPPLET",
        "TRANSFORMATION",
        "SESSION",
        "WORKLET",
        "TASK",
        "SHORTCUT",
        "SCHEDULER",
    ];
    for node in document.descendants().filter(|node| kinds.contains(&node.tag_name().name())) {
        objects.entry((node.tag_name().name(), node.attr("NAME"))).or_default().push(node);
    }
    let (mut jobs, mut used) = (Vec::new(), HashSet::default());
    for kind in ["WORKFLOW", "WORKLET", "SESSION", "MAPPING"] {
        for node in document.root().within(kind) {
            let Some(folder) = node.parent().filter(|it| it.is("FOLDER") && !used.contains(&node.id())) else {
                continue;
            };
            let (seen, values, took_default) = Default::default();
            let mut walk =
                Walk { objects: &objects, found: Gathering::new(&file.name), seen, values, took_default, depth: 0 };
            walk.found.owner(folder.attr("OWNER"), "folder owner");
            match kind {
                "SESSION" => walk.session(node, true),
                "MAPPING" => walk.mapping(node, None),
                _ => walk.workflow(node, true),
            }
            let reused = walk.seen.iter().filter_map(|id| document.get_node(*id));
            let mut parts = node.descendants().chain(reused);
            if walk.took_default.get() && parts.any(|it| !attribute(it, "Parameter Filename").is_empty()) {
                walk.found.about("it", "");
                walk.found.unresolved("has a parameter file, which may change what it uses");
            }
            let (group, name) = (folder.attr("NAME"), node.attr("NAME"));
            let mut job = file.job("gui", "informatica", name);
            if let Some(scheduler) =
                node.child("SCHEDULER").or_else(|| walk.find(node, "SCHEDULER", node.attribute("SCHEDULERNAME")?))
            {
                schedule::apply(scheduler, &mut job);
            }
            used.extend(walk.seen);
            jobs.push(Definition {
                key: format!("informatica:{}/{group}/{name}", folder.parent().map_or("", |it| it.attr("NAME"))),
                aliases: vec![format!("{group}/{name}")],
                group: group.to_owned(),
                enabled: node.attr("ISENABLED") != "NO",
                line: lines.at(node),
                declared: Some(walk.found.finish()),
                ..job
            });
        }
    }
    Ok(jobs)
}

struct Walk<'a> {
    objects: &'a Objects<'a>,
    found: Gathering,
    seen: HashSet<NodeId>,
    /// The defaults of parameters.
    values: HashMap<&'a str, &'a str>,
    took_default: Cell<bool>,
    depth: usize,
}

impl<'a> Walk<'a> {
    /// The object of this name that is nearest to `from`, or that a shortcut of this name leads to.
    fn find(&self, from: Node<'a, 'a>, kind: &'a str, name: &'a str) -> Option<Node<'a, 'a>> {
        let nearest = |kind, name| {
            let distance = |node: &Node| {
                let elsewhere = !from.attr("DBDNAME").is_empty() && from.attr("DBDNAME") != node.attr("DBDNAME");
                (from.ancestors().position(|above| Some(above) == node.parent()).unwrap_or(usize::MAX), elsewhere)
            };
            self.objects.get(&(kind, name))?.iter().copied().min_by_key(distance)
        };
        nearest(kind, name).or_else(|| nearest(kind, nearest("SHORTCUT", name)?.attr("REFOBJECTNAME")))
    }

    fn workflow(&mut self, workflow: Node<'a, 'a>, enabled: bool) {
        self.seen.insert(workflow.id());
        self.defaults(workflow);
        for instance in workflow.all("TASKINSTANCE").filter(|it| it.attr("TASKTYPE") != "Start") {
            let (kind, name) = (instance.attr("TASKTYPE"), instance.attr("TASKNAME"));
            let enabled = self.found.step(instance.attr("NAME"), kind, enabled && instance.attr("ISENABLED") != "NO");
            let element = match kind {
                "Session" => "SESSION",
                "Worklet" => "WORKLET",
                _ => "TASK",
            };
            match self.find(instance, element, name) {
                Some(session) if kind == "Session" => {
                    self.session(session, enabled);
                    // An instance of a reusable session may have files, connections and commands of its own.
                    if enabled {
                        if instance.children().any(|it| it.is("SESSIONEXTENSION") || it.is("SESSTRANSFORMATIONINST")) {
                            self.run(session, Some(instance));
                        }
                        self.components(instance);
                    }
                }
                Some(worklet) if kind == "Worklet" => {
                    if self.depth < DEEPEST && !self.seen.contains(&worklet.id()) {
                        self.depth += 1;
                        self.workflow(worklet, enabled);
                        self.depth -= 1;
                    }
                    if !enabled {
                        self.seen.remove(&worklet.id());
                    }
                }
                _ if !enabled => {}
                Some(task) => {
                    self.task(task);
                    self.commands(instance);
                }
                None => self.found.unresolved("is not in this export"),
            }
        }
    }

    fn session(&mut self, session: Node<'a, 'a>, enabled: bool) {
        self.seen.insert(session.id());
        self.seen.extend(self.find(session, "MAPPING", session.attr("MAPPINGNAME")).map(|mapping| mapping.id()));
        if !enabled {
            return;
        }
        self.run(session, None);
        self.components(session);
    }

    /// What runs before and after a session.
    fn components(&mut self, owner: Node<'a, 'a>) {
        let does_work = |it: &Node| !it.attr("TYPE").contains("variable assignment") && it.attr("ISNONE") != "YES";
        for component in owner.all("SESSIONCOMPONENT").filter(does_work) {
            self.commands(component);
            match component.child("TASK").or_else(|| self.find(component, "TASK", component.attr("REFOBJECTNAME"))) {
                Some(task) => self.task(task),
                None => self.found.unresolved("runs a task that is not in this export"),
            }
        }
    }

    fn run(&mut self, session: Node<'a, 'a>, instance: Option<Node<'a, 'a>>) {
        match self.find(session, "MAPPING", session.attr("MAPPINGNAME")) {
            Some(mapping) => self.mapping(mapping, Some([instance.unwrap_or(session), session])),
            None => self.found.unresolved("runs a mapping that is not in this export"),
        }
    }

    fn task(&mut self, task: Node<'a, 'a>) {
        match task.attr("TYPE") {
            "Command" => self.commands(task),
            "Email" => self.found.mail(&self.filled(attribute(task, "Email User Name"))),
            "Event Wait" => {
                let path = first(["Filewatch name", "File Watch Name"].map(|name| attribute(task, name)));
                Some(self.filled(path))
                    .filter(|path| !path.is_empty())
                    .into_iter()
                    .for_each(|path| self.found.file(Use::Flag, &path));
            }
            _ => {}
        }
    }

    fn commands(&mut self, owner: Node<'a, 'a>) {
        owner.all("VALUEPAIR").for_each(|it| self.found.command(&self.filled(it.attr("VALUE"))));
    }

    fn defaults(&mut self, owner: Node<'a, 'a>) {
        let variables = owner.all("MAPPINGVARIABLE").chain(owner.all("WORKFLOWVARIABLE"));
        self.values.extend(variables.map(|it| (it.attr("NAME"), it.attr("DEFAULTVALUE"))));
    }

    fn filled(&self, text: &str) -> String {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(\$\$\w+|\$(?:PM|Param|InputFile|OutputFile|LookupFile|BadFile|DBConnection)\w*)")
        });
        expand(text, &VARIABLE, &|name| {
            let value = self.values.get(name).filter(|value| !value.is_empty())?;
            self.took_default.set(true);
            Some((*value).to_owned())
        })
    }
}

fn attribute<'a>(node: Node<'a, 'a>, name: &str) -> &'a str {
    values_of(node, name).next().unwrap_or_default()
}

/// An attribute is given once for each partition.
fn values_of<'a>(node: Node<'a, 'a>, name: &str) -> impl Iterator<Item = &'a str> {
    let attributes = node.all("ATTRIBUTE").chain(node.all("TABLEATTRIBUTE"));
    let named = attributes.filter(move |it| it.attr("NAME").eq_ignore_ascii_case(name));
    named.map(|it| it.attr("VALUE").trim()).filter(|value| !value.is_empty())
}
