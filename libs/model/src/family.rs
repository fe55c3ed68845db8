//! File families: `revenue_2027-01-02.csv` and its siblings are one dataset, `revenue_{date}.csv`.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

pub const DATE: &str = "{date}";

static DATES: LazyLock<Regex> = LazyLock::new(|| {
    let (year, month, day) = ("(?:19|20)[0-9]{2}", "(?:0[1-9]|1[0-2])", "(?:0[1-9]|[12][0-9]|3[01])");
    let month_name = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)";
    let time = "(?:[-_T .]?(?:[01][0-9]|2[0-3])(?:[-_:.h]?[0-5][0-9]){1,2}Z?)?";
    let spellings = [
        format!(r"{year}[-_./\\]?{month}[-_./\\]?{day}{time}"),
        format!("(?:{day}[-_.]?{month}|{month}[-_.]?{day}|{day}[-_.]?{month_name})[-_.]?{year}{time}"),
        format!(r"1[0-9]{{9}}|{year}[-_./\\]?{month}|{year}[-_]?W[0-5][0-9]|{year}[-_]?Q[1-4]"),
    ];
    // The second branch eats any other run of digits, so that no date is found inside an id.
    Regex::new(&format!("(?-u)(?:{})(?P<after>[^0-9]|$)|[0-9]+", spellings.join("|"))).expect("a fixed pattern")
});

/// The path with each date in it replaced by `{date}`.
pub fn of(path: &[u8]) -> Cow<'_, [u8]> {
    if !path.iter().any(u8::is_ascii_digit) {
        return Cow::Borrowed(path);
    }
    DATES.replace_all(path, |found: &Captures<'_>| match found.name("after") {
        Some(after) => [DATE.as_bytes(), after.as_bytes()].concat(),
        None => found[0].to_vec(),
    })
}

#[cfg(test)]
mod tests {
    fn family(path: &str) -> String {
        String::from_utf8(super::of(path.as_bytes()).into_owned()).unwrap()
    }

    #[test]
    fn dates_in_their_usual_spellings_fold() {
        for date in [
            "2027-01-02",
            "20270102",
            "2027_01_02",
            "20270102_0230",
            "2027-01-02T02:30:00Z",
            "20270102023000",
            "02-01-2027",
            "01312027",
            "02JAN2027",
            "2027-01",
            "202701",
            "2027-W05",
            "2027Q1",
            "1798884000",
        ] {
            assert_eq!(family(&format!("/out/revenue_{date}.csv")), "/out/revenue_{date}.csv", "{date}");
        }
        assert_eq!(family("/out/2027/01/02/a_20270102"), "/out/{date}/a_{date}");
        assert_eq!(family(r"D:\out\2027\01\02\a.csv"), r"D:\out\{date}\a.csv");
    }

    #[test]
    fn other_numbers_stay() {
        for path in ["/out/store_42.csv", "/out/order_9920270102.csv", "/out/sku_20271345.csv", "/out/budget2027.xlsx"]
        {
            assert_eq!(family(path), path);
        }
    }
}
