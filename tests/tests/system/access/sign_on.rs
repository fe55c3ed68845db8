//! Single sign-on against oidc-provider, a certified OpenID Connect server, on loopback.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use dimout_tests::{Browser, Coordinator, Estate, Process, eventually, free_port, npm};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use super::people::Laptop;
use super::{Reply, curl};

/// Only its configuration. It has its own pages for signing in, which take any password.
const SERVER: &str = r#"
import { readFileSync } from "node:fs";
import Provider from "oidc-provider";

const [port, callback, people] = process.argv.slice(1);
new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "dimout", client_secret: "the client's secret", redirect_uris: [callback] }],
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(readFileSync(people))[sub] }) }),
}).listen(port, "127.0.0.1", () => console.log("listening"));
"#;

struct Company {
    dimout: Coordinator,
    site: String,
    _provider: Process,
    folder: TempDir,
    _estate: Estate,
}

impl Company {
    fn new(people: Value) -> Self {
        let (modules, estate, folder) = (npm(&["oidc-provider@8.8.1"]), Estate::new(), TempDir::new().unwrap());
        let (dimout, port) = (estate.coordinator(), free_port().to_string());
        let site = format!("http://{}", dimout.web_address());
        let mut node = Command::new("node");
        node.current_dir(modules).args(["--input-type=module", "-e", SERVER, &port, &format!("{site}/sso/callback")]);
        let mut provider = Process::start("the provider", node.arg(folder.path().join("people")));
        provider.until_ready(|it| it.log().contains("listening").then_some(()));
        let company = Self { dimout, site, _provider: provider, folder, _estate: estate };
        company.write("people", &people.to_string());
        let secret = format!("sso_secret_file={}", company.write("secret", "the client's secret\n").display());
        company.dimout.run(&["settings", &format!("sso_issuer=http://127.0.0.1:{port}"), &secret]).ok();
        company
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.folder.path().join(name), text).unwrap();
        self.folder.path().join(name)
    }

    /// Goes through the provider's pages in a new browser, as far as the address that leads back to dimout.
    fn begin(&self, account: &str) -> (Jar, String) {
        let (jar, mut url) = (Jar(NamedTempFile::new().unwrap()), format!("{}/sign-in", self.site));
        let mut forms = [format!("prompt=login&login={account}&password=any"), "prompt=consent".into()].into_iter();
        while !url.starts_with(&format!("{}/sso/callback", self.site)) {
            let form = url.contains("/interaction/").then(|| forms.next().unwrap());
            let reply = jar.ask(&url, form.as_deref());
            assert!(!reply.redirect.is_empty(), "{url}: {}", reply.body);
            url = reply.redirect;
        }
        (jar, url)
    }

    /// The session, or the page that refuses it.
    fn sign_on(&self, account: &str) -> Result<Jar, String> {
        let (jar, callback) = self.begin(account);
        let reply = jar.ask(&callback, None);
        if self.is_in(&jar) { Ok(jar) } else { Err(reply.body) }
    }

    fn is_in(&self, jar: &Jar) -> bool {
        jar.ask(&format!("{}/hosts", self.site), None).status == 200
    }

    fn role(&self, name: &str) -> Option<String> {
        let people = self.dimout.json(&["operators"]);
        Some(people["operators"].as_array()?.iter().find(|it| it["name"] == name)?["role"].as_str()?.into())
    }
}

/// One browser's cookies.
#[derive(Debug)]
struct Jar(NamedTempFile);

impl Jar {
    fn ask(&self, url: &str, form: Option<&str>) -> Reply {
        let path = self.0.path().to_str().unwrap();
        curl(url, &[vec!["-b", path, "-c", path], form.map_or(vec![], |form| vec!["-d", form])].concat())
    }
}

fn person(email: &str, groups: &[&str]) -> Value {
    json!({ "email": email, "email_verified": true, "groups": groups })
}

