//! Notices reach a real SMTP server and a webhook receiver, and a window waits on them.

use std::process::Command;

use dimout_tests::{Process, eventually, free_port};
use serde_json::Value;

use super::Scene;
use super::rules::{go_to_its_start, schedule};

/// aiosmtpd and Python's own HTTP server. Each notice becomes a line of JSON.
pub const RECEIVERS: &str = r#"
import email, email.policy, http.server, json, sys
from aiosmtpd.controller import Controller

def say(**line):
    sys.stdout.write(json.dumps(line) + "\n")
    sys.stdout.flush()

class Mail:
    async def handle_DATA(self, server, session, envelope):
        if envelope.rcpt_tos == ["gone@example.com"]:
            return "550 No such user"
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        parts = {part.get_content_type(): part.get_content() for part in mail.walk() if not part.is_multipart()}
        say(to=envelope.rcpt_tos[0], subject=str(mail["subject"]), parts=parts)
        return "250 OK"

class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        say(to=self.path, body=json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(200)
        self.end_headers()

Controller(Mail(), hostname="127.0.0.1", port=int(sys.argv[1]), server_hostname="mail", ready_timeout=60).start()
hooks = http.server.HTTPServer(("127.0.0.1", int(sys.argv[2])), Hook)
say(to="ready")
hooks.serve_forever()
"#;

pub fn received(receivers: &Process, to: &str) -> Vec<Value> {
    let lines = receivers.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect::<Vec<Value>>();
    lines.into_iter().filter(|line| line["to"] == to).collect()
}

#[test]
fn people_hear_at_scheduling_before_at_the_start_and_at_the_end() {
    let scene = Scene::with_files(|_| {});
    let (dimout, [smtp, http]) = (&scene.coordinator, [free_port(), free_port()].map(|port| port.to_string()));
    let mut receivers =
        Process::start("the receivers", Command::new("/usr/bin/python3").args(["-c", RECEIVERS, &smtp, &http]));
    receivers.until_ready(|process| received(process, "ready").pop());
    let hooks = dimout.data().join("webhooks");
    std::fs::write(
        &hooks,
        ["slack", "teams", "json"].map(|kind| format!("{kind} http://127.0.0.1:{http}/{kind}-secret\n")).concat(),
    )
    .unwrap();
    let (smtp, hooks) = (format!("smtp=smtp://127.0.0.1:{smtp}"), format!("webhooks_file={}", hooks.display()));
    dimout.run(&["settings", &smtp, &hooks, "contacts=finance=close@example.com"]).ok();
    scene.set("revenue.csv", "owner=finance");
    let all_heard = |count| {
        let recipients = ["close@example.com", "/slack-secret", "/teams-secret", "/json-secret"];
        eventually("all have heard", || recipients.iter().all(|to| received(&receivers, to).len() == count));
    };

    let id = schedule(&scene, 3, &["--reason", "<!channel> it retires"]);
    all_heard(1);
    scene.host.clock().advance("60h");
    all_heard(2);
    go_to_its_start(&scene, &id);
    all_heard(3);
    scene.host.sh("cat /srv/out/revenue.csv").failed();
    assert!(!scene.run_out(&id).to_string().contains("-secret"));
    all_heard(4);

    let mails = received(&receivers, "close@example.com");
    let subjects = ["Brownout of /srv/out/revenue.csv on", "Reminder", "has begun", "is over"];
    assert!(
        mails.iter().zip(subjects).all(|(mail, subject)| mail["subject"].as_str().unwrap().contains(subject)),
        "{mails:#?}"
    );
    let link = scene.coordinator.json(&["brownout", "show", &id])["reply_link"].take();
    assert!(mails[0]["parts"]["text/plain"].as_str().unwrap().contains(link.as_str().unwrap()));
    assert!(mails[0]["parts"]["text/calendar"].as_str().unwrap().contains(&format!("UID:{id}@dimout")));
    assert!(received(&receivers, "/slack-secret")[0]["body"]["text"].as_str().unwrap().contains("&lt;!channel&gt;"));
    assert_eq!(received(&receivers, "/teams-secret")[0]["body"]["attachments"][0]["content"]["type"], "AdaptiveCard");
    assert_eq!(received(&receivers, "/json-secret")[3]["body"]["occasion"], "ended");

    let id = schedule(&scene, 1, &["--notify", "gone@example.com"]);
    scene.show_when(&id, "all but one are told", |window| {
        window["notices"]
            .as_array()
            .unwrap()
            .iter()
            .all(|one| one["state"] == "delivered" || one["error"].to_string().contains("550"))
    });
    go_to_its_start(&scene, &id);
    assert_eq!(scene.state(&id, "missed")["cause"], "its notice was not delivered to gone@example.com");
    all_heard(6);
    assert!(
        received(&receivers, "close@example.com")[5]["parts"]["text/calendar"]
            .as_str()
            .unwrap()
            .contains("STATUS:CANCELLED")
    );
}
