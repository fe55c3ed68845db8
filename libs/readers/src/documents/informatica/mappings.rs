//! What a mapping reads and writes, with what its session overrides.

use foldhash::HashMap;

use super::{DEEPEST, Walk, values_of};
use crate::documents::{first, or_unknown};
use crate::scripts::{Connection, Session, UNKNOWN, Use, dialect_of, is_rooted};
use crate::xml::{Element, Node};

/// All that holds settings of one instance in a mapping. The first to give a value stands.
struct Settings<'a>(Vec<Node<'a, 'a>>);

impl<'a> Settings<'a> {
    fn get(&self, name: &str) -> &'a str {
        first(self.all(name))
    }

    /// The value for each partition.
    fn all(&self, name: &str) -> Vec<&'a str> {
        let mut given = self.0.iter().map(|node| values_of(*node, name).collect::<Vec<_>>());
        given.find(|values| !values.is_empty()).unwrap_or_default()
    }
}

impl<'a> Walk<'a> {
    /// `sessions` are the session's instance and the session.
    pub(super) fn mapping(&mut self, mapping: Node<'a, 'a>, sessions: Option<[Node<'a, 'a>; 2]>) {
        let mut overrides = HashMap::<&str, Vec<Node>>::default();
        for node in sessions.iter().flatten().flat_map(Node::children) {
            overrides.entry(node.attr("SINSTANCENAME")).or_default().push(node);
        }
        self.instances(mapping, "", &overrides, &mut 0);
    }

    fn instances(
        &mut self,
        mapping: Node<'a, 'a>,
        prefix: &str,
        overrides: &HashMap<&str, Vec<Node<'a, 'a>>>,
        mapplets: &mut usize,
    ) {
        self.defaults(mapping);
        let mut instances = Vec::new();
        for instance in mapping.all("INSTANCE") {
            let element = first([instance.attr("TYPE"), "TRANSFORMATION"]);
            let element = if instance.attr("TRANSFORMATION_TYPE") == "Mapplet" { "MAPPLET" } else { element };
            let object = self.find(instance, element, instance.attr("TRANSFORMATION_NAME"));
            let own = overrides.get(&*format!("{prefix}{}", instance.attr("NAME"))).into_iter().flatten().copied();
            instances.push((instance, object, Settings(own.chain([instance]).chain(object).collect())));
        }
        // A qualifier with a query of its own reads what that names. If the query is a parameter, its sources stand in.
        let is_spelled_out = |query| self.filled(query).to_lowercase().contains("from");
        let queried = instances.iter().filter(|(.., settings)| is_spelled_out(settings.get("Sql Query")));
        let queried: Vec<_> =
            queried.flat_map(|(it, ..)| it.all("ASSOCIATED_SOURCE_INSTANCE")).map(|it| it.attr("NAME")).collect();
        let product =
            first(instances.iter().filter_map(|it| it.1).map(|it| it.attr("DATABASETYPE")).filter(|it| !is_file(it)));

        for (instance, object, settings) in &instances {
            let (name, kind) = (instance.attr("NAME"), instance.attr("TRANSFORMATION_TYPE"));
            let session = self.session_of(settings, product);
            for key in ["Pre SQL", "Post SQL", "Sql Query", "Lookup Sql Override", "Update Override"] {
                settings.all(key).iter().for_each(|text| self.found.sql(&session, &self.filled(text)));
            }
            for key in ["Source Filter", "User Defined Join", "Lookup Source Filter"] {
                let condition = self.filled(settings.get(key));
                if condition.to_lowercase().contains("select") {
                    self.found.sql(&session, &format!("SELECT 1 WHERE {condition}"));
                }
            }
            let is_source = instance.attr("TYPE") == "SOURCE";
            let given = instance.attr("TRANSFORMATION_NAME");
            let shortcut = || self.find(*instance, "SHORTCUT", given).map_or(given, |it| it.attr("REFOBJECTNAME"));
            let own_name = object.map_or_else(shortcut, |it| it.attr("NAME"));
            let is_flat = object.is_some_and(|it| is_file(it.attr("DATABASETYPE")));
            let relational = settings.0.iter().any(|it| it.attr("SUBTYPE").starts_with("Relational"));
            match kind {
                _ if is_source && !relational && (is_flat || !settings.get("Source filename").is_empty()) => {
                    if settings.get("Input Type") == "Command" {
                        self.found.command(&self.filled(settings.get("Command")));
                        continue;
                    }
                    self.files(Use::Read, settings, ["Source file directory", "Source filename"], own_name);
                    if settings.get("Source filetype") == "Indirect" {
                        self.found.unresolved("reads the files that a list names");
                    }
                }
                _ if is_source && queried.contains(&name) => {}
                _ if is_source => {
                    let table = first([settings.get("Source Table Name"), own_name]);
                    self.table(Use::Read, &session, settings.get("Owner Name"), table);
                }
                _ if instance.attr("TYPE") != "TARGET" => self.transformation(kind, settings, &session),
                _ if !relational && settings.get("Output Type") == "Command" => {
                    self.found.command(&self.filled(or_unknown(settings.get("Command"))))
                }
                _ if !relational && (is_flat || !settings.get("Output filename").is_empty()) => {
                    self.files(Use::Write, settings, ["Output file directory", "Output filename"], own_name)
                }
                _ => {
                    let table = first([settings.get("Target Table Name"), own_name]);
                    self.table(Use::Write, &session, settings.get("Table Name Prefix"), table);
                }
            }
            match object {
                // An instance that stands for the ports of the mapplet that holds it.
                Some(own) if *own == mapping => {}
                Some(mapplet)
                    if mapplet.is("MAPPLET") && *mapplets < 10 * DEEPEST && prefix.matches('.').count() < DEEPEST =>
                {
                    *mapplets += 1;
                    self.instances(*mapplet, &format!("{prefix}{name}."), overrides, mapplets);
                }
                Some(object) if !object.is("MAPPLET") => {}
                _ => self.found.unresolved("uses an object that is not in this export"),
            }
        }
    }

