//! SQL Server Integration Services: packages in the formats of 2005 to 2008 and of 2012 on, and projects.

mod flows;
mod package;
mod tasks;

use dimout_model::Result;
use dimout_model::findings::Definition;
use package::{Package, Project, property};

use super::{File, Format, ending_of, stem_of};
use crate::archive::{self, Archive};
use crate::scripts::Gathering;
use crate::xml::{self, Element, Node};

pub(super) static PACKAGE: Format = Format::new("ssis", is_package, read_package);
pub(super) static PROJECT: Format = Format::new("ispac", is_project, read_project);

fn is_package(file: &File) -> bool {
    file.root == "Executable" && file.holds("SqlServer/Dts")
        || file.root == "EncryptedData" && (file.ending == "dtsx" || file.holds(" Salt="))
}

fn is_project(file: &File) -> bool {
    let holds = |name: &[u8]| memchr::memmem::find(file.bytes, name).is_some();
    archive::is_zip(file.bytes) && (file.ending == "ispac" || holds(b"Project.manifest") || holds(b".dtsx"))
}

fn read_package(file: &File) -> Result<Vec<Definition>> {
    let text = file.text();
    Ok(vec![job(file, &file.path, xml::parse(&file.name, &text)?.root_element(), &Project::default())])
}

fn read_project(file: &File) -> Result<Vec<Definition>> {
    let mut archive = Archive::open(&file.name, file.bytes)?;
    let names = archive.names().to_vec();
    let ending_in = |wanted: &'static str| names.iter().filter(move |name| ending_of(name) == wanted);
    let place = |entry: &str| format!("{}!{entry}", file.name);
    let mut texts = Vec::new();
    for entry in ending_in("conmgr").chain(ending_in("params")).chain(ending_in("manifest")) {
        texts.push((place(entry), archive.text(entry)?));
        if texts.iter().map(|(_, text)| text.len()).sum::<usize>() > xml::LARGEST {
            return Err(file.damaged("its settings are larger than any project's"));
        }
    }
    let shared = texts.iter().map(|(place, text)| xml::parse(place, text)).collect::<Result<Vec<_>>>()?;
    let project = Project::of(shared.iter().map(|document| document.root_element()));
    let folder = format!("{}/{}", file.folder(), project.name.unwrap_or(stem_of(&file.path)));
    let jobs = ending_in("dtsx").map(|entry| {
        let path = format!("{folder}/{}", percent_encoding::percent_decode_str(entry).decode_utf8_lossy());
        let read = archive
            .text(entry)
            .and_then(|text| Ok(job(file, &path, xml::parse(&place(entry), &text)?.root_element(), &project)));
        let job = read.unwrap_or_else(|failure| Definition { unknown: failure.message, ..named(file, &path, "") });
        Definition { group: stem_of(&folder).to_owned(), key: format!("ssis:{}:{entry}", file.path), ..job }
    });
    Ok(jobs.collect())
}

fn named(file: &File, path: &str, name: &str) -> Definition {
    // The designer calls a new package Package1, and renaming its file does not always change that.
    let is_default =
        name.strip_prefix("Package").is_some_and(|rest| rest.trim().bytes().all(|byte| byte.is_ascii_digit()));
    let job = file.job("gui", "ssis", if name.is_empty() || is_default { stem_of(path) } else { name });
    let renamed = (ending_of(path) != "dtsx").then(|| format!("{}.dtsx", job.name));
    Definition { aliases: [path.to_owned()].into_iter().chain(renamed).collect(), ..job }
}

fn job(file: &File, path: &str, root: Node, project: &Project) -> Definition {
    let job = named(file, path, property(root, "ObjectName"));
    let is_sealed = matches!(property(root, "ProtectionLevel"), "3" | "4") && root.within("Executable").count() == 1;
    if is_sealed || root.is("EncryptedData") || root.child("EncryptedData").is_some() || is_set(root.attr("Encrypted"))
    {
        return Definition { unknown: "it is encrypted".to_owned(), ..job };
    }
    let mut package = Package::new(root, project, path, Gathering::new(&file.name));
    package.found.owner(property(root, "CreatorName"), "creator");
    package.list_connections();
    if root.within("Configuration").next().is_some() && !matches!(property(root, "EnableConfig"), "0" | "False") {
        package.found.unresolved("takes settings from a configuration, which may change what it uses");
    }
    package.tasks_of(root, true);
    let enabled = !is_set(property(root, "Disabled"));
    Definition { enabled, declared: Some(package.found.finish()), ..job }
}

fn is_set(value: &str) -> bool {
    matches!(value, "True" | "true" | "-1" | "1")
}
