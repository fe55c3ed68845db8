//! What `dimout-agent` and `dimout` do alike: read their arguments, keep a log, and fail.

use std::ffi::OsString;
use std::process::ExitCode;

use dimout_model::{Failure, Result};

/// Parses the arguments, of which the first is the program's name, and gives them to `work`.
pub fn run<A: clap::Parser>(arguments: Vec<OsString>, work: impl FnOnce(A) -> Result<ExitCode>) -> ExitCode {
    let json = arguments.iter().take_while(|argument| *argument != "--").any(|argument| argument == "--json");
    let outcome = match A::try_parse_from(arguments) {
        Ok(arguments) => work(arguments),
        Err(error) if error.use_stderr() && json => {
            let text = error.to_string();
            let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            Err(Failure::invalid(message).hint("add --help to see how to call it"))
        }
        Err(error) => error.exit(),
    };
    outcome.unwrap_or_else(|failure| {
        if json {
            println!("{}", serde_json::json!({ "error": failure }));
        } else {
            eprintln!("error: {}", harmless(&failure.message));
            failure.hint.inspect(|hint| eprintln!("hint: {}", harmless(hint)));
        }
        ExitCode::from(2)
    })
}

/// On standard error, at the level that `DIMOUT_LOG` names.
pub fn start_log() {
    let level = std::env::var("DIMOUT_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(tracing::Level::INFO);
    _ = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).with_max_level(level).try_init();
}

/// Names come from other hosts, and must not drive the terminal.
pub fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}
