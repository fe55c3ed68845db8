//! Accounts, access lists and audit lists, with each account as text such as `S-1-5-18`.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, ConvertStringSidToSidW,
    GetSecurityInfo, SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, ACL, AdjustTokenPrivileges, CheckTokenMembership, DACL_SECURITY_INFORMATION, GetAce,
    GetTokenInformation, INHERIT_ONLY_ACE, LookupPrivilegeValueW, OWNER_SECURITY_INFORMATION, PSID,
    SACL_SECURITY_INFORMATION, SE_PRIVILEGE_ENABLED, SE_SECURITY_NAME, SECURITY_ATTRIBUTES, SUCCESSFUL_ACCESS_ACE_FLAG,
    TOKEN_ADJUST_PRIVILEGES, TOKEN_PRIVILEGES, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{FILE_READ_DATA, READ_CONTROL};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{open_with, owned, succeeded, wide};

const EVERYONE: &str = "S-1-1-0";
const RIGHT_TO_AUDIT_LIST: u32 = 0x0100_0000;
/// Kinds of entry: one that allows, one that allows on a condition, and one that audits.
const ALLOWS: [u8; 2] = [0, 9];
const AUDITS: [u8; 1] = [2];

/// Memory that a system call gave.
struct Given(*mut c_void);

impl Drop for Given {
    fn drop(&mut self) {
        // SAFETY: it is null, or came from LocalAlloc and is no longer used.
        unsafe { LocalFree(self.0) };
    }
}

pub struct Entry {
    pub id: String,
    pub rights: u32,
    pub is_for_heirs_only: bool,
    is_for_success: bool,
}

/// # Safety
/// `id` points to a security identifier.
unsafe fn text_of(id: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: the caller's promise. The text ends in zero, and is copied before it is freed.
    unsafe {
        succeeded(ConvertSidToStringSidW(id, &raw mut text))?;
        let _given = Given(text.cast());
        let length = (0..usize::MAX).take_while(|at| *text.add(*at) != 0).count();
        Ok(String::from_utf16_lossy(std::slice::from_raw_parts(text, length)))
    }
}

fn own_token(rights: u32) -> io::Result<OwnedHandle> {
    let mut token = null_mut();
    // SAFETY: the handle is new.
    unsafe { succeeded(OpenProcessToken(GetCurrentProcess(), rights, &raw mut token)).and_then(|()| owned(token)) }
}

pub fn own_id() -> io::Result<String> {
    let (token, mut buffer, mut length) = (own_token(TOKEN_QUERY)?, [0_u64; 32], 0);
    let (user, room) = (buffer.as_mut_ptr().cast::<TOKEN_USER>(), size_of_val(&buffer) as u32);
    // SAFETY: the buffer is aligned and as long as is said, and then holds a TOKEN_USER that points into it.
    unsafe {
        succeeded(GetTokenInformation(token.as_raw_handle(), TokenUser, user.cast(), room, &raw mut length))?;
        text_of((*user).User.Sid)
    }
}

/// SYSTEM, or an administrator in an elevated prompt.
pub fn is_admin() -> bool {
    let (mut group, mut is_member) = (Given(null_mut()), 0);
    // SAFETY: the text ends in zero, and the second call is given what the first one made.
    unsafe {
        ConvertStringSidToSidW(wide("S-1-5-32-544").as_ptr(), &raw mut group.0) != 0
            && CheckTokenMembership(null_mut(), group.0, &raw mut is_member) != 0
            && is_member != 0
    }
}

/// For a new file, folder or pipe: it inherits nothing, and is open to SYSTEM, administrators and this user alone.
pub struct Private(Given);

impl Private {
    pub fn new() -> io::Result<Self> {
        // What an administrator makes is not their own, so that the service can trust it.
        let owner = if is_admin() { "BA".to_owned() } else { own_id()? };
        let accounts = std::collections::BTreeSet::from(["SY", "BA", &owner]);
        let entries: String = accounts.iter().map(|id| format!("(A;OICI;FA;;;{id})")).collect();
        let (text, mut made) = (wide(format!("O:{owner}D:P{entries}")), Given(null_mut()));
        // SAFETY: the text ends in zero, and the length may be left out.
        succeeded(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                &raw mut made.0,
                null_mut(),
            )
        })?;
        Ok(Self(made))
    }

    /// Valid for as long as this is.
    pub fn attributes(&self) -> SECURITY_ATTRIBUTES {
        let length = size_of::<SECURITY_ATTRIBUTES>() as u32;
        SECURITY_ATTRIBUTES { nLength: length, lpSecurityDescriptor: self.0.0, bInheritHandle: 0 }
    }
}