    fn transformation(&mut self, kind: &str, settings: &Settings<'a>, session: &Session) {
        match kind {
            "Lookup Procedure" | "Lookup" if is_file(settings.get("Source Type")) => {
                self.files(Use::Read, settings, ["Lookup source file directory", "Lookup source filename"], "")
            }
            "Lookup Procedure" | "Lookup" if settings.get("Lookup Sql Override").is_empty() => {
                self.table(Use::Read, session, "", settings.get("Lookup table name"))
            }
            "Stored Procedure" => {
                let call = first([settings.get("Stored Procedure Name"), settings.get("Call Text")]);
                self.table(Use::Call, session, "", call.split('(').next().unwrap_or(call));
            }
            "Custom Transformation" | "External Procedure"
                if !settings.0.iter().any(|it| it.attr("TEMPLATENAME").starts_with("Union")) =>
            {
                self.found.unresolved("has a custom transformation, which may use anything")
            }
            _ => {}
        }
    }

    /// An export has only the name of a connection: where it leads is kept in the repository.
    fn session_of(&mut self, settings: &Settings<'a>, product: &str) -> Session {
        let references = settings.0.iter().flat_map(|node| node.within("CONNECTIONREFERENCE"));
        let mut product = product;
        for reference in references.filter(|it| !it.attr("CONNECTIONNAME").is_empty()) {
            self.found.connection(reference.attr("CONNECTIONNAME"), &Connection::default());
            product = first([reference.attr("CONNECTIONSUBTYPE"), product]);
        }
        Session::of(dialect_of(product))
    }

    fn table(&mut self, how: Use, session: &Session, schema: &str, name: &str) {
        self.found.table(how, session, &self.filled(schema), &self.filled(name));
    }

    /// Each partition may have a file of its own.
    fn files(&mut self, how: Use, settings: &Settings<'a>, keys: [&str; 2], default: &str) {
        let [folders, names] = keys.map(|key| settings.all(key));
        for at in 0..folders.len().max(names.len()).max(1) {
            let [folder, name] = [&folders, &names].map(|all| all.get(at).or(all.first()).copied());
            let (folder, name) = (self.filled(folder.unwrap_or("")), self.filled(or_unknown(name.unwrap_or(default))));
            let is_whole = folder.is_empty() && (is_rooted(&name) || name.starts_with(UNKNOWN));
            self.found.file(how, &if is_whole { name } else { format!("{}/{name}", or_unknown(&folder)) });
        }
    }
}

fn is_file(product: &str) -> bool {
    matches!(product, "Flat File" | "XML" | "VSAM")
}
