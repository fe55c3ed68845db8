//! The names that people give to what they set aside and do not delete.

use dimout_model::command::among;

const MARKS: &str = "bak bk bkp backup backups old orig original save saved sav disabled disable off inactive unused \
    retired obsolete deprecated legacy archive archived attic trash copy tmp temp prev previous hold stop stopped \
    removed deleted delete del todelete to be do not dont use run donotuse x xx xxx z zz zzz dpkg ucf rpmsave rpmorig \
    swp gz bz2 xz zst zip tar tgz dimout";

/// Whether `other` may be `name` set aside. What follows a whole name with an ending needs no known word.
pub fn is_copy(name: &str, other: &str) -> bool {
    let follows = |rest: &str| rest.starts_with(['.', '-', '_', '~', ' ']) && !among(".pub .sig .asc", rest);
    name.rfind('.').is_some_and(|at| at > 0) && other.strip_prefix(name).is_some_and(follows) || is_marked(name, other)
}

/// The same for a table or an account, which may also have been moved to a schema such as `old`.
pub fn is_copy_in_database(name: &str, schema: &str, other: &str) -> bool {
    let (name, other) = (name.rsplit('.').next().unwrap_or_default().to_lowercase(), other.to_lowercase());
    is_copy(&name, &other) || name == other && is_attic(schema)
}

/// Whether `other` says that it is `name` set aside, as `load.sh.bak`, `.load.sh~` and `zz_orders_20270131` do.
pub fn is_marked(name: &str, other: &str) -> bool {
    let (stem, ending) = match name.rfind('.') {
        Some(at) if at > 0 => name.split_at(at),
        _ => (name, ""),
    };
    let is_set_aside = |(at, _): (usize, &str)| {
        let (before, after) = (&other[..at], &other[at + stem.len()..]);
        let rest =
            format!("{before} {}", if ending.is_empty() { after.into() } else { after.replacen(ending, " ", 1) });
        let is_apart = !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
        is_apart && only_marks(&rest) && (other.contains(name) || rest.contains(char::is_alphanumeric))
    };
    other != name && !stem.is_empty() && other.match_indices(stem).any(is_set_aside)
}

/// Whether a folder's name says that it holds what was set aside.
pub fn is_attic(folder: &str) -> bool {
    folder.contains(char::is_alphabetic) && only_marks(folder)
}

/// A short number alone is no mark: `store_42` is another thing than `store`.
fn only_marks(text: &str) -> bool {
    let text = text.to_lowercase();
    let words: Vec<_> = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    let digits = text.matches(|c: char| c.is_ascii_digit()).count();
    words.iter().all(|word| among(MARKS, word)) && (!words.is_empty() || digits == 0 || digits >= 6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_a_copy_from_a_neighbour() {
        let copies = "load.sh.bak load.sh~ load.bak load_old.sh old-load.sh .load.sh .load.sh.dimout #load.sh# \
            load.sh.20270131 load.sh.CHG4711 load.sh.gz load.OLD2 load_2027-01-31.sh load.sh_DO_NOT_USE";
        copies.split_whitespace().for_each(|other| assert!(is_copy("load.sh", other), "{other}"));
        let others =
            "load.sh load.py load load.log unload.sh load2.sh load_2.sh load_orders.sh loader.sh.bak load.shtml";
        others.split_whitespace().for_each(|other| assert!(!is_copy("load.sh", other), "{other}"));
        assert!(is_copy("orders", "zz_orders_20270131") && is_copy(".pgpass", ".pgpass.bak"));
        assert!(!is_copy("orders", "orders_eu") && !is_copy("id_rsa", "id_rsa.pub"));
        assert!(is_marked("db.conf", "db.conf.bak") && !is_marked("db.conf", "db.conf.prod"));
        assert!(is_copy_in_database("sales.orders", "old", "ORDERS") && !is_copy_in_database("orders", "eu", "orders"));
        assert!(is_attic("_old") && is_attic("archive-2026") && !is_attic("2026") && !is_attic("lib"));
    }
}