/// The owner, if it is asked for, and the entries of these kinds. `None`: there is no such list.
fn read(path: &Path, rights: u32, parts: u32, kinds: &[u8]) -> io::Result<(String, Option<Vec<Entry>>)> {
    let file = open_with(path, rights)?;
    let (mut owner, mut access, mut audit, mut whole) = (null_mut(), null_mut(), null_mut(), Given(null_mut()));
    // SAFETY: the owner and the lists point into `whole`, which outlives their use. The kinds of entry that are
    // read all have the layout of ACCESS_ALLOWED_ACE, and every kind begins with its header.
    unsafe {
        let (handle, group) = (file.as_raw_handle(), null_mut());
        match GetSecurityInfo(handle, SE_FILE_OBJECT, parts, &mut owner, group, &mut access, &mut audit, &mut whole.0) {
            0 => {}
            code => return Err(io::Error::from_raw_os_error(code as i32)),
        }
        let owner = if owner.is_null() { String::new() } else { text_of(owner)? };
        let list: *mut ACL = if parts == SACL_SECURITY_INFORMATION { audit } else { access };
        if list.is_null() {
            return Ok((owner, None));
        }
        let mut entries = Vec::new();
        for at in 0..(*list).AceCount {
            let mut entry = null_mut();
            succeeded(GetAce(list, at.into(), &raw mut entry))?;
            let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
            if kinds.contains(&(*entry).Header.AceType) {
                let flags = u32::from((*entry).Header.AceFlags);
                entries.push(Entry {
                    id: text_of((&raw mut (*entry).SidStart).cast())?,
                    rights: (*entry).Mask,
                    is_for_heirs_only: flags & INHERIT_ONLY_ACE != 0,
                    is_for_success: flags & SUCCESSFUL_ACCESS_ACE_FLAG != 0,
                });
            }
        }
        Ok((owner, Some(entries)))
    }
}

/// Its owner, and whom it allows what.
pub(super) fn access(path: &Path) -> io::Result<(String, Vec<Entry>)> {
    let (owner, entries) = read(path, READ_CONTROL, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &ALLOWS)?;
    // With no list, as on FAT, everybody may do everything.
    let open = || Entry { id: EVERYONE.into(), rights: u32::MAX, is_for_heirs_only: false, is_for_success: false };
    Ok((owner, entries.unwrap_or_else(|| vec![open()])))
}

/// Whether its audit list asks that every read of it be logged.
pub fn audits_reads(path: &Path) -> bool {
    static PRIVILEGE: std::sync::Once = std::sync::Once::new();
    PRIVILEGE.call_once(|| _ = take_up_privilege_to_read_audit_lists());
    let is_it = |it: &Entry| it.id == EVERYONE && it.rights & FILE_READ_DATA != 0 && it.is_for_success;
    read(path, RIGHT_TO_AUDIT_LIST, SACL_SECURITY_INFORMATION, &AUDITS)
        .is_ok_and(|(_, entries)| entries.iter().flatten().any(|it| is_it(it) && !it.is_for_heirs_only))
}

fn take_up_privilege_to_read_audit_lists() -> io::Result<()> {
    let token = own_token(TOKEN_ADJUST_PRIVILEGES)?;
    let mut wanted = TOKEN_PRIVILEGES { PrivilegeCount: 1, ..Default::default() };
    wanted.Privileges[0].Attributes = SE_PRIVILEGE_ENABLED;
    // SAFETY: the list has the one privilege that it counts, and the earlier state is not asked for.
    unsafe {
        succeeded(LookupPrivilegeValueW(null(), SE_SECURITY_NAME, &raw mut wanted.Privileges[0].Luid))?;
        succeeded(AdjustTokenPrivileges(token.as_raw_handle(), 0, &raw const wanted, 0, null_mut(), null_mut()))
    }
}
