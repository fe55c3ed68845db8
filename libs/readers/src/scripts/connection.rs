//! Connection strings: OLE DB, ODBC, ADO.NET and JDBC. Of a password, only its presence is kept.

use std::sync::LazyLock;

use dimout_model::command::among;
use dimout_model::mask;
use dimout_sql::Dialect;
use regex::Regex;

use super::{Session, UNKNOWN, is_rooted};

#[derive(Clone, Default)]
pub struct Connection {
    pub session: Session,
    pub account: String,
    pub has_password: bool,
    /// The file that stands in for a database.
    pub file: Option<String>,
    /// An ODBC data source's name, which says nothing of where it leads.
    pub source: String,
}

impl Connection {
    pub fn to(product: &str, host: &str, database: &str, account: &str, password: &str) -> Self {
        Self {
            session: Session::at(dialect_of(product), Some(host), Some(database)),
            account: account.to_owned(),
            has_password: !password.is_empty() && password != UNKNOWN,
            ..Self::default()
        }
    }

    pub fn parse(text: &str) -> Self {
        static PAIR: LazyLock<Regex> = LazyLock::new(|| {
            let value = r#""((?:[^"]|"")*)"|'((?:[^']|'')*)'|(\{(?:[^}]|\}\})*\})\s*(?:;|$)|([^;]*)"#;
            Regex::new(&format!(r"([^=;]+)=\s*(?:{value})")).expect("a fixed pattern")
        });
        let (url, rest) = match text.trim().strip_prefix("jdbc:") {
            Some(url) => {
                url.split_once([';', '?']).map_or((url, String::new()), |(url, rest)| (url, rest.replace('&', ";")))
            }
            None => ("", text.to_owned()),
        };
        let pairs_of = |text: &str| -> Vec<(String, String)> {
            let pairs = PAIR.captures_iter(text).map(|pair| {
                let value = pair.iter().skip(2).flatten().next().map_or("", |value| value.as_str());
                (pair[1].to_lowercase().split_whitespace().collect(), value.trim().to_owned())
            });
            pairs.collect()
        };
        let mut pairs = pairs_of(&rest);
        // OLE DB wraps a whole ODBC string in this.
        let wrapped = pairs.iter().find(|(key, _)| key == "extendedproperties").map(|(_, inner)| pairs_of(inner));
        pairs.extend(wrapped.unwrap_or_default());
        let get = |keys: &str| {
            pairs.iter().find(|(key, value)| among(keys, key) && !value.is_empty()).map_or("", |(_, value)| value)
        };
        let product = format!("{} {} {}", get("provider"), get("driver"), url.split(['/', '@']).next().unwrap_or(url));
        let (mut host, mut database) = (
            get("datasource server servername address host hostname dbcname dbq"),
            get("initialcatalog database databasename db"),
        );
        let (mut account, mut password) =
            (get("userid uid user username"), get("password pwd jetoledb:databasepassword"));
        let is_file = is_rooted(host) && !host.starts_with("//")
            || [".ace.", ".jet.", "*."].iter().any(|sign| product.to_lowercase().contains(sign));
        let file = (is_file && !host.is_empty()).then(|| host.to_owned());
        let is_oracle = dialect_of(&product) == Dialect::Oracle;
        if !url.is_empty() {
            let (before, place) = url.rsplit_once('@').or(url.split_once("//")).unwrap_or_default();
            if url.contains('@') {
                let sign_in = before.split_once("//").or(before.split_once("thin:")).unwrap_or_default().1;
                (account, password) = sign_in.split_once([':', '/']).unwrap_or((account, password));
            }
            host = place.trim_start_matches('/');
        }
        if let Some((server, name)) = host.split_once('/').or(host.rsplit_once(':').filter(|_| is_oracle)) {
            (host, database) = (server, if name.is_empty() { database } else { name });
        } else if is_oracle {
            // A name in tnsnames.ora.
            (host, database) = ("", host);
        }
        let mut source = get("dsn");
        if product.to_lowercase().contains("msdasql") && source.is_empty() && get("driver").is_empty() {
            source = std::mem::take(&mut host);
        }
        let product = if product.trim().is_empty() && !get("initialcatalog").is_empty() { "mssql" } else { &product };
        let source = if mask::is_name(&source.replace(' ', "")) { format!("DSN {source}") } else { String::new() };
        Self { source, file, ..Self::to(product, if is_file { "" } else { host }, database, account, password) }
    }
}

/// By the name of a product, provider or driver.
pub fn dialect_of(product: &str) -> Dialect {
    const SIGNS: [(&str, Dialect); 10] = [
        ("oracle oraoledb msdaora oraoci", Dialect::Oracle),
        ("mysql maria", Dialect::Mysql),
        ("postgres psql greenplum", Dialect::Postgres),
        ("sqlserver mssql sqlncli sqloledb msoledbsql sqlclient sqlnative sybase jtds sqlazure", Dialect::Tsql),
        ("teradata tdoledb", Dialect::Teradata),
        ("hive impala", Dialect::Hive),
        ("spark databricks", Dialect::Spark),
        ("snowflake", Dialect::Snowflake),
        ("bigquery", Dialect::Bigquery),
        ("redshift", Dialect::Redshift),
    ];
    let product = product.to_lowercase().replace([' ', '_'], "");
    let fits = |signs: &str| signs.split(' ').any(|sign| product.contains(sign));
    SIGNS.iter().find(|(signs, _)| fits(signs)).map_or(Dialect::Generic, |(_, dialect)| *dialect)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_style_gives_its_target_and_account() {
        for (text, expected) in [
            (
                "Provider=SQLNCLI11.1;Data Source=tcp:db01,1433;Initial\n Catalog=dwh;User ID=etl;Password=\"a;Server=b\"",
                "tsql db01/dwh etl true",
            ),
            (
                "ODBC;DRIVER={PostgreSQL Unicode};PWD={a;DATABASE=b};SERVER=db01;DATABASE=dwh;UID=etl",
                "postgres db01/dwh etl true",
            ),
            ("Provider=OraOLEDB.Oracle;Data Source=DWH;User Id=etl", "oracle DWH etl false"),
            ("Provider=MSDASQL.1;Extended Properties=\"DSN=Sales;UID=etl;PWD=a\"", "generic  etl true"),
            ("jdbc:oracle:thin:etl/a@db01:1521:dwh", "oracle db01/dwh etl true"),
            ("jdbc:sqlserver://db01:1433;databaseName=dwh;user=etl", "tsql db01/dwh etl false"),
            ("jdbc:mysql://db01/dwh?user=etl&password=a", "mysql db01/dwh etl true"),
        ] {
            let Connection { session, account, has_password, .. } = Connection::parse(text);
            assert_eq!(format!("{} {} {account} {has_password}", session.dialect, session.target()), expected);
        }
        let access = Connection::parse(r"Provider=Microsoft.ACE.OLEDB.12.0;Data Source=C:\a b.accdb");
        assert_eq!(access.file.as_deref(), Some(r"C:\a b.accdb"));
    }
}
