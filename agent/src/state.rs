//! The agent's own folder, and the identity that it gets by joining.

use std::io::Write;
use std::path::{Path, PathBuf};

use dimout_model::{Failure, Result};
use dimout_proto::agent::{JoinRequest, agent_client::AgentClient};
use dimout_proto::{dial, proxy::Proxy, status, token::Token};
use serde::{Deserialize, Serialize};

const IDENTITY_FILE: &str = "identity.json";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub host: String,
    pub address: String,
    /// The fingerprint of the coordinator's certificate authority.
    pub authority: String,
    /// The certificate and its key.
    pub pem: String,
    /// Other coordinators of the same store, to turn to when that one is away.
    #[serde(default)]
    pub others: Vec<String>,
    /// The store's last known `Welcome.life`, and how often that has changed.
    #[serde(default)]
    pub life: Option<i64>,
    #[serde(default)]
    pub restores: u32,
}

pub fn default_folder() -> PathBuf {
    dimout_os::state_folder().join("dimout-agent")
}

/// Whether the agent that keeps its state in this folder has joined a coordinator.
pub fn joined(state: &Path) -> bool {
    state.join(IDENTITY_FILE).is_file()
}

/// Makes a folder, and any above it, that only this user can enter.
pub fn private_folder(path: &Path) -> Result<()> {
    dimout_os::private_folder(path).map_err(|error| unwritable(path, &error))
}

/// Makes or empties a file that only this user can open.
pub(crate) fn private_file(path: &Path) -> Result<std::fs::File> {
    let file = dimout_os::open_private(path, std::fs::File::options().write(true).truncate(true));
    file.map_err(|error| unwritable(path.parent().unwrap_or(path), &error))
}

fn unwritable(path: &Path, error: &std::io::Error) -> Failure {
    Failure::unavailable(format!("cannot write in {}: {error}", path.display()))
        .hint("name a folder that this user can write with --state")
}

pub(crate) async fn join(state: &Path, token: &Token, name: Option<String>, proxy: Option<Proxy>) -> Result<Identity> {
    // Made first, so that a folder that cannot be written does not use up the token.
    private_folder(state)?;
    tempfile::tempfile_in(state).map_err(|error| unwritable(state, &error))?;
    let host = name.unwrap_or_else(dimout_os::host_name);
    let (key, signing_request) = new_key()?;
    let request = JoinRequest { secret: token.secret.clone(), host: host.clone(), signing_request };
    let channel = dial::connect_through(proxy.as_ref(), &token.address, &token.authority, None).await?;
    let reply = AgentClient::new(channel).join(request).await.map_err(status::to_failure)?.into_inner();
    let (address, authority) = (token.address.clone(), token.authority.clone());
    let identity = Identity { host, address, authority, pem: reply.certificate + &key, ..Identity::default() };
    identity.save(state)?;
    Ok(identity)
}

/// The key and a request to sign it, both as PEM.
pub(crate) fn new_key() -> Result<(String, String)> {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(Failure::internal)?;
    let request = rcgen::CertificateParams::default().serialize_request(&key).and_then(|request| request.pem());
    Ok((key.serialize_pem(), request.map_err(Failure::internal)?))
}

impl Identity {
    pub fn save(&self, state: &Path) -> Result<()> {
        let mut file = dimout_os::private_draft(state).map_err(|error| unwritable(state, &error))?;
        file.write_all(&serde_json::to_vec_pretty(self).map_err(Failure::internal)?)?;
        file.as_file().sync_all()?;
        file.persist(state.join(IDENTITY_FILE)).map_err(|error| unwritable(state, &error.error))?;
        // The old key stops counting once the new one is used, so a power cut must not bring it back.
        Ok(dimout_os::sync_folder(state)?)
    }

    pub fn load(state: &Path) -> Result<Self> {
        let hint = "run `dimout hosts invite` at the coordinator, then `dimout-agent join TOKEN` here";
        let path = state.join(IDENTITY_FILE);
        let bytes = fs_err::read(&path).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => {
                Failure::refused(format!("the agent in {} has not joined a coordinator", state.display())).hint(hint)
            }
            _ => Failure::from(error).hint("run the agent as the user who joined"),
        })?;
        serde_json::from_slice(&bytes)
            .map_err(|_| Failure::invalid(format!("{} is damaged", path.display())).hint(hint))
    }
}
