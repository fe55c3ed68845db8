//! Starts a coordinator: its folder, store, listeners and background tasks.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use dimout_model::{Clock, Failure, Result};
use dimout_proto::access::Identity;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::access::{self, Caller, Role};
use crate::store::Store;
use crate::{App, grpc, inventory, web};

/// In the coordinator's folder: the identity by which the CLI on this machine signs in.
pub const IDENTITY_FILE: &str = "identity.json";

pub struct Options {
    pub data: PathBuf,
    pub listen: String,
    pub web: String,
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
    let lock = claim_folder(&options.data)?;
    let (grpc_listener, grpc_bound) = listen(&options.listen, "--listen").await?;
    let (web_listener, web_bound) = listen(&options.web, "--web").await?;
    let store = match &options.database {
        Some(url) => Store::postgres(url).await?,
        None => Store::sqlite(&private_file(&options.data.join("dimout.db"))?).await?,
    };

    let advertised = options.advertise.as_deref().map(host_and_port);
    let public_host = |bound: SocketAddr| match advertised {
        Some((host, _)) => host.to_owned(),
        None if bound.ip().is_unspecified() => options.machine.clone(),
        None => bound.ip().to_string(),
    };
    let address = join(&public_host(grpc_bound), advertised.and_then(|(_, port)| port).unwrap_or(grpc_bound.port()));
    let web_host = (!web_bound.ip().is_loopback()).then(|| public_host(web_bound));
    let site = match &web_host {
        Some(host) => format!("https://{}", join(host, web_bound.port())),
        None => format!("http://{web_bound}"),
    };
    let app = App::new(store, options.clock, address, site).await?;

    let local_address = from_this_machine(grpc_bound).to_string();
    let identity = access::local_admin(&app, &options.operator).await?;
    write_identity(&options.data, &Identity { address: local_address.clone(), ..identity })?;

    let mut servers = JoinSet::new();
    servers.spawn(grpc::serve(app.clone(), grpc_listener)?);
    servers.spawn(web::serve(app.clone(), web_listener, web_host)?);
    inventory::start_tasks(&app);
    crate::warming::start_tasks(&app);
    crate::decommission::start_tasks(&app);
    crate::cutover::start_tasks(&app);
    crate::brownout::start_tasks(&app);
    crate::rehearsal::start_tasks(&app);

    let admin = Caller::Operator { name: options.operator, role: Role::Admin };
    Ok(Running { app, admin, local_address, servers, _lock: lock })
}

fn claim_folder(data: &Path) -> Result<File> {
    let unwritable = |error: io::Error| {
        Failure::unavailable(format!("the folder {} cannot be written: {error}", data.display()))
            .hint("name another with --data, or mend its permissions")
    };
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(data).map_err(unwritable)?;
    let lock = File::create(data.join("lock")).map_err(unwritable)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::Error(error)) => Err(unwritable(error)),
        Err(TryLockError::WouldBlock) => {
            Err(Failure::refused(format!("a coordinator is already running in {}", data.display()))
                .hint("use that one, stop it, or name another folder with --data"))
        }
    }
}

/// The store holds the CA's key, and the folder may have been made by somebody else.
fn private_file(path: &Path) -> Result<PathBuf> {
    File::options().append(true).create(true).mode(0o600).open(path)?;
    Ok(path.to_owned())
}

fn write_identity(data: &Path, identity: &Identity) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(data)?;
    file.write_all(&serde_json::to_vec_pretty(identity).map_err(Failure::internal)?)?;
    file.persist(data.join(IDENTITY_FILE)).map_err(|error| error.error)?;
    Ok(())
}

async fn listen(address: &str, flag: &str) -> Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind(address).await.map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => Failure::unavailable(format!("the port of {address} is already in use"))
            .hint(format!("give {flag} another port; port 0 picks a free one")),
        _ => Failure::invalid(format!("cannot listen on {address}: {error}"))
            .hint(format!("give {flag} an address of this machine and a port, such as 127.0.0.1:0")),
    })?;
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

/// Splits `name`, `name:port`, `::1` or `[::1]:port`.
pub(crate) fn host_and_port(text: &str) -> (&str, Option<u16>) {
    let split = text.rsplit_once(':').filter(|_| text.parse::<Ipv6Addr>().is_err());
    match split.and_then(|(host, port)| Some((host, port.parse().ok()?))) {
        Some((host, port)) => (host.trim_matches(['[', ']']), Some(port)),
        None => (text.trim_matches(['[', ']']), None),
    }
}

fn join(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
