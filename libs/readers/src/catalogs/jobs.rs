//! Procedures, triggers and scheduled SQL, as jobs. Their text stays on the host.

use std::collections::BTreeMap;

use dimout_model::findings::{DatasetRef, Declared, Definition, OwnerHint};
use dimout_model::mask;
use dimout_sql::Dialect;

use super::Row;
use super::names::Touched;
use crate::schedulers::sql_agent;

pub struct Jobs<'a> {
    database: &'a str,
    dialect: Dialect,
    by_key: BTreeMap<String, Definition>,
}

impl<'a> Jobs<'a> {
    pub fn new(database: &'a str, dialect: Dialect) -> Self {
        Self { database, dialect, by_key: BTreeMap::new() }
    }

    /// Rows of one name, such as overloads or the steps of a job, make one job.
    pub fn add(&mut self, row: &Row, touched: Touched) {
        let is_scheduled = matches!(&*row.kind, "job" | "command");
        let only_computes =
            touched.reads.is_empty() && touched.writes.is_empty() && touched.calls.is_empty() && !touched.opaque;
        if row.kind == "function" && only_computes {
            return;
        }
        let (kind, name) = if is_scheduled { ("job", row.name.clone()) } else { (&*row.kind, row.name.to_lowercase()) };
        // Each database that it touches lists a job of SQL Server Agent, and so may a script.
        let is_agents = is_scheduled && row.target == sql_agent::SCHEDULER;
        let key = match is_agents {
            true => format!("{}:{}", row.target, name.to_lowercase()),
            false => format!("{kind}:{}:{name}", self.database),
        };
        let job = self.by_key.entry(key.clone()).or_insert_with(|| Definition {
            key,
            is: (!is_scheduled).then(|| DatasetRef::table(self.database, &name)),
            name,
            kind: if is_scheduled { "cron" } else { "procedure" }.into(),
            scheduler: if is_scheduled { row.target.clone() } else { self.dialect.to_string() },
            user: row.owner.clone(),
            schedule: match is_scheduled {
                true if is_agents => sql_agent::timing::listed(&row.detail),
                true => row.detail.clone(),
                false => String::new(),
            },
            enabled: row.state != "off",
            command: if row.kind == "trigger" {
                format!("when {} is written", row.target.to_lowercase())
            } else {
                String::new()
            },
            ..Definition::default()
        });
        if row.kind == "command" {
            job.command = mask::command(&row.text);
        } else if row.state != "hidden" {
            let declared = job.declared.get_or_insert_with(|| Declared {
                owner_hints: (!row.owner.is_empty())
                    .then(|| OwnerHint { owner: row.owner.clone(), from: "database owner".into() })
                    .into_iter()
                    .collect(),
                ..Declared::default()
            });
            declared.partial |= touched.opaque;
            *declared.lines.get_or_insert(0) += row.text.trim().lines().count() as u64;
            for (all, more) in [
                (&mut declared.reads, touched.reads),
                (&mut declared.writes, touched.writes),
                (&mut declared.calls, touched.calls),
            ] {
                for dataset in more {
                    if !all.contains(&dataset) {
                        all.push(dataset);
                    }
                }
            }
        }
    }

    pub fn finish(self) -> Vec<Definition> {
        self.by_key.into_values().collect()
    }
}
