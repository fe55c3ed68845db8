//! One's own access: signing in a CLI, and tokens.

use axum::extract::Form;
use dimout_model::duration;
use dimout_proto::access::{AddTokenRequest, RevokeTokenRequest};
use maud::html;

use super::{Fields, secret};
use crate::access::{self, Role};
use crate::web::{Cell, Page, Table, Visit};

pub async fn page(visit: Visit) -> Page {
    let tokens = access::list_tokens(&visit.app, &visit.caller, Default::default()).await?.tokens;
    let table = Table::of(&tokens)
        .column("For", |token| &token.name)
        .filter("Owner", |token| &token.owner)
        .filter("Role", |token| Cell::badge(&token.role))
        .column("Expires", |token| token.expires)
        .column("Last used", |token| token.last_used)
        .control("Act", |token| {
            html! {
                form method="post" action="/access/revoke" {
                    input type="hidden" name="name" value=(token.id);
                    button.plain aria-label={ "Revoke " (token.name) } { "Revoke" }
                }
            }
        });
    let body = html! {
        h2 { "The command line" }
        p { "To use " code { "dimout" } " on another machine, run " code { "dimout login" } " there and give it a code." }
        form method="post" action="/access/code" { button { "Get a code" } }
        h2 { "Tokens and logins" }
        (visit.list("tokens").whole(table, "None yet. A token lets a script, or Prometheus, act in your name."))
        form.grid method="post" action="/access/tokens" {
            label { "what it is for" input name="name" required; }
            label { "role" select name="role" { @for role in Role::ALL { @if visit.may(role) { option { (role) } } } } }
            label { "lasts" input name="lasts" value="90d" required; }
            button { "Add a token" }
        }
    };
    visit.page("Your access", body)
}

pub async fn code(visit: Visit) -> Page {
    let code = access::make_login_code(&visit.app, &visit.caller, Default::default()).await?.code;
    secret(&visit, "Your code", "Give this to `dimout login`. It works once, within 15 minutes.", &code, "/access")
}

pub async fn add_token(visit: Visit, Form(Fields { name, role, lasts, .. }): Form<Fields>) -> Page {
    let request = AddTokenRequest { name, role, valid_for: Some(duration::parse(&lasts)?) };
    let token = access::add_token(&visit.app, &visit.caller, request).await?;
    let about = "Put this in `DIMOUT_TOKEN`, or send it as `Authorization: Bearer TOKEN`.";
    secret(&visit, "Your token", about, token.token(), "/access")
}

pub async fn revoke(visit: Visit, Form(form): Form<Fields>) -> Page {
    access::revoke_token(&visit.app, &visit.caller, RevokeTokenRequest { token: form.name }).await?;
    visit.go_to("/access")
}
