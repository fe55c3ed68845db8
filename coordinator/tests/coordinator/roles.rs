//! Every RPC and every route, against every role, an agent, and nobody.

use std::collections::BTreeSet;

use dimout_coordinator::access::{self, Caller};
use dimout_proto::access::AddOperatorRequest;
use dimout_proto::dial;
use tonic::{Code, Request, transport::Channel};

use crate::world::World;

/// Who may. Those of `Viewer` to `Admin` include the ones after them.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum May {
    /// Not even an admin, without a token or link. Nothing is told without one.
    TokenHolder,
    Anybody,
    Agent,
    Viewer,
    Operator,
    Admin,
}
use May::*;

const RPCS: &[(&str, May)] = &[
    ("access.Access/AddOperator", Admin),
    ("access.Access/AddToken", Viewer),
    ("access.Access/Admit", Admin),
    ("access.Access/ChangeRole", Admin),
    ("access.Access/ListTokens", Viewer),
    ("access.Access/LogIn", TokenHolder),
    ("access.Access/MakeLoginCode", Viewer),
    ("access.Access/RevokeToken", Viewer),
    ("pack.Packs/Export", Viewer),
    ("pack.Packs/ShowSigner", Viewer),
    ("access.Access/ListOperators", Admin),
    ("access.Access/RemoveOperator", Admin),
    ("access.Access/SignInLink", Viewer),
    ("agent.Agent/Greet", Agent),
    ("agent.Agent/Join", TokenHolder),
    ("agent.Agent/Report", Agent),
    ("brownout.Brownouts/Abort", Operator),
    ("brownout.Brownouts/Announced", Operator),
    ("brownout.Brownouts/Approve", Operator),
    ("brownout.Brownouts/Settle", Operator),
    ("exports.Exports/Graph", Viewer),
    ("exports.Exports/Report", Viewer),
    ("brownout.Brownouts/List", Viewer),
    ("brownout.Brownouts/Plan", Viewer),
    ("brownout.Brownouts/Show", Viewer),
    ("brownout.Brownouts/Start", Operator),
    ("changes.Changes/Converge", Agent),
    ("cutover.Cutovers/Assess", Viewer),
    ("cutover.Cutovers/CutOver", Operator),
    ("cutover.Cutovers/Show", Viewer),
    ("cutover.Cutovers/Tell", Operator),
    ("checks.Checks/Report", Agent),
    ("checks.Checks/Wait", Agent),
    ("decommission.Decommission/Add", Operator),
    ("decommission.Decommission/Audit", Viewer),
    ("decommission.Decommission/Burn", Viewer),
    ("decommission.Decommission/Change", Operator),
    ("decommission.Decommission/EndStandby", Operator),
    ("decommission.Decommission/Export", Viewer),
    ("decommission.Decommission/Inspect", Operator),
    ("decommission.Decommission/Leftovers", Viewer),
    ("decommission.Decommission/Quarantine", Operator),
    ("decommission.Decommission/Retire", Operator),
    ("decommission.Decommission/Show", Viewer),
    ("decommission.Decommission/ShowItem", Viewer),
    ("decommission.Decommission/ShowRetirement", Viewer),
    ("decommission.Decommission/Sought", Operator),
    ("discovery.Discovery/AcceptGaps", Operator),
    ("discovery.Discovery/Alerts", Viewer),
    ("discovery.Discovery/Consumers", Viewer),
    ("discovery.Discovery/Forgotten", Viewer),
    ("discovery.Discovery/Impact", Viewer),
    ("discovery.Discovery/NameAddresses", Operator),
    ("discovery.Discovery/Rule", Operator),
    ("discovery.Discovery/Unused", Viewer),
    ("hosts.Hosts/Doctor", Viewer),
    ("hosts.Hosts/Invite", Admin),
    ("hosts.Hosts/List", Viewer),
    ("hosts.Hosts/Readmit", Admin),
    ("hosts.Hosts/Revoke", Admin),
    ("imports.Imports/Add", Operator),
    ("inventory.Inventory/Export", Viewer),
    ("inventory.Inventory/List", Viewer),
    ("inventory.Inventory/Set", Operator),
    ("inventory.Inventory/Show", Viewer),
    ("lifecycle.Lifecycle/Dispose", Operator),
    ("lifecycle.Lifecycle/EditWave", Operator),
    ("lifecycle.Lifecycle/Show", Viewer),
    ("lifecycle.Lifecycle/Step", Operator),
    ("lifecycle.Lifecycle/Wrap", Operator),
    ("plan.Plan/AddJob", Operator),
    ("plan.Plan/AdoptWaves", Operator),
    ("plan.Plan/Cost", Viewer),
    ("plan.Plan/ExportSheet", Viewer),
    ("plan.Plan/Headline", Viewer),
    ("plan.Plan/ImportSheet", Operator),
    ("plan.Plan/Order", Viewer),
    ("plan.Plan/Proposals", Viewer),
    ("plan.Plan/Provide", Operator),
    ("plan.Plan/RemoveJob", Operator),
    ("plan.Plan/Timetable", Viewer),
    ("plan.Plan/Waves", Viewer),
    ("lineage.Lineage/AddSender", Admin),
    ("lineage.Lineage/ListSenders", Admin),
    ("lineage.Lineage/RemoveSender", Admin),
    ("lineage.Lineage/ReportRun", Operator),
    ("rehearsal.Rehearsals/Abort", Operator),
    ("rehearsal.Rehearsals/Approve", Operator),
    ("rehearsal.Rehearsals/Check", Operator),
    ("rehearsal.Rehearsals/Draft", Viewer),
    ("rehearsal.Rehearsals/List", Viewer),
    ("rehearsal.Rehearsals/ListRunbooks", Viewer),
    ("rehearsal.Rehearsals/RollBack", Operator),
    ("rehearsal.Rehearsals/Show", Viewer),
    ("rehearsal.Rehearsals/Start", Operator),
    ("rehearsal.Rehearsals/Tick", Operator),
    ("settings.Settings/Change", Admin),
    ("settings.Settings/List", Viewer),
    ("shadow.Shadow/Decide", Operator),
    ("shadow.Shadow/Deliver", Agent),
    ("shadow.Shadow/Due", Agent),
    ("shadow.Shadow/Explain", Operator),
    ("shadow.Shadow/List", Viewer),
    ("shadow.Shadow/Prepare", Operator),
    ("shadow.Shadow/Record", Operator),
    ("shadow.Shadow/Show", Viewer),
    ("shadow.Shadow/ShowLedger", Viewer),
    ("shadow.Shadow/Start", Operator),
    ("shadow.Shadow/Stop", Operator),
    ("shadow.Shadow/Withdraw", Operator),
    ("trail.Trail/History", Viewer),
];

