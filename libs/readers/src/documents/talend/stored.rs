//! Newer components, such as those for JDBC and Snowflake, keep all their settings in one JSON document.

use foldhash::HashMap;
use serde_json::Value;

/// Each setting, and what the older components call it.
const NAMES: [(&str, &str); 12] = [
    ("sql", "QUERY"),
    ("query", "QUERY"),
    ("tablename", "TABLE"),
    ("tableName", "TABLE"),
    ("spName", "SP_NAME"),
    ("jdbcUrl", "URL"),
    ("db", "DBNAME"),
    ("schemaName", "SCHEMA_DB"),
    ("userId", "USER"),
    ("password", "PASS"),
    ("componentInstanceId", "CONNECTION"),
    ("manualQuery", "MANUAL_QUERY"),
];

/// By the older names. Empty if `json` cannot be read.
pub fn settings(json: &str) -> HashMap<&'static str, String> {
    let (top, mut settings) = (serde_json::from_str::<Value>(json).unwrap_or_default(), HashMap::default());
    // The outermost stands, since a table's settings repeat those of the connection.
    let mut waiting = std::collections::VecDeque::from([&top]);
    while let Some(value) = waiting.pop_front() {
        let stored = &value["storedValue"];
        let text = stored.as_str().map(str::to_owned).or(stored["value"].as_bool().map(|flag| flag.to_string()));
        let name = NAMES.iter().find(|(name, _)| value["name"] == *name);
        if let Some(((_, name), text)) = name.zip(text.filter(|text| !text.is_empty() && text != "\"\"")) {
            settings.entry(*name).or_insert(text);
        }
        waiting.extend(value.as_object().into_iter().flat_map(|members| members.values()).filter(|it| it.is_object()));
    }
    if settings.get("MANUAL_QUERY").is_some_and(|flag| flag == "false") {
        settings.remove("QUERY");
    }
    if settings.contains_key("CONNECTION") {
        settings.insert("USE_EXISTING_CONNECTION", "true".to_owned());
    }
    settings
}
