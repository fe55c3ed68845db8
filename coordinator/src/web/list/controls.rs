//! What stands around a list's rows: the filters above, and the pager and the export below.

use maud::{Markup, html};

use super::table::{Kind, Table};
use super::{List, PER_PAGE};
use crate::web::parts;

/// Up to so many rows are taken in at a glance, and need no filter.
const FEW: u64 = 10;

pub struct Choice {
    pub heading: String,
    pub values: Vec<String>,
}

impl Choice {
    fn key(&self) -> String {
        self.heading.to_lowercase().replace(' ', "-")
    }
}

impl List<'_> {
    /// `total` rows fit the filters, of `unfiltered`.
    pub(super) fn draw<T>(
        &self,
        table: &Table<'_, T>,
        offset: u64,
        total: u64,
        unfiltered: u64,
        when_empty: &str,
    ) -> Markup {
        let is_filtered = self.filter_fields().any(|field| !self.field(&field).is_empty());
        let is_main = self.prefix.is_empty();
        let when_empty = match total {
            0 if is_filtered => "Nothing fits the filter.",
            0 => when_empty,
            _ => "The list ends before this page.",
        };
        let (sorted_by, is_descending) = self.sort();
        let rows = table.draw(when_empty, |column| {
            let key = Some(column.key()).filter(|key| self.sorts.contains(key))?;
            let way = (key == sorted_by).then_some(if is_descending { "descending" } else { "ascending" });
            // The greatest numbers are the ones that people look for.
            let descend = if way.is_some() { !is_descending } else { column.kind == Kind::Number };
            Some((self.link(&[("sort", &if descend { format!("-{key}") } else { key }), ("page", "")]), way))
        });
        html! {
            div.list id={ (self.name) "-list" } {
                @if is_filtered || unfiltered > FEW || (is_main && unfiltered > 0) { (self.filters(is_filtered)) }
                (rows)
                @if total > 0 { (self.pager(offset, total)) }
            }
        }
    }

    fn filter_fields(&self) -> impl Iterator<Item = String> {
        self.choices.iter().map(Choice::key).chain(["search".to_owned()])
    }

    fn filters(&self, is_filtered: bool) -> Markup {
        let own: Vec<_> = self.filter_fields().chain(["page".to_owned()]).collect();
        let named = |field: &str| format!("{}{field}", self.prefix);
        let kept = self.visit.fields().pairs().filter(|(name, _)| own.iter().all(|field| named(field) != *name));
        let choices: Vec<_> =
            self.choices.iter().filter(|one| one.values.len() > 1 || !self.field(&one.key()).is_empty()).collect();
        let cleared: Vec<_> = own.iter().map(|field| (field.as_str(), "")).collect();
        html! {
            @if self.can_search || !choices.is_empty() {
                form.filters action={ (self.visit.path) (self.anchor()) } {
                    @for (name, value) in kept { input type="hidden" name=(name) value=(value); }
                    @if self.can_search {
                        input type="search" name=(named("search")) value=(self.search()) placeholder="Filter by text" aria-label={ "Filter " (self.name) };
                    }
                    @for choice in choices {
                        select name=(named(&choice.key())) aria-label=(choice.heading) {
                            option value="" { (choice.heading) "…" }
                            @for value in choice.values.iter().filter(|value| !value.is_empty()) { option value=(value) selected[value == self.field(&choice.key())] { (value) } }
                        }
                    }
                    button.second { "Filter" }
                    @if is_filtered { a href=(self.link(&cleared)) { "Clear" } }
                }
            }
        }
    }

    fn pager(&self, offset: u64, total: u64) -> Markup {
        let per_page = u64::from(PER_PAGE);
        let (page, last) = (offset / per_page + 1, total.div_ceil(per_page));
        let link = |page: u64| self.link(&[("page", &page.to_string())]);
        html! {
            div.list-end {
                @if last > 1 || page > 1 {
                    @if page <= last {
                        span { (parts::count(offset + 1)) " to " (parts::count(total.min(offset + per_page))) " of " (parts::count(total)) }
                    }
                    @if page > 2 { a href=(link(1)) { "First" } }
                    @if page > 1 { a rel="prev" href=(link((page - 1).min(last))) { "Previous" } }
                    @if page < last { a rel="next" href=(link(page + 1)) { "Next" } }
                    @if page + 1 < last { a href=(link(last)) { "Last" } }
                } @else if total > FEW {
                    span { (total) " in all" }
                }
                a.export href=(self.visit.link_to_self(&[("export", self.name)])) aria-label={ "Export " (self.name) " as CSV" } { "Export" }
            }
        }
    }

    /// This page, with some of this list's fields changed.
    fn link(&self, changes: &[(&str, &str)]) -> String {
        let names: Vec<_> = changes.iter().map(|(field, _)| format!("{}{field}", self.prefix)).collect();
        let changes: Vec<_> = names.iter().zip(changes).map(|(name, (_, value))| (name.as_str(), *value)).collect();
        self.visit.link_to_self(&changes) + &self.anchor()
    }

    fn anchor(&self) -> String {
        if self.prefix.is_empty() { String::new() } else { format!("#{}-list", self.name) }
    }
}