#[test]
fn a_named_person_signs_on_in_a_browser_and_then_their_cli() {
    let company = Company::new(json!({ "17": person("Analyst@example.com", &[]) }));
    company.dimout.run(&["operators", "add", "analyst@example.com", "--role", "operator", "--sso"]).ok();
    let browser = Browser::start();
    browser.open(&format!("{}/access", company.site));
    browser.follow("Use single sign-on");
    browser.fill("login", "17");
    browser.fill("password", "any");
    browser.follow("Sign-in");
    browser.follow("Continue");
    eventually("it is back at the page that was asked for", || browser.script("return location.pathname") == "/access");
    browser.assert_shows(&["analyst@example.com (operator)"]);

    browser.follow("Get a code");
    let (code, laptop) = (browser.script("return document.querySelector('#secret').textContent"), Laptop::new());
    assert!(laptop.run(&["login", code.as_str().unwrap()]).ok().contains("as analyst@example.com"));
    laptop.run(&["hosts"]).ok();
    company.dimout.run(&["operators", "remove", "analyst@example.com"]).ok();
    laptop.run(&["hosts"]).failed();
}

#[test]
fn nobody_gets_in_by_default_and_a_role_by_claim_follows_the_claim() {
    let company = Company::new(json!({
        "engineer": person("engineer@example.com", &["staff", "platform"]),
        "namesake": person("engineer@example.com", &["platform"]),
        "unverified": { "email": "new@example.com", "groups": ["platform"] },
        "local": person("local@example.com", &["platform"]),
    }));
    let (dimout, engineer) = (&company.dimout, "engineer@example.com");
    assert!(company.sign_on("engineer").unwrap_err().contains("has no role here"));
    dimout.run(&["settings", "sso_roles=staff=viewer, platform=operator"]).ok();
    dimout.run(&["operators", "add", "local@example.com", "--role", "admin"]).ok();
    let first = company.sign_on("engineer").unwrap();
    assert_eq!(company.role(engineer).unwrap(), "operator");
    assert!(company.sign_on("namesake").unwrap_err().contains("belongs to another account"));
    assert!(company.sign_on("local").unwrap_err().contains("belongs to another account"));
    assert!(company.sign_on("unverified").unwrap_err().contains("has not verified"));

    let laptop = Laptop::new();
    laptop.run(&["login", &dimout.run(&["link", engineer, "--cli"]).ok()]).ok();
    assert!(laptop.run(&["tokens", "add", "ci"]).failed().contains("lapses within a day"));
    dimout.clock.advance("25h");
    assert!(!company.is_in(&first) && !laptop.run(&["hosts"]).succeeded());
    company.write("people", &json!({ "engineer": person(engineer, &["staff"]) }).to_string());
    let second = company.sign_on("engineer").unwrap();
    assert_eq!(company.role(engineer).unwrap(), "viewer");
    laptop.run(&["hosts"]).ok();
    company.write("people", &json!({ "engineer": person(engineer, &["alumni"]) }).to_string());
    company.sign_on("engineer").unwrap_err();
    assert!(company.role(engineer).is_none() && !company.is_in(&second));
}

#[test]
fn an_answer_counts_once_and_only_in_the_browser_that_asked() {
    let company = Company::new(json!({ "17": person("analyst@example.com", &["staff"]) }));
    company.dimout.run(&["settings", "sso_roles=staff=viewer"]).ok();
    let ((own, answer), (other, others_answer)) = (company.begin("17"), company.begin("17"));
    assert!(other.ask(&answer, None).body.contains("did not begin in this browser"));
    // With the other browser's own state, it is PKCE that tells the code from its own.
    let code = |url: &str| url.split(['?', '&']).find(|field| field.starts_with("code=")).unwrap().to_owned();
    let (_, spare) = company.begin("17");
    let mixed = others_answer.replace(&code(&others_answer), &code(&spare));
    assert!(other.ask(&mixed, None).body.contains("invalid_grant") && !company.is_in(&other));

    let copy = Jar(NamedTempFile::new().unwrap());
    fs::copy(own.0.path(), copy.0.path()).unwrap();
    assert_eq!([own.ask(&answer, None).status, copy.ask(&answer, None).status], [303, 401]);
    company.write("secret", "another");
    assert!(company.sign_on("17").unwrap_err().contains("invalid_client"));
    assert!(company.dimout.run(&["settings", "sso_issuer=http://sso.example.com"]).failed().contains("is not HTTPS"));
}
