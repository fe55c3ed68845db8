//! The inventory, as `inventory`, `scan` and `up` print it.

use dimout_proto::inventory::{Dataset, Job, Listing};
use dimout_proto::values::Names;
use indicatif::HumanCount;

use super::{count, dataset, or_dash, section};

/// In one cell; `dimout show` lists the rest.
const MOST_SHOWN: usize = 4;

pub fn text(listing: &Listing) -> String {
    let sources = listing.sources.iter().filter(|source| source.statements + source.skipped > 0).map(|source| {
        [source.path.clone(), source.format.clone(), source.statements.to_string(), source.skipped.to_string()]
    });
    let problems = listing.problems.iter().map(|problem| {
        let line = problem.line.map(|line| format!(":{line}")).unwrap_or_default();
        let host = problem.host.as_ref().map(|host| format!("{host}:")).unwrap_or_default();
        let hint = problem.hint.as_ref().map(|hint| format!("\n{hint}")).unwrap_or_default();
        [format!("{host}{}{line}", problem.path), format!("{}{hint}", problem.message)]
    });
    section("Jobs", ["job", "runs as", "schedule", "reads", "writes"], listing.jobs.iter().map(job_row))
        + &section("Datasets", ["dataset", "where", "verdict", "readers"], listing.datasets.iter().map(dataset_row))
        + &section("Files read", ["file", "format", "statements#", "skipped#"], sources)
        + &section("Problems", ["place", "problem"], problems)
        + &totals(listing)
}

fn totals(listing: &Listing) -> String {
    let totals = listing.totals.unwrap_or_default();
    let part = |shown: usize, total: u64, noun| match shown as u64 {
        shown if shown == total => count(total, noun),
        shown => format!("{shown} of {}", count(total, noun)),
    };
    let hidden = match totals.hidden_jobs {
        0 => String::new(),
        hidden => format!(" --all adds {} (housekeeping, removed, or only consuming).", count(hidden, "job")),
    };
    let incomplete = if listing.jobs.iter().any(|job| !job.incomplete.is_empty()) {
        "An incomplete job may use more: `dimout show JOB` or --json says why. \
         Scripts are followed by an agent, and by `dimout scan --root DIR`.\n"
    } else {
        ""
    };
    format!(
        "{}, {}, {}.{hidden}\n{incomplete}",
        part(listing.jobs.len(), totals.jobs, "job"),
        part(listing.datasets.len(), totals.datasets, "dataset"),
        part(listing.problems.len(), totals.problems, "problem"),
    )
}

fn job_row(job: &Job) -> [String; 5] {
    let undocumented = job.undocumented.iter().flat_map(|names| &names.names).collect::<Vec<_>>();
    let names = |names: &Option<Names>| {
        let marked =
            |name: &String| if undocumented.contains(&name) { format!("{name} (undocumented)") } else { name.clone() };
        names.as_ref().map_or_else(|| "-".to_owned(), |names| few(names.names.iter().map(marked).collect(), 0))
    };
    let mut name = format!("{}{}", job.name, super::job::state(job));
    if !job.incomplete.is_empty() {
        name += " (incomplete)";
    }
    [name, super::job::runs_as(job), or_dash(&job.schedule), names(&job.reads), names(&job.writes)]
}

fn dataset_row(dataset: &Dataset) -> [String; 4] {
    let readers = dataset.consumers.iter().filter(|consumer| consumer.reads + consumer.refused > 0);
    let readers =
        readers.map(|reader| format!("{} ×{}", dataset::who(reader), HumanCount(reader.reads + reader.refused)));
    let documents = dataset.consumers.iter().filter(|consumer| consumer.is_document());
    let readers = readers.chain(documents.filter_map(|document| document.name.clone()));
    let readers = few(readers.collect(), dataset.more_consumers as usize);
    [dataset.name.clone(), dataset::place(dataset), dataset.verdict.clone(), readers]
}

fn few(mut lines: Vec<String>, unlisted: usize) -> String {
    if lines.len() > MOST_SHOWN + 1 || unlisted > 0 {
        let more = lines.split_off(MOST_SHOWN.min(lines.len())).len() + unlisted;
        lines.push(format!("and {more} more"));
    }
    lines.join("\n")
}
