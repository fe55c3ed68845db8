//! Whether an account of the surveyed host may use a file, by its mode and its access control list.

use std::path::Path;
use std::sync::OnceLock;

use nix::NixPath;
use nix::sys::stat::FileStat;

use crate::accounts::Account;

pub const READ: u32 = 4;
pub const SEARCH: u32 = 1;

// Tags in Linux's `system.posix_acl_access` attribute.
const NAMED_USER: u16 = 2;
const OWNING_GROUP: u16 = 4;
const NAMED_GROUP: u16 = 8;

/// Tag, permission bits and id.
pub type List = OnceLock<Vec<(u16, u32, u32)>>;

/// `known` keeps the file's list from one question to the next.
pub fn allows(account: &Account, stat: &FileStat, local: &Path, known: &List, wanted: u32) -> bool {
    let grants = |bits: u32| bits & wanted != 0;
    if account.uid == 0 || account.uid == stat.st_uid {
        return account.uid == 0 || grants(stat.st_mode >> 6);
    }
    // Where there is a list, the mode's group bits are a limit on its entries.
    let (limit, mut entries) = (stat.st_mode >> 3, known.get_or_init(|| list(local)).clone());
    if entries.is_empty() {
        entries.push((OWNING_GROUP, limit, 0));
    }
    if let Some((_, bits, _)) = entries.iter().find(|(tag, _, id)| *tag == NAMED_USER && *id == account.uid) {
        return grants(bits & limit);
    }
    let of_groups = entries.iter().filter(|(tag, _, id)| match *tag {
        OWNING_GROUP => account.groups.contains(&stat.st_gid),
        NAMED_GROUP => account.groups.contains(id),
        _ => false,
    });
    grants(of_groups.map(|(_, bits, _)| bits & limit).reduce(|all, bits| all | bits).unwrap_or(stat.st_mode))
}

fn list(local: &Path) -> Vec<(u16, u32, u32)> {
    let mut bytes = [0u8; 4096];
    let length = local.with_nix_path(|path| {
        // SAFETY: both strings end in a zero, and the kernel writes no more than the length given.
        unsafe {
            nix::libc::lgetxattr(
                path.as_ptr(),
                c"system.posix_acl_access".as_ptr(),
                bytes.as_mut_ptr().cast(),
                bytes.len(),
            )
        }
    });
    let entries = length.ok().and_then(|length| bytes.get(4..usize::try_from(length).ok()?)).unwrap_or_default();
    let entry = |&[t0, t1, bits, _, i0, i1, i2, i3]: &[u8; 8]| {
        (u16::from_le_bytes([t0, t1]), bits.into(), u32::from_le_bytes([i0, i1, i2, i3]))
    };
    entries.as_chunks().0.iter().map(entry).collect()
}