/// Signing out comes last, since it ends the session.
const ROUTES: &[(&str, May)] = &[
    ("GET /", Viewer),
    ("GET /access", Viewer),
    ("POST /access/code", Viewer),
    ("POST /access/revoke", Viewer),
    ("POST /access/tokens", Viewer),
    ("GET /audit-pack", Viewer),
    ("GET /audit-pack/file", Viewer),
    ("GET /healthz", Anybody),
    ("GET /readyz", Anybody),
    ("GET /metrics", Viewer),
    ("GET /people", Admin),
    ("POST /people", Admin),
    ("POST /people/link", Admin),
    ("POST /people/remove", Admin),
    ("POST /people/role", Admin),
    ("GET /sign-in", TokenHolder),
    ("GET /sso/callback", TokenHolder),
    ("POST /accept-gaps/{id}", Operator),
    ("GET /alerts", Viewer),
    ("GET /brownouts", Viewer),
    ("POST /brownouts/abort", Operator),
    ("GET /brownouts/{id}", Viewer),
    ("POST /brownouts/{id}/abort", Operator),
    ("POST /brownouts/{id}/approve", Operator),
    ("POST /api/v1/lineage", TokenHolder),
    ("POST /brownouts/{id}/announced", Operator),
    ("GET /brownouts/new", Operator),
    ("POST /brownouts/new", Operator),
    ("GET /calendar", Viewer),
    ("GET /consumers", Viewer),
    ("GET /consumers/{id}", Viewer),
    ("GET /evidence/{from}/{to}", Viewer),
    ("GET /export/{format}", Viewer),
    ("GET /graph/{id}", Viewer),
    ("GET /hosts/{id}", Viewer),
    ("POST /hosts/invite", Admin),
    ("POST /replies/{id}", Operator),
    ("GET /reply/{id}/{secret}", TokenHolder),
    ("POST /reply/{id}/{secret}", TokenHolder),
    ("GET /report", Viewer),
    ("GET /search", Viewer),
    ("POST /consumers/{id}", Operator),
    ("GET /cutovers", Viewer),
    ("GET /cutovers/{id}", Viewer),
    ("POST /cutovers/{id}", Operator),
    ("POST /cutovers/{id}/tell", Operator),
    ("GET /datasets", Viewer),
    ("GET /datasets/{id}", Viewer),
    ("GET /decommission", Viewer),
    ("POST /decommission/add", Operator),
    ("GET /decommission/hosts/{id}", Viewer),
    ("POST /decommission/hosts/{id}", Operator),
    ("GET /decommission/items", Viewer),
    ("GET /decommission/items.csv", Viewer),
    ("GET /decommission/items/{id}", Viewer),
    ("POST /decommission/items/{id}", Operator),
    ("GET /decommission/jobs/{id}", Viewer),
    ("POST /decommission/jobs/{id}", Operator),
    ("GET /decommission/leftovers", Viewer),
    ("POST /facts/{id}", Operator),
    ("GET /history", Viewer),
    ("GET /hosts", Viewer),
    ("GET /impact/{id}", Viewer),
    ("GET /jobs", Viewer),
    ("GET /jobs/{id}", Viewer),
    ("GET /pages.js", Anybody),
    ("GET /plan", Viewer),
    ("GET /plan/cost", Viewer),
    ("GET /plan/dispositions", Viewer),
    ("POST /plan/dispositions", Operator),
    ("POST /plan/facts", Operator),
    ("GET /plan/jobs/{id}", Viewer),
    ("POST /plan/jobs/{id}/stage", Operator),
    ("GET /plan/sheet", Viewer),
    ("POST /plan/sheet", Operator),
    ("GET /plan/sheet/{format}", Viewer),
    ("GET /plan/timetable", Viewer),
    ("GET /plan/waves", Viewer),
    ("POST /plan/waves", Operator),
    ("GET /problems", Viewer),
    ("GET /rehearsals", Viewer),
    ("GET /rehearsals/{id}", Viewer),
    ("POST /rehearsals/{id}/abort", Operator),
    ("POST /rehearsals/{id}/approve", Operator),
    ("POST /rehearsals/{id}/tick", Operator),
    ("GET /runbooks/{job}", Viewer),
    ("POST /runbooks/{job}", Operator),
    ("GET /shadows", Viewer),
    ("GET /shadows/{id}", Viewer),
    ("POST /shadows/{id}/decide", Operator),
    ("POST /shadows/{id}/explain", Operator),
    ("POST /shadows/{id}/withdraw", Operator),
    ("GET /sign-in/{link}", TokenHolder),
    ("GET /style.css", Anybody),
    ("GET /unused", Viewer),
    ("POST /sign-out", Viewer),
];

