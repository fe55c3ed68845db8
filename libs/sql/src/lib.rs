//! The tables that SQL text reads and writes.
//!
//! There is no syntax tree. `text` turns bytes into tokens, and `walk` goes over them once with a
//! stack of brackets, noting the names that stand where tables do. It knows where it is well enough
//! to tell when it is lost, and then says so in [`Tables::complete`]. [`tables`] serves scripts, and
//! an [`Analyzer`] the statements of a log.

mod analyzer;
mod answer;
mod dialect;
mod found;
mod routines;
mod text;
mod walk;

pub use analyzer::{Analyzer, OWN_MARK};
pub use answer::{Effect, Tables};
pub use dialect::{Dialect, UnknownDialect};
pub use routines::{Routine, routines};

/// All that a script of any number of statements touches, or prepares to.
pub fn tables(sql: &str, dialect: Dialect) -> Tables {
    let walked = walk::text(sql.as_bytes(), dialect, &mut Vec::new()).tables;
    let mut all = found::Found::default();
    all.absorb(&walked);
    for effect in &walked.effects {
        if let Effect::Prepare { tables, .. } = effect {
            all.absorb(tables);
        }
    }
    Tables { effects: walked.effects, ..all.finish() }
}

/// The same for the body of a procedure, function or trigger, as a catalog holds it.
pub fn routine_tables(body: &str, dialect: Dialect) -> Tables {
    walk::routine(body.as_bytes(), dialect)
}
