//! The report of a comparison, for people: the answer, then the five layers.

use std::path::Path;

use dimout_reconcile::report::{Cell, ColumnReport, Pair, Pattern, Proposal, Report, Totals};
use indicatif::HumanCount;

use crate::output::table;
use crate::views::count;

/// Longer lists show only what differs, and no more than this; `--json` has everything.
const MOST_LINES: usize = 40;
const LONGEST_CELL: usize = 40;

pub fn for_people(report: &Report, out: Option<&Path>) -> String {
    let mut columns: Vec<_> = report.columns.iter().collect();
    columns.sort_by_key(|(_, column)| column.position);
    let mut sections = vec![answer(report), structure(report, &columns), volume(report), aggregates(&columns)];
    sections.extend(report.totals.iter().map(totals));
    sections.push(differences(report, &columns));
    sections.extend(report.notes.iter().map(|note| format!("Note: {note}.\n")));
    sections.extend(report.suggested_key.iter().map(|key| {
        format!("To see which cells changed, try --key {}: it tells the first rows apart.\n", key.join(","))
    }));
    sections.extend(out.map(|out| format!("Every differing row is in {}.\n", out.display())));
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

fn answer(report: &Report) -> String {
    let lost = (report.structure.only_old.len() + report.structure.only_new.len()) as u64;
    let rows = [(report.changed, "changed"), (report.only_old, "only in old"), (report.only_new, "only in new")];
    let parts = rows.iter().map(|(rows, how)| (*rows, "row", *how)).chain([(lost, "column", "on one side only")]);
    let parts: Vec<_> =
        parts.filter(|part| part.0 > 0).map(|(n, what, how)| format!("{} {how}", count(n, what))).collect();
    match (report.equal, report.within_tolerance) {
        (true, 0) => format!("The tables are equal: {} on each side.\n", count(report.old_rows, "row")),
        (true, _) => {
            format!("The tables are equal within the tolerance: {} on each side.\n", count(report.old_rows, "row"))
        }
        (false, _) => format!("The tables differ: {}.\n", parts.join(", ")),
    }
}

fn indented(title: &str, body: &str) -> String {
    body.lines().fold(format!("{title}\n"), |text, line| text + "  " + line + "\n")
}

fn structure(report: &Report, columns: &[(&String, &ColumnReport)]) -> String {
    let structure = &report.structure;
    let retyped = columns.iter().filter_map(|(name, column)| {
        let (old, new) = column.types.old.as_ref().zip(column.types.new.as_ref())?;
        (old != new).then(|| format!("{name} ({old} → {new}, compared as {})", column.compared_as))
    });
    let lists = [
        ("only in old", structure.only_old.clone()),
        ("only in new", structure.only_new.clone()),
        ("renamed", structure.renamed.iter().map(|(old, new)| format!("{old} → {new}")).collect()),
        ("of another type", retyped.collect()),
        ("ignored", structure.ignored.clone()),
    ];
    let order = if structure.reordered { ", in another order" } else { "" };
    let mut text = format!("{} on both sides{order}\n", count(columns.len() as u64, "column"));
    text.extend(
        lists.iter().filter(|list| !list.1.is_empty()).map(|(what, names)| format!("{what}: {}\n", names.join(", "))),
    );
    indented("Structure", &text)
}

fn volume(report: &Report) -> String {
    let mut text = format!("{} in old, {} in new\n", count(report.old_rows, "row"), HumanCount(report.new_rows));
    if let Some(equal) = report.equal_in_engine {
        text += &format!("the database found {} of each side equal, and sent only their totals\n", count(equal, "row"));
    }
    if let Some(values) = report.values.as_ref().filter(|_| report.duplicate_keys > 0) {
        let examples: Vec<_> = values.duplicate_keys.iter().map(|key| cells(key)).collect();
        text += &format!("{}, such as {}\n", count(report.duplicate_keys, "duplicate key"), examples.join("; "));
    }
    indented("Volume", &text)
}

/// From a little before character `from`, and cut short.
fn excerpt(cell: &Cell, from: usize) -> String {
    let Some(text) = cell else { return "null".into() };
    let size = text.chars().count();
    let skip = if size > LONGEST_CELL && from > LONGEST_CELL - 10 { from - 15 } else { 0 };
    let part: String = text.chars().skip(skip).take(LONGEST_CELL).collect();
    let part =
        format!("{}{part}{}", if skip > 0 { "…" } else { "" }, if size > skip + LONGEST_CELL { "…" } else { "" });
    let is_plain = !part.is_empty() && part != "null" && part.trim() == part && !part.contains(char::is_control);
    if is_plain { part } else { format!("{part:?}") }
}

fn cells(cells: &[Cell]) -> String {
    cells.iter().take(12).map(|cell| excerpt(cell, 0)).collect::<Vec<_>>().join(", ")
}

fn change(old: &Cell, new: &Cell) -> String {
    let texts = old.as_ref().zip(new.as_ref());
    let same = texts.map_or(0, |(old, new)| old.chars().zip(new.chars()).take_while(|(a, b)| a == b).count());
    if old == new { excerpt(old, 0) } else { format!("{} → {}", excerpt(old, same), excerpt(new, same)) }
}

fn counts(pair: &Pair<u64>) -> String {
    change(&Some(HumanCount(pair.old).to_string()), &Some(HumanCount(pair.new).to_string()))
}

fn sums(Pair { old, new }: &Pair<String>) -> String {
    if old == new { old.clone() } else { format!("{old} → {new}") }
}

/// A table of all lines or, if they are many, of the first that differ.
fn shortened<const N: usize>(header: [&str; N], lines: Vec<(bool, [String; N])>) -> String {
    let (all, differing) = (lines.len(), lines.iter().filter(|(differs, _)| *differs).count());
    if all <= MOST_LINES {
        return table(header, lines.into_iter().map(|(_, line)| line));
    }
    let shown = lines.into_iter().filter(|(differs, _)| *differs).take(MOST_LINES).map(|(_, line)| line);
    let shown = if differing > 0 { table(header, shown) } else { String::new() };
    format!(
        "{shown}{} differ and {} agree; --json lists all\n",
        HumanCount(differing as u64),
        HumanCount((all - differing) as u64)
    )
}

fn aggregates(columns: &[(&String, &ColumnReport)]) -> String {
    let lines = columns.iter().filter_map(|(name, column)| {
        let values = column.values.as_ref()?;
        let [least, greatest] = [&values.least, &values.greatest].map(|pair| change(&pair.old, &pair.new));
        let sum = values.sum.as_ref().map(sums).unwrap_or_default();
        let line = [name.to_string(), column.compared_as.clone(), counts(&column.nulls), sum, least, greatest];
        Some((line.iter().any(|cell| cell.contains('→')), line))
    });
    let mut text = shortened(["column", "type", "nulls", "sum", "least", "greatest"], lines.collect());
    for (name, distinct) in columns.iter().filter_map(|(name, column)| Some((name, column.distinct.as_ref()?))) {
        text += &format!("distinct values of {name}: {}\n", counts(distinct));
    }
    indented("Aggregates (old → new, where they differ)", &text)
}

fn totals(totals: &Totals) -> String {
    let lines = totals.values.iter().flatten().map(|group| {
        let shown = group.sums.iter().filter(|(_, sum)| group.sums.len() <= 4 || sum.old != sum.new);
        let shown: Vec<_> = shown.map(|(name, sum)| format!("{name} {}", sums(sum))).collect();
        (group.differs, [excerpt(&group.label, 0), counts(&group.rows), shown.join("; ")])
    });
    indented(&format!("Totals by {}", totals.by), &shortened([&totals.by, "rows", "sums"], lines.collect()))
}

fn differences(report: &Report, columns: &[(&String, &ColumnReport)]) -> String {
    let lines =
        columns.iter().filter(|(_, column)| column.changed + column.within_tolerance > 0).map(|(name, column)| {
            let range = column.values.as_ref().and_then(|values| values.differences.as_ref());
            let range =
                range.map(|[least, most]| if least == most { least.clone() } else { format!("{least} to {most}") });
            let [changed, tolerated] =
                [column.changed, column.within_tolerance].map(|rows| HumanCount(rows).to_string());
            (true, [name.to_string(), changed, tolerated, range.unwrap_or_default()])
        });
    let lines: Vec<_> = lines.collect();
    let header = ["column", "changed", "within tolerance", "new minus old"];
    let mut parts = Vec::from_iter((!lines.is_empty()).then(|| shortened(header, lines)));
    parts.extend(report.patterns.iter().take(MOST_LINES).map(pattern));
    parts.extend((report.patterns.len() > MOST_LINES).then(|| "--json lists the other patterns\n".into()));
    let title =
        if report.key.is_empty() { "Rows, as bags".into() } else { format!("Rows, by {}", report.key.join(", ")) };
    let body = if parts.is_empty() { "none differs".into() } else { parts.join("\n") };
    indented(&title, &body).replace("\n  \n", "\n\n")
}

fn pattern(pattern: &Pattern) -> String {
    let rows = count(pattern.rows, "row");
    let mut title = match &pattern.column {
        Some(column) => format!("{column}, {rows}: {}", pattern.summary),
        None => format!("{rows}: {}", pattern.summary),
    };
    let Some(values) = &pattern.values else { return title + "\n" };
    for (at, (column, value)) in pattern.confined_to.iter().zip(&values.confined_to).enumerate() {
        title += &format!("{} {column} = {}", if at == 0 { "; only rows with" } else { " and" }, excerpt(value, 0));
    }
    title += match pattern.proposed {
        Some(Proposal::Rounding) => " (perhaps rounding)",
        Some(Proposal::Boundary) => " (perhaps a boundary: time zone or cut-off)",
        Some(Proposal::Nondeterminism) => " (perhaps nondeterminism)",
        None => "",
    };
    let examples = values.examples.iter().map(|example| match pattern.column {
        Some(_) => format!("{}: {}\n", cells(&example.key), change(&example.old, &example.new)),
        None => cells(&example.key) + "\n",
    });
    indented(&title, &examples.collect::<String>())
}
