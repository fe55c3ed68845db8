//! The coordinator's folder: its lock, its id, and the identity by which the CLI on this machine signs in.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use dimout_model::{Code, Failure, Result};
use dimout_proto::access::Identity;

use crate::store::{Id, check_not_newer, sql};
use crate::{App, access};

pub const IDENTITY_FILE: &str = "identity.json";

pub fn make(data: &Path) -> Result<()> {
    dimout_os::private_folder(data).map_err(|error| unwritable(data, &error))
}

fn unwritable(data: &Path, error: &io::Error) -> Failure {
    Failure::unavailable(format!("the folder {} cannot be written: {error}", data.display()))
        .hint("name another with --data, or mend its permissions")
}

/// It is this process's for as long as the file is open.
pub fn claim(data: &Path) -> Result<File> {
    make(data)?;
    let lock = File::create(data.join("lock")).map_err(|error| unwritable(data, &error))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::Error(error)) => Err(unwritable(data, &error)),
        Err(TryLockError::WouldBlock) => {
            Err(Failure::refused(format!("a coordinator is already running in {}", data.display()))
                .hint("use that one, stop it, or name another folder with --data"))
        }
    }
}

/// The store holds the CA's key, and the folder may have been made by somebody else.
pub fn private_file(path: &Path) -> Result<PathBuf> {
    dimout_os::open_private(path, File::options().append(true))?;
    Ok(path.to_owned())
}

/// By which others that share its store know this coordinator.
pub fn own_id(data: &Path) -> Result<Id> {
    let file = data.join("id");
    if let Some(id) = fs_err::read_to_string(&file).ok().and_then(|text| text.parse().ok()) {
        return Ok(id);
    }
    let id = Id::random();
    fs_err::write(file, id.to_string())?;
    Ok(id)
}

/// The account that started the coordinator, and where it reaches it.
pub struct Local {
    pub data: PathBuf,
    pub operator: String,
    pub address: String,
}

impl Local {
    /// Gives the life of the store in which that identity counts.
    pub async fn sign_in(&self, app: &App) -> Result<Id> {
        let (life,) = sql!("SELECT life FROM upkeep").one(&mut *app.store.read().await?).await?;
        let identity = Identity { address: self.address.clone(), ..access::local_admin(app, &self.operator).await? };
        let mut file = dimout_os::private_draft(&self.data)?;
        file.write_all(&serde_json::to_vec_pretty(&identity).map_err(Failure::internal)?)?;
        file.persist(self.data.join(IDENTITY_FILE)).map_err(|error| error.error)?;
        Ok(life)
    }

    /// Ends only if the store was restored from the backup of another CA, whose key this process does not serve with,
    /// or if a coordinator of a newer release has laid it out anew.
    pub async fn follow_restores(self, app: App, mut life: Id) -> Failure {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let Ok(mut db) = app.store.read().await else { continue };
            if let Err(refusal) = check_not_newer(&mut db).await
                && refusal.code == Code::Refused
            {
                return refusal;
            }
            let now = sql!("SELECT life, certificate FROM upkeep, authority").one::<(Id, String)>(&mut db).await;
            drop(db);
            match now {
                Ok((_, authority)) if authority != app.authority.certificate => {
                    return Failure::unavailable("the store was restored with another certificate authority")
                        .hint("start the coordinator again");
                }
                Ok((now, _)) if now != life => {
                    app.digests.forget();
                    app.streams.cut_all("the coordinator was restored from a backup");
                    life = self.sign_in(&app).await.unwrap_or(life);
                    app.wake_here();
                }
                _ => {}
            }
        }
    }
}
