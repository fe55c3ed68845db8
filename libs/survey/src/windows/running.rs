//! The registry of the Windows that this program runs on.

use std::io;

use dimout_model::Failure;
use winreg::types::FromRegValue;

use super::SHARES_KEY;
use crate::{Protocol, Root, Share, Survey};

/// Those that are text. The lines of a list are joined by line ends.
pub fn values(key: &str) -> io::Result<Vec<(String, String)>> {
    let values = winreg::HKLM.open_subkey(key)?.enum_values().collect::<io::Result<Vec<_>>>()?;
    Ok(values.into_iter().filter_map(|(name, value)| Some((name, String::from_reg_value(&value).ok()?))).collect())
}

/// Windows' own shares, such as `C$`, are not in that key.
pub fn find_shares(root: &Root, survey: &mut Survey) {
    let shares = values(SHARES_KEY).unwrap_or_else(|error| {
        if error.kind() != io::ErrorKind::NotFound {
            let failure = Failure::unavailable(format!("the list of shares cannot be read: {error}"));
            survey.refused(SHARES_KEY, failure.hint("run as an administrator"));
        }
        Vec::new()
    });
    let lines = shares.iter().filter(|(name, _)| !name.eq_ignore_ascii_case("print$")).flat_map(|it| it.1.lines());
    // A printer's share has a path too.
    for path in lines.filter_map(|line| line.strip_prefix("Path=")).filter(|it| dimout_model::paths::is_windows(it)) {
        let path = root.status(path, None).map_or_else(|_| path.to_owned(), |status| status.path.display().to_string());
        survey.shares.push(Share { protocol: Protocol::Samba, path });
    }
}
