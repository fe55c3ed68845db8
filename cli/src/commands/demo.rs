//! `dimout demo`: the whole loop on a made-up estate, in a temporary folder.

use std::path::Path;

use dimout_coordinator::{Options, Running, access, web::Site};
use dimout_model::{Clock, Failure, Result};
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};

use super::serve;
use crate::Context;
use crate::demo::{self, Agents, Estate, Guide, Stage};
use crate::output::Answer;

const BANNER: &str = "This is a demo. Its hosts, jobs and history are made up, and are removed when it ends.";

#[derive(clap::Args)]
pub struct Arguments {
    /// Wait for Enter after each stage
    #[arg(long)]
    pause: bool,
    /// End after the last stage, and do not leave the pages open
    #[arg(long)]
    exit: bool,
    /// Where the pages are served; port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:0", value_name = "ADDRESS")]
    web: String,
}

#[derive(Serialize)]
struct Walked<'a> {
    demo: bool,
    /// Signs the one who started it in.
    url: String,
    /// For `--data`.
    data: &'a Path,
    stages: &'a [Stage],
}

pub fn run(arguments: Arguments, context: &Context) -> Result<Answer> {
    let runtime = tokio::runtime::Runtime::new()?;
    // Before there is anything to clean up.
    let (stop, mut hang_up) =
        runtime.block_on(async { Ok::<_, Failure>((serve::stop_signal()?, signal(SignalKind::hangup())?)) })?;
    let folder = tempfile::Builder::new().prefix("dimout-demo-").tempdir().map_err(|error| {
        Failure::unavailable(format!("the demo has no folder: {error}")).hint("set TMPDIR to one that you can write to")
    })?;
    let outcome = runtime.block_on(async {
        let estate = Estate::build(&private(folder.path())?)?;
        let running = dimout_coordinator::start(options(&estate, &arguments)).await?;
        let mut agents = Agents::default();
        let outcome = tokio::select! {
            biased;
            () = stop => Ok(Answer::Yes),
            _ = hang_up.recv() => Ok(Answer::Yes),
            outcome = play(&estate, &running, &mut agents, &arguments, context) => outcome,
        };
        agents.stop().await;
        outcome
    });
    // The coordinator writes to the folder until its tasks are gone.
    drop(runtime);
    folder.close()?;
    outcome
}

fn private(folder: &Path) -> Result<std::path::PathBuf> {
    fs_err::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(fs_err::canonicalize(folder)?)
}

fn options(estate: &Estate, arguments: &Arguments) -> Options {
    Options {
        data: estate.path("data"),
        listen: "127.0.0.1:0".into(),
        web: arguments.web.clone(),
        site: Site { banner: Some(BANNER.into()), ..Site::default() },
        advertise: None,
        database: None,
        machine: serve::machine_name(),
        operator: "demo".into(),
        clock: Clock::default(),
    }
}

async fn play(
    estate: &Estate,
    running: &Running,
    agents: &mut Agents,
    arguments: &Arguments,
    context: &Context,
) -> Result<Answer> {
    let link =
        async || access::sign_in_link(&running.app, &running.admin, Default::default()).await.map(|link| link.url);
    let mut guide = Guide::new(estate, running.app.site.clone(), context.json);
    guide.print(&format!("{BANNER}\nIt all lies in {}; nothing else is watched or changed.", estate.folder.display()));
    guide.print(&format!("Open this first, to sign in: {}", link().await?));
    agents.start(estate, running).await?;
    let walk = async {
        let pause = async |guide: &Guide| {
            if arguments.pause {
                enter(guide).await;
            }
        };
        demo::walk(&mut guide, pause).await?;
        let walked = Walked { demo: true, url: link().await?, data: &estate.path("data"), stages: &guide.stages };
        context.print(&walked, |Walked { url, data, .. }| match arguments.exit {
            true => "\nThat was the demo. Without --exit, its pages stay open.".into(),
            false => format!(
                "\nThe demo's pages stay open until Ctrl-C, which removes it all: {url}\nFor commands: export DIMOUT_DATA={}",
                shell_words::quote(&data.to_string_lossy())
            ),
        })?;
        if arguments.exit { Ok(Answer::Yes) } else { std::future::pending().await }
    };
    tokio::select! {
        outcome = walk => outcome,
        Err(failure) = demo::keep_reading(estate) => Err(failure),
        failure = agents.failure() => Err(failure),
    }
}

/// On a thread that nothing waits for, since a read of the terminal cannot be cancelled.
async fn enter(guide: &Guide<'_>) {
    guide.print("   Press Enter to go on.");
    let (pressed, heard) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || pressed.send(std::io::stdin().read_line(&mut String::new())));
    _ = heard.await;
}
