//! Starts a coordinator: its folder, store, listeners and background tasks.

use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;

use dimout_model::{Clock, Failure, Result};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::access::{Caller, Role};
use crate::backup::Place;
use crate::folder::{self, Local, own_id};
use crate::hosts::host_and_port;
use crate::{App, grpc, inventory, web};

pub struct Options {
    pub data: PathBuf,
    pub listen: String,
    pub web: String,
    pub site: web::Site,
    /// The name, with or without a port, by which other machines reach this one.
    pub advertise: Option<String>,
    pub database: Option<String>,
    /// This machine's name, which is advertised when listening on every address.
    pub machine: String,
    /// The account that starts the coordinator. It becomes an admin.
    pub operator: String,
    pub clock: Clock,
}

pub struct Running {
    pub app: App,
    pub admin: Caller,
    /// Where gRPC is reached from this machine.
    pub local_address: String,
    servers: JoinSet<Failure>,
    _lock: File,
}

impl Running {
    /// Ends only if a server fails.
    pub async fn failure(&mut self) -> Failure {
        match self.servers.join_next().await {
            Some(Ok(failure)) => failure,
            _ => Failure::internal("a server stopped"),
        }
    }
}

pub async fn start(options: Options) -> Result<Running> {
    let lock = folder::claim(&options.data)?;
    let (grpc_listener, grpc_bound) = listen(&options.listen, "--listen").await?;
    let (web_listener, web_bound) = listen(&options.web, "--web").await?;
    let store = Place { data: options.data.clone(), database: options.database.clone() }.open().await?;

    let advertised = options.advertise.as_deref().map(host_and_port);
    let public_host = |bound: SocketAddr| match advertised {
        Some((host, _)) => host.to_owned(),
        None if bound.ip().is_unspecified() => options.machine.clone(),
        None => bound.ip().to_string(),
    };
    let address = join(&public_host(grpc_bound), advertised.and_then(|(_, port)| port).unwrap_or(grpc_bound.port()));
    let web_host = options.site.is_https(web_bound).then(|| public_host(web_bound));
    let site = options.site.given_url()?.unwrap_or_else(|| match &web_host {
        Some(host) => format!("https://{}", join(host, web_bound.port())),
        None => format!("http://{web_bound}"),
    });
    let app = App::new(store, options.clock, address, site).await?;

    let local_address = from_this_machine(grpc_bound).to_string();
    let local =
        Local { data: options.data.clone(), operator: options.operator.clone(), address: local_address.clone() };
    let life = local.sign_in(&app).await?;
    crate::peers::start_tasks(&app, own_id(&options.data)?).await?;

    fs_err::write(options.data.join("authority.pem"), &app.authority.certificate)?;
    let web_pem = match options.site.own_pem()? {
        None => web_host.map(|host| app.authority.server(&host)).transpose()?,
        own => own,
    };

    let mut servers = JoinSet::new();
    servers.spawn(local.follow_restores(app.clone(), life));
    servers.spawn(grpc::serve(app.clone(), grpc_listener)?);
    servers.spawn(web::serve(app.clone(), web_listener, web_pem, options.site.banner.clone())?);
    inventory::start_tasks(&app);
    crate::ingest::start_tasks(&app);
    crate::retention::start_tasks(&app);
    crate::warming::start_tasks(&app);
    crate::decommission::start_tasks(&app);
    crate::cutover::start_tasks(&app);
    crate::brownout::start_tasks(&app);
    crate::rehearsal::start_tasks(&app);

    let admin = Caller::Operator { name: options.operator, role: Role::Admin };
    Ok(Running { app, admin, local_address, servers, _lock: lock })
}

async fn listen(address: &str, flag: &str) -> Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind(address).await.map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => Failure::unavailable(format!("the port of {address} is already in use"))
            .hint(format!("give {flag} another port; port 0 picks a free one")),
        _ => Failure::invalid(format!("cannot listen on {address}: {error}"))
            .hint(format!("give {flag} an address of this machine and a port, such as 127.0.0.1:0")),
    })?;
    // The usual 128 are too few for a fleet that comes back at once. Many more would wait for longer than agents do.
    socket2::SockRef::from(&listener).listen(1024)?;
    let bound = listener.local_addr()?;
    Ok((listener, bound))
}

fn from_this_machine(bound: SocketAddr) -> SocketAddr {
    match bound.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => (Ipv4Addr::LOCALHOST, bound.port()).into(),
        IpAddr::V6(ip) if ip.is_unspecified() => (Ipv6Addr::LOCALHOST, bound.port()).into(),
        _ => bound,
    }
}

fn join(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
