//! `dimout export`.

use std::io::{self, Write};

use dimout_model::Result;
use dimout_proto::exports::{GraphRequest, exports_client::ExportsClient};
use dimout_proto::status::to_failure;

use crate::Context;
use crate::client::block_on;
use crate::output::{Answer, unless_unread};

#[derive(clap::Args)]
pub struct Arguments {
    /// The format
    #[arg(value_parser = ["openlineage", "graphviz", "mermaid"], ignore_case = true)]
    format: String,
    /// Only what lies around this job or dataset
    name: Option<String>,
    /// How many steps from it, each way
    #[arg(long, default_value_t = 2, requires = "name", value_parser = clap::value_parser!(u32).range(1..))]
    depth: u32,
}

pub fn run(Arguments { format, name, depth }: Arguments, context: &Context) -> Result<Answer> {
    block_on(async {
        let mut client = ExportsClient::new(context.connect().await?).max_decoding_message_size(usize::MAX);
        let request = GraphRequest { format, name: name.unwrap_or_default(), depth };
        let mut pieces = client.graph(request).await.map_err(to_failure)?.into_inner();
        let mut out = io::stdout().lock();
        // With --json the text is one string, which is also written as it comes.
        let (begin, end) = if context.json { ("{\"text\":\"", "\"}\n") } else { ("", "") };
        let mut written = out.write_all(begin.as_bytes());
        while written.is_ok()
            && let Some(piece) = pieces.message().await.map_err(to_failure)?
        {
            written = if context.json {
                let quoted = serde_json::Value::from(piece.text).to_string();
                out.write_all(&quoted.as_bytes()[1..quoted.len() - 1])
            } else {
                out.write_all(piece.text.as_bytes())
            };
        }
        unless_unread(written.and_then(|()| out.write_all(end.as_bytes())))
    })
}
