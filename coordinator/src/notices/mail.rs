//! Mail, through the estate's own SMTP server.

use dimout_model::{Failure, Result};
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Attachment, MultiPart, SinglePart};
use lettre::transport::smtp::authentication::Credentials;
use lettre::{Message, SmtpTransport, Transport};

use super::{Notice, TIME_TO_SEND, address};
use crate::settings::Setting;
use crate::store::{Db, Id};

pub const SERVER: Setting = Setting {
    name: "smtp",
    default: "",
    help: "The mail server: smtp://HOST, smtp://USER@HOST?tls=required or smtps://USER@HOST",
    check: |text| server(text).map(drop),
};

pub const PASSWORD_FILE: Setting = Setting {
    name: "smtp_password_file",
    default: "",
    help: "A file on the coordinator's machine with the password of the mail server's user",
    check: |path| Ok(fs_err::metadata(path).map(drop)?),
};

pub const FROM: Setting = Setting {
    name: "mail_from",
    default: "dimout@localhost",
    help: "The sender of notices",
    check: |text| address(text).map(drop),
};

/// The server's URL without its user, and the user.
fn server(text: &str) -> Result<(String, String)> {
    let wrong = |why: &str| {
        Failure::invalid(why).hint("write it like smtp://mail.example.com or smtps://USER@mail.example.com")
    };
    let mut url = url::Url::parse(text).map_err(|_| wrong("it is not a mail server's URL"))?;
    let user = url.username().replace("%40", "@");
    if url.password().is_some() {
        return Err(
            Failure::refused("every viewer can read settings, so they hold no password").hint("use smtp_password_file")
        );
    }
    if !user.is_empty() && url.scheme() != "smtps" && url.query() != Some("tls=required") {
        return Err(wrong("a password is sent only over TLS"));
    }
    _ = url.set_username("");
    SmtpTransport::from_url(url.as_str()).map_err(|error| wrong(&error.to_string()))?;
    Ok((url.into(), user))
}

pub struct Mailer {
    server: String,
    password_file: String,
    from: String,
}

impl Mailer {
    pub async fn load(db: &mut Db) -> Result<Self> {
        Ok(Self {
            server: SERVER.text(db).await?,
            password_file: PASSWORD_FILE.text(db).await?,
            from: FROM.text(db).await?,
        })
    }

    /// `id` is the same on each try, so that a mailbox can drop a second copy.
    pub fn send(&self, to: &str, id: Id, notice: &Notice) -> Result<()> {
        let (url, user) = server(&self.server)?;
        let mut transport = SmtpTransport::from_url(&url).map_err(Failure::invalid)?.timeout(Some(TIME_TO_SEND));
        if !user.is_empty() {
            let password = fs_err::read_to_string(&self.password_file)?;
            transport = transport.credentials(Credentials::new(user, password.trim_end_matches(['\r', '\n']).into()));
        }
        let head = Message::builder()
            .from(self.from.parse().map_err(Failure::invalid)?)
            .to(to.parse().map_err(Failure::invalid)?)
            .message_id(Some(format!("<{id}@dimout>")))
            // So that no absence note comes back (RFC 3834).
            .raw_header(HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into()))
            .subject(notice.subject.replace(char::is_control, " "));
        let text = SinglePart::plain(notice.body.clone());
        let message = if notice.calendar.is_empty() {
            head.singlepart(text)
        } else {
            let kind = ContentType::parse("text/calendar; charset=utf-8").map_err(Failure::internal)?;
            head.multipart(
                MultiPart::mixed()
                    .singlepart(text)
                    .singlepart(Attachment::new("dimout.ics".into()).body(notice.calendar.clone(), kind)),
            )
        };
        transport.build().send(&message.map_err(Failure::invalid)?).map(drop).map_err(Failure::unavailable)
    }
}
