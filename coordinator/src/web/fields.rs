//! The fields of a form or a query, of which some may repeat.

use dimout_model::{Failure, Result};
use maud::{Markup, html};

use super::Visit;
use super::parts::SHOWN;
use crate::store::sql;

/// Ticked by a person who has been told of somebody else's edit.
const ANYWAY: &str = "anyway";
/// `pages.js` knows this name too.
const DRAWN: &str = "drawn";
const RELOAD: &str = "reload the page to keep theirs, or tick “Replace” and send it again";

#[derive(Default, serde::Deserialize)]
#[serde(transparent)]
pub struct Fields(pub(super) Vec<(String, String)>);

impl Fields {
    pub fn pairs(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Those that are not empty.
    pub fn all(&self, name: &str) -> Vec<String> {
        self.pairs()
            .filter(|(field, value)| *field == name && !value.is_empty())
            .map(|(_, value)| value.into())
            .collect()
    }

    pub fn one(&self, name: &str) -> String {
        self.all(name).pop().unwrap_or_default()
    }

    pub fn take<const N: usize>(&self, names: [&str; N]) -> [String; N] {
        names.map(|name| self.one(name))
    }

    pub fn has(&self, name: &str) -> bool {
        !self.one(name).is_empty()
    }

    /// What the form showed of `name` when it was drawn, if it says.
    pub fn shown(&self, name: &str) -> Option<&str> {
        self.pairs().find(|(field, _)| field.strip_prefix(SHOWN) == Some(name)).map(|(_, value)| value)
    }

    /// Refuses a stale edit: `name` is `present` by now, and the form showed something else.
    pub fn check_unchanged(&self, name: &str, present: &str) -> Result<()> {
        // A browser sends every line break as CR LF.
        let is_stale = self.shown(name).is_some_and(|shown| shown.lines().ne(present.lines())) && !self.has(ANYWAY);
        if !is_stale {
            return Ok(());
        }
        let present = if present.is_empty() { "nothing".to_owned() } else { format!("“{present}”") };
        Err(Failure::refused(format!(
            "since this page was loaded, somebody has changed the {} to {present}",
            name.replace('_', " ")
        ))
        .hint(RELOAD))
    }

    /// Refuses a stale edit: since the form was [`drawn`], another person has made a decision that meets `condition`.
    /// That is SQL on the audit trail, with no text from users in it.
    pub async fn check_undecided(&self, visit: &Visit, condition: &str) -> Result<()> {
        let drawn = self.shown(DRAWN).and_then(|at| at.parse::<i64>().ok());
        let Some(drawn) = drawn.filter(|_| !self.has(ANYWAY)) else { return Ok(()) };
        let query = format!(
            "SELECT who, action, subject, detail FROM trail WHERE {condition} AND at >= $1 AND who NOT IN ('dimout', $2)
             ORDER BY number DESC LIMIT 1"
        );
        let (me, db) = (visit.caller.operator(crate::access::Role::Operator)?, &mut *visit.app.store.read().await?);
        match sql!(query, drawn, me).optional::<(String, String, String, String)>(db).await? {
            None => Ok(()),
            Some((who, action, subject, detail)) => {
                let message = format!("since this page was loaded, {who} has decided on {subject}: {action} {detail}");
                Err(Failure::refused(message).hint(RELOAD))
            }
        }
    }
}

/// Tells [`Fields::check_unchanged`] what the person saw.
pub fn shown(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name={ (SHOWN) (name) } value=(value); }
}

/// Tells [`Fields::check_undecided`] when the person saw the form.
pub fn drawn(visit: &Visit) -> Markup {
    html! { (shown(DRAWN, &visit.app.clock.now().to_string())) (replace_anyway()) }
}

/// Goes with [`shown`], once in a form. It appears once the form has been refused.
pub fn replace_anyway() -> Markup {
    html! { label.tick.anyway { input type="checkbox" name=(ANYWAY); "Replace what was changed meanwhile" } }
}
