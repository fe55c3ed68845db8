//! Webhooks: Slack, Teams or plain JSON. Their URLs are secrets, so they stay in a file.

use dimout_model::{Failure, Result};
use serde_json::{Value, json};
use url::Url;

use super::{Notice, TIME_TO_SEND};
use crate::settings::Setting;
use crate::store::Id;

pub const FILE: Setting = Setting {
    name: "webhooks_file",
    default: "",
    help: "A file on the coordinator's machine with a line for each webhook: slack URL, teams URL or json URL",
    check: |path| all(path).map(drop),
};

pub struct Webhook {
    kind: String,
    url: Url,
}

impl Webhook {
    /// Tells it from the others without giving it away.
    pub fn label(&self) -> String {
        let mark = Id::of("webhook", Id::NONE, &[self.url.as_str().as_bytes()]).to_string();
        format!("{} at {} ({})", self.kind, self.url.host_str().unwrap_or_default(), &mark[10..])
    }

    fn payload(&self, Notice { about, occasion, subject, body, calendar, .. }: &Notice) -> Value {
        match self.kind.as_str() {
            "slack" => {
                let text =
                    format!("{subject}\n\n{body}").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                json!({ "text": text, "mrkdwn": false })
            }
            "teams" => {
                // A TextRun, unlike a TextBlock, takes no Markdown.
                let block = |text, weight| json!({ "type": "RichTextBlock", "inlines": [{ "type": "TextRun", "text": text, "weight": weight }] });
                let lines = body.lines().filter(|line| !line.is_empty()).map(|line| block(line, "default"));
                let blocks: Vec<_> = [block(subject.as_str(), "bolder")].into_iter().chain(lines).collect();
                let card = json!({ "type": "AdaptiveCard", "version": "1.4", "body": blocks });
                json!({ "type": "message", "attachments": [{ "contentType": "application/vnd.microsoft.card.adaptive", "content": card }] })
            }
            _ => {
                json!({ "id": about.to_string(), "occasion": occasion, "subject": subject, "text": body, "calendar": crate::known(calendar.clone()) })
            }
        }
    }
}

pub fn all(path: &str) -> Result<Vec<Webhook>> {
    let text = if path.is_empty() { String::new() } else { fs_err::read_to_string(path)? };
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let hook = |line: &str| {
        let (kind, url) = line.split_once(char::is_whitespace).unwrap_or(("json", line));
        let hook = Webhook { kind: kind.to_lowercase(), url: Url::parse(url.trim()).ok()? };
        (["slack", "teams", "json"].contains(&&*hook.kind) && ["http", "https"].contains(&hook.url.scheme()))
            .then_some(hook)
    };
    let wrong = |number| {
        Failure::invalid(format!("{path}:{number}: this is not a webhook"))
            .hint("write slack, teams or json, a space, and the URL")
    };
    let given = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    given.map(|(number, line)| hook(line).ok_or_else(|| wrong(number))).collect()
}

pub fn send(path: &str, label: &str, notice: &Notice) -> Result<()> {
    let hook = all(path)?.into_iter().find(|hook| hook.label() == label);
    let hook = hook.ok_or_else(|| Failure::not_found("it is no longer in webhooks_file"))?;
    let client = crate::outbound::client(TIME_TO_SEND);
    let sent = client.post(hook.url.as_str()).content_type("application/json").send(hook.payload(notice).to_string());
    match sent {
        Ok(reply) if reply.status().is_success() => Ok(()),
        Ok(reply) => Err(Failure::unavailable(format!("it answered {}", reply.status()))),
        Err(error @ (ureq::Error::Io(_) | ureq::Error::Timeout(_) | ureq::Error::Rustls(_))) => {
            Err(Failure::unavailable(error))
        }
        // Other errors may quote the URL.
        Err(_) => Err(Failure::unavailable("it could not be reached")),
    }
}