const PEOPLE: [(&str, May); 3] = [("viewer", Viewer), ("operator", Operator), ("admin", Admin)];

fn is_let_in(caller: Option<May>, needed: May) -> bool {
    match needed {
        TokenHolder => false,
        Anybody => true,
        Agent => caller == Some(Agent),
        role => caller.is_some_and(|caller| caller >= role),
    }
}

#[test]
fn the_tables_are_complete() {
    let listed: BTreeSet<_> = RPCS.iter().map(|(name, _)| format!("/dimout.{name}")).collect();
    assert_eq!(listed, dimout_proto::METHODS.iter().map(ToString::to_string).collect());
    let listed: BTreeSet<_> = ROUTES.iter().map(|(route, _)| route.to_string()).collect();
    assert_eq!(
        listed,
        dimout_coordinator::web::routes().iter().map(|route| format!("{} {}", route.method, route.path)).collect()
    );
}

on_both_stores!(every_rpc_checks_its_caller, every_route_checks_its_caller);

async fn add_person(world: &World, role: &str) -> String {
    let request = AddOperatorRequest { name: format!("the {role}"), role: role.into() };
    access::add_operator(&world.app, &world.admin, request).await.unwrap().pem
}

async fn every_rpc_checks_its_caller(world: World) {
    let token = world.invite(1).await;
    let mut callers = vec![(None, None), (Some(Agent), Some(world.join(&token, "etl01").await.unwrap()))];
    for (role, may) in PEOPLE {
        callers.push((Some(may), Some(add_person(&world, role).await)));
    }
    for (caller, identity) in callers {
        let channel = dial::connect(&token.address, &token.authority, identity.as_deref()).await.unwrap();
        for (name, needed) in RPCS {
            let code = call(channel.clone(), name).await;
            assert!(![Code::Unimplemented, Code::Internal, Code::Unavailable].contains(&code), "{name}: {code}");
            let let_in = ![Code::Unauthenticated, Code::PermissionDenied].contains(&code);
            assert_eq!(let_in, is_let_in(caller, *needed), "{caller:?} calls {name}: {code}");
        }
    }
}

