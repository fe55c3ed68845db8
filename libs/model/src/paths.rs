//! Paths of any host, told by their spelling: a coordinator on Linux handles those of Windows too.

use std::borrow::Cow;

/// Whether it begins with a drive, as in `C:\out`, or with a server, as in `\\files\out`.
pub fn is_windows(path: &str) -> bool {
    matches!(path.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z', b':', b'\\' | b'/', ..] | [b'\\', b'\\', ..])
}

pub fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || is_windows(path)
}

/// One spelling for all that Windows takes for one path: in lower case, with `/`. Others stay as they are.
pub fn comparable(path: &str) -> Cow<'_, str> {
    if is_windows(path) { path.to_lowercase().replace('\\', "/").into() } else { path.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_of_windows_is_respelled() {
        assert_eq!(comparable(r"D:\Out/Ä.csv"), "d:/out/ä.csv");
        assert_eq!(comparable(r"\\Files\Out"), "//files/out");
        for other in [r"/srv/Out\a", "d:Sales.Orders", "job:Load"] {
            assert_eq!(comparable(other), other);
        }
    }
}
