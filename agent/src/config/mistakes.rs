//! What to say of a mistake in `agent.toml`. No value is quoted, since any may hold a password.

use std::path::Path;

use dimout_model::Failure;

/// The keys of each table, and where they go.
const PLACES: [(&str, &str); 4] = [
    ("root watch_machine shares logs proxy proxy_password_file", "above the first line in brackets"),
    ("cpu memory disk", "under [limits]"),
    ("name url password_file", "under [[database]]"),
    ("brownout longest pause run actions compare values", "under [allow]"),
];

/// The name that a mistyped one most likely stands for.
pub fn nearest<S: AsRef<str>>(typed: &str, names: impl IntoIterator<Item = S>) -> Option<S> {
    let typed = typed.to_lowercase();
    let likeness = |name: &S| strsim::normalized_damerau_levenshtein(&typed, &name.as_ref().to_lowercase());
    names.into_iter().filter(|name| likeness(name) >= 0.5).max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// `at` counts bytes of `text`.
pub fn placed(path: &Path, text: &str, at: usize, failure: Failure) -> Failure {
    let line = text.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1;
    Failure { message: format!("{}:{line}: {failure}", path.display()), ..failure }
}

pub fn explained(error: &toml::de::Error) -> Failure {
    let (message, usual) = (error.message(), "correct that line; docs/agent.md lists every key");
    if let Some(rest) = message.strip_prefix("unknown field ") {
        let mut names = rest.split('`').skip(1).step_by(2);
        let typed = names.next().unwrap_or_default();
        let home = PLACES.iter().find(|(keys, _)| keys.split(' ').any(|key| key == typed));
        let hint = match (home, nearest(typed, names)) {
            (Some((_, place)), _) => format!("move it {place}"),
            (None, Some(near)) => format!("did you mean `{near}`?"),
            (None, None) => usual.to_owned(),
        };
        return Failure::invalid(message).hint(hint);
    }
    match message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected ")) {
        Some(("map", "a sequence")) => {
            Failure::invalid("there can be several of these").hint("write [[database]], with two brackets")
        }
        Some((_, "a sequence")) => {
            Failure::invalid("that key takes a list").hint("write it as key = [\"one\", \"two\"]")
        }
        Some((_, expected)) => Failure::invalid(format!("that value is not {expected}")).hint(usual),
        None if message.contains("escape") || message.contains("unicode") => {
            Failure::invalid(message).hint(r"put a path with backslashes in single quotes, as in 'D:\out'")
        }
        None => Failure::invalid(message).hint(usual),
    }
}