/// With an empty request, which is one of every type.
async fn call(channel: Channel, name: &str) -> Code {
    let mut client = tonic::client::Grpc::new(channel);
    client.ready().await.unwrap();
    let (path, codec) = (format!("/dimout.{name}").parse().unwrap(), tonic_prost::ProstCodec::<(), ()>::default());
    client.server_streaming(Request::new(()), path, codec).await.map_or_else(|status| status.code(), |_| Code::Ok)
}

async fn every_route_checks_its_caller(world: World) {
    let site = &world.app.site;
    let mut callers = vec![(None, String::new())];
    for (role, may) in PEOPLE {
        add_person(&world, role).await;
        let person = Caller::Operator { name: format!("the {role}"), role: role.parse().unwrap() };
        let link = access::sign_in_link(&world.app, &person, Default::default()).await.unwrap().url;
        let reply = ask("GET", &link, &[]);
        callers
            .push((Some(may), reply.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned()));
    }
    // The pages take no certificates, so all that an agent can try is the secret of a token.
    let cookie_name = callers[1].1.split('=').next().unwrap();
    callers.push((Some(Agent), format!("{cookie_name}={}", world.invite(1).await.secret)));

    for (caller, cookie) in &callers {
        for (route, needed) in ROUTES {
            let (method, path) = route.split_once(' ').unwrap();
            let parts = path.split('/').map(|part| if part.starts_with('{') { "0000000000000001" } else { part });
            let url = format!("{site}{}", parts.collect::<Vec<_>>().join("/"));
            if method == "POST" && *needed > Agent {
                let status = ask(method, &url, &[("cookie", cookie), ("origin", "http://127.0.0.1:1")]).status();
                assert!([401, 403].contains(&status.as_u16()), "{caller:?} sends {route} from another site: {status}");
            }
            let status = ask(method, &url, &[("cookie", cookie)]).status().as_u16();
            assert!(status < 500, "{route}: {status}");
            assert_eq!(
                ![401, 403].contains(&status),
                is_let_in(*caller, *needed),
                "{caller:?} asks for {route}: {status}"
            );
        }
        assert_eq!(ask("GET", site, &[("cookie", cookie)]).status(), 401, "{caller:?} has signed out");
    }
}

fn ask(method: &str, url: &str, headers: &[(&str, &str)]) -> ureq::http::Response<ureq::Body> {
    let browser =
        ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).build().new_agent();
    let request = ureq::http::Request::builder()
        .method(method)
        .uri(url)
        .header("content-type", "application/x-www-form-urlencoded");
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    browser.run(request.body("").unwrap()).unwrap()
}
