//! Expands shell words as far as can be done without running anything.

use brush_parser::ParserOptions;
use brush_parser::word::{self, Parameter, ParameterExpr, SpecialParameter, TildeExpr, WordPiece, WordPieceWithSource};
use dimout_model::command::file_name;

use crate::scripts::{Follower, LONGEST_VALUE, Stream, UNKNOWN};

/// Stands between the words that an expansion is split into.
const BREAK: char = '\u{1f}';

impl Follower<'_> {
    pub(super) fn words(&mut self, raw: &str) -> Vec<String> {
        let text = self.expand(raw, false);
        let is_quoted = raw.contains(['"', '\'']) && !raw.contains("$@") && !text.contains(BREAK);
        text.split(BREAK).filter(|word| is_quoted || !word.is_empty()).map(str::to_owned).collect()
    }

    /// A word that is not split, such as a variable's value.
    pub(super) fn word(&mut self, raw: &str) -> String {
        self.expand(raw, true).replace(BREAK, " ")
    }

    pub(super) fn document(&mut self, raw: &str) -> String {
        match word::parse_heredoc(raw, &ParserOptions::default()) {
            Ok(pieces) => self.pieces(&pieces, true).replace(BREAK, " "),
            Err(_) => raw.to_owned(),
        }
    }

    fn expand(&mut self, raw: &str, whole: bool) -> String {
        if !raw.contains(['$', '`', '"', '\'', '\\', '~']) {
            return raw.to_owned();
        }
        word::parse(raw, &ParserOptions::default())
            .map_or_else(|_| UNKNOWN.to_owned(), |pieces| self.pieces(&pieces, whole))
    }

    fn pieces(&mut self, pieces: &[WordPieceWithSource], whole: bool) -> String {
        let split = |text: String| if whole { text } else { text.replace([' ', '\t', '\n'], &BREAK.to_string()) };
        let mut text = String::new();
        for WordPieceWithSource { piece, .. } in pieces {
            let piece = match piece {
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) | WordPiece::AnsiCQuotedText(text) => {
                    text.clone()
                }
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(inner, true)
                }
                WordPiece::EscapeSequence(text) => {
                    text.get(1..).filter(|rest| *rest != "\n").unwrap_or_default().to_owned()
                }
                WordPiece::TildeExpansion(TildeExpr::Home) => self.variable("HOME").unwrap_or(UNKNOWN).to_owned(),
                WordPiece::ParameterExpansion(expression) => {
                    split(self.expansion(expression).unwrap_or_else(|| UNKNOWN.to_owned()))
                }
                WordPiece::CommandSubstitution(code) | WordPiece::BackquotedCommandSubstitution(code) => {
                    match self.apart(|this| this.shell(code, &Stream::Unknown)) {
                        Stream::Text(text) => split(text.trim_end_matches('\n').to_owned()),
                        Stream::Listing(pattern) => pattern,
                        Stream::File(path) => self.secret_file(&path).unwrap_or_else(|| UNKNOWN.to_owned()),
                        Stream::Unknown | Stream::Edited(_) => UNKNOWN.to_owned(),
                    }
                }
                WordPiece::TildeExpansion(_) | WordPiece::ArithmeticExpression(_) => UNKNOWN.to_owned(),
            };
            if text.len() + piece.len() > LONGEST_VALUE || !self.spend(piece.len() / 256) {
                return UNKNOWN.to_owned();
            }
            text += &piece;
        }
        text
    }

    fn expansion(&mut self, expression: &ParameterExpr) -> Option<String> {
        use ParameterExpr as E;
        match expression {
            E::Parameter { parameter, indirect: false } | E::IndicateErrorIfNullOrUnset { parameter, .. } => {
                self.parameter(parameter)
            }
            E::UseDefaultValues { parameter, default_value, .. }
            | E::AssignDefaultValues { parameter, default_value, .. } => {
                let set = self.parameter(parameter).filter(|value| !value.is_empty());
                let value =
                    set.unwrap_or_else(|| self.nested(|this| this.word(default_value.as_deref().unwrap_or_default())));
                match parameter {
                    // Its default is as secret as its value.
                    Parameter::Named(name) if dimout_model::mask::is_secret_name(name) && !self.keeps_secrets() => {
                        return None;
                    }
                    Parameter::Named(name) if matches!(expression, E::AssignDefaultValues { .. }) => {
                        self.assign(name, &value)
                    }
                    _ => {}
                }
                Some(value)
            }
            E::RemoveSmallestSuffixPattern { parameter, pattern, .. } => {
                let value = self.parameter(parameter)?;
                match pattern.as_deref()? {
                    "/*" | ".*" => Some(
                        value.rsplit_once(&pattern.as_deref()?[..1]).map_or(&*value, |(start, _)| start).to_owned(),
                    ),
                    suffix => value.strip_suffix(suffix).or((suffix == "/").then_some(&*value)).map(str::to_owned),
                }
            }
            E::RemoveLargestPrefixPattern { parameter, pattern, .. } if pattern.as_deref() == Some("*/") => {
                Some(file_name(&self.parameter(parameter)?).to_owned())
            }
            E::Substring { parameter, .. } | E::ReplaceSubstring { parameter, .. } => {
                self.parameter(parameter).filter(|value| value == dimout_model::family::DATE)
            }
            _ => None,
        }
    }

    fn parameter(&self, parameter: &Parameter) -> Option<String> {
        let arguments = Some(&self.scope.arguments).filter(|known| !known.is_empty());
        match parameter {
            Parameter::Positional(at) => Some(arguments?.get(*at as usize).cloned().unwrap_or_default()),
            Parameter::Special(SpecialParameter::ShellName) => arguments?.first().cloned(),
            Parameter::Special(SpecialParameter::AllPositionalParameters { .. }) => {
                Some(arguments?[1..].join(&BREAK.to_string()))
            }
            Parameter::Named(name) | Parameter::NamedWithIndex { name, .. } if name == "BASH_SOURCE" => {
                self.open.last().cloned()
            }
            Parameter::Named(name) => self.variable(name).map(str::to_owned),
            Parameter::NamedWithAllIndices { name, .. } => Some(self.variable(name)?.replace(' ', &BREAK.to_string())),
            Parameter::Special(_) | Parameter::NamedWithIndex { .. } => None,
        }
    }
}
