//! Where the engines' SQL and types differ.

use crate::comparing::live::spark;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    MariaDb,
    Spark,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Integer,
    Decimal,
    Double,
    /// A short float, whose shortest decimal the engine cannot give.
    Single,
    /// A date, or a time with no zone.
    Local,
    Instant,
    Flag,
    /// PostgreSQL's, which have no least or greatest.
    Bytes,
    Other,
}

use Dialect::*;

impl Dialect {
    pub fn of(url: &str) -> Option<Self> {
        match url.split_once("://")?.0 {
            "postgres" | "postgresql" => Some(Postgres),
            "mysql" | "mariadb" => Some(MariaDb),
            _ => spark::is_url(url).then_some(Spark),
        }
    }

    pub fn class(self, name: &str) -> Class {
        match (self, name) {
            (Postgres, "INT2" | "INT4" | "INT8" | "OID") => Class::Integer,
            (Postgres, "NUMERIC" | "MONEY") | (MariaDb, "DECIMAL") => Class::Decimal,
            (Postgres, "FLOAT4" | "FLOAT8") | (MariaDb, "DOUBLE") | (Spark, "double") => Class::Double,
            (MariaDb, "FLOAT") | (Spark, "float") => Class::Single,
            (Postgres, "DATE" | "TIMESTAMP") | (MariaDb, "DATE" | "DATETIME") => Class::Local,
            (Spark, "date" | "timestamp_ntz") => Class::Local,
            (Postgres, "TIMESTAMPTZ") | (MariaDb, "TIMESTAMP") | (Spark, "timestamp") => Class::Instant,
            (Postgres, "BOOL") | (Spark, "boolean") => Class::Flag,
            (Postgres, "BYTEA") => Class::Bytes,
            (MariaDb, _) if name.contains("INT") || ["BIT", "BOOLEAN", "YEAR"].contains(&name) => Class::Integer,
            (Spark, "tinyint" | "smallint" | "int" | "bigint") => Class::Integer,
            (Spark, _) if name.starts_with("decimal") => Class::Decimal,
            _ => Class::Other,
        }
    }

    /// The very text that a streamed cell has, in a form that compares and sorts as its UTF-8 bytes do.
    pub fn bytes(self, cell: &str, name: &str) -> String {
        match (self, self.class(name)) {
            (Postgres, Class::Bytes) => format!("(encode({cell}, 'hex') COLLATE \"C\")"),
            (Postgres, _) if ["TEXT", "VARCHAR", "CHAR"].contains(&name) => format!("({cell}::text COLLATE \"C\")"),
            // A cast to text is not always what the type prints.
            (Postgres, _) => format!("(CASE WHEN num_nulls({cell}) = 0 THEN concat({cell}) END COLLATE \"C\")"),
            (MariaDb, Class::Instant) => format!("CAST(CONCAT({cell}, 'Z') AS BINARY)"),
            (MariaDb, _) => format!(
                "IF(CHARSET({cell}) = 'binary', CAST(CONCAT({cell}) AS BINARY), CAST(CONVERT({cell} USING utf8mb4) AS BINARY))"
            ),
            (Spark, _) => spark::bytes(cell, name),
        }
    }

    /// To be compared with [`Self::bytes`].
    pub fn literal(self, bytes: &[u8]) -> String {
        match self {
            Postgres => format!("convert_from(decode('{}', 'hex'), 'UTF8')", hex::encode(bytes)),
            MariaDb | Spark => format!("X'{}'", hex::encode(bytes)),
        }
    }

    /// MariaDB sorts and groups long texts by their first bytes alone.
    pub fn digest(self, bytes: &str) -> Option<String> {
        (self == MariaDb).then(|| format!("CAST(UNHEX(SHA2({bytes}, 256)) AS BINARY(32))"))
    }

    pub fn text(self, cell: &str) -> String {
        format!("CAST({cell} AS {})", self.pick(["text", "CHAR(100)", "STRING"]))
    }

    pub fn double(self, cell: &str) -> String {
        format!("CAST({cell} AS {})", self.pick(["float8", "DOUBLE", "DOUBLE"]))
    }

    pub fn constant(self, float: f64) -> String {
        self.double(&format!("'{float:e}'"))
    }

    pub fn rounded(self, double: &str) -> String {
        format!("{}({double})", self.pick(["round", "ROUND", "rint"]))
    }

    /// Of a double that has no fraction and at most 62 bits.
    pub fn integer(self, double: &str) -> String {
        format!("CAST({double} AS {})", self.pick(["int8", "SIGNED", "BIGINT"]))
    }

    /// Spark's sum of integers would wrap around.
    pub fn sum(self, cell: &str, class: Class) -> String {
        match (self, class) {
            (Spark, Class::Integer) => format!("SUM(CAST({cell} AS DECIMAL(38, 0)))"),
            _ => format!("SUM({cell})"),
        }
    }

    /// By the clocks of UTC, which is the session's zone.
    pub fn timestamp(self, cell: &str) -> String {
        format!("CAST({cell} AS {})", self.pick(["timestamp", "DATETIME(6)", "TIMESTAMP"]))
    }

    pub fn earlier(self, time: &str, seconds: &str) -> String {
        match self {
            MariaDb => format!("({time} - INTERVAL ({seconds}) SECOND)"),
            Postgres | Spark => format!("({time} - ({seconds}) * INTERVAL '1' SECOND)"),
        }
    }

    /// That a date or time is one of the calendar, with a year of four digits.
    pub fn is_usual_time(self, cell: &str) -> String {
        let within = format!("{cell} >= DATE '1000-01-01' AND {cell} <= TIMESTAMP '9999-12-31 23:59:59.999999'");
        match self {
            MariaDb => format!("{within} AND MONTH({cell}) > 0 AND DAY({cell}) BETWEEN 1 AND DAY(LAST_DAY({cell}))"),
            Postgres | Spark => within,
        }
    }

    /// What must hold for [`Self::bytes`] to keep its word.
    pub fn premise(self) -> &'static str {
        self.pick(["(SELECT getdatabaseencoding() IN ('UTF8', 'SQL_ASCII', 'LATIN1'))", "TRUE", "TRUE"])
    }

    fn pick(self, words: [&'static str; 3]) -> &'static str {
        words[self as usize]
    }
}
