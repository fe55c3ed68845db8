//! The values behind `${name}` in an Oozie application.

use std::sync::LazyLock;

use dimout_model::{family, mask};
use foldhash::HashMap;
use regex::{Captures, Regex};

use crate::xml::{Element, Node};

/// Values filled in, for one text.
const MOST_VALUES: usize = 200;

#[derive(Clone, Default)]
pub struct Properties(HashMap<String, String>);

impl Properties {
    pub fn parse(text: &str) -> Self {
        let text = text.replace("\r\n", "\n").replace("\\\n", "");
        let lines = text.lines().map(str::trim).filter(|line| !line.starts_with(['#', '!']));
        let pairs = lines.filter_map(|line| line.split_once(['=', ':']));
        Self(pairs.map(|(name, value)| (name.trim().to_owned(), value.trim().replace("\\:", ":"))).collect())
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).map(|value| self.expand(value))
    }

    pub fn set(&mut self, name: &str, value: String) {
        self.0.insert(name.to_owned(), value);
    }

    pub fn add_defaults(&mut self, parameters: Node) {
        for property in parameters.all("property").filter(|property| property.child("value").is_some()) {
            self.0.entry(property.text_of("name").to_owned()).or_insert(property.text_of("value").to_owned());
        }
    }

    /// Adds what a coordinator gives to its workflow.
    pub fn pass_on(&mut self, coordinator: Node) {
        for property in coordinator.all("action").flat_map(|action| action.within("property")) {
            let value = property.text_of("value");
            let events = coordinator.within("data-in").chain(coordinator.within("data-out"));
            let mut events = events.filter(|event| value.contains(&format!("('{}')", event.attr("name"))));
            let dataset = events.next().and_then(|event| self.dataset(coordinator, event.attr("dataset")));
            self.set(property.text_of("name"), dataset.unwrap_or_else(|| self.expand(value)));
        }
    }

    /// Where a coordinator's dataset lies.
    pub fn dataset(&self, coordinator: Node, name: &str) -> Option<String> {
        static DATES: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:\{date\}[-_/.]?)+\{date\}").expect("a fixed pattern"));
        let dataset = coordinator.within("dataset").find(|dataset| dataset.attr("name") == name)?;
        Some(DATES.replace_all(&self.expand(dataset.text_of("uri-template")), family::DATE).into_owned())
    }

    /// As written, or the value of the one property that it is. Functions stay.
    pub fn unwrapped<'a>(&'a self, text: &'a str) -> &'a str {
        let name = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        name.and_then(|name| self.0.get(name)).map_or(text, String::as_str)
    }

    /// A secret, and what only the running job knows, become `{name}`.
    pub fn expand(&self, text: &str) -> String {
        self.expand_within(text, &mut { MOST_VALUES })
    }

    fn expand_within(&self, text: &str, left: &mut usize) -> String {
        static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{([^{}]*)\}").expect("a fixed pattern"));
        let value = |found: &Captures<'_>| {
            let name = found[1].trim();
            let name = if name.ends_with(":user()") { "user.name" } else { name.trim_start_matches("hivevar:") };
            let is_date = ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE"].contains(&name) || name.contains("Time(");
            match self.0.get(name).filter(|_| *left > 0 && !mask::is_secret_name(name)) {
                Some(value) => {
                    *left -= 1;
                    self.expand_within(value, left)
                }
                None => if is_date { family::DATE } else { "{name}" }.to_owned(),
            }
        };
        EXPRESSION.replace_all(text, value).into_owned()
    }
}
