//! A package's variables, parameters and connections, with its expressions worked out.

use dimout_model::mask;
use foldhash::HashMap;
use roxmltree::NodeId;

use super::is_set;
use crate::documents::expression::{self, Syntax};
use crate::documents::{first, or_unknown};
use crate::scripts::{Connection, Gathering, UNKNOWN};
use crate::xml::{Element, Node};

/// Variables that are worked out from one another.
const DEEPEST: usize = 24;

/// The new format has attributes where the old has `Property` elements.
pub fn property<'a>(node: Node<'a, '_>, name: &str) -> &'a str {
    first([node.attr(name), node.all("Property").find(|it| it.attr("Name") == name).map_or("", Element::content)])
}

/// The new format wraps each list in an element of its own.
pub fn members<'a>(node: Node<'a, 'a>, name: &str) -> Vec<Node<'a, 'a>> {
    let list = format!("{name}s");
    node.all(name).chain(node.all(&list).flat_map(|list| list.all(name))).collect()
}

/// What the packages of a project share.
#[derive(Default)]
pub struct Project<'a> {
    pub name: Option<&'a str>,
    connections: Vec<Node<'a, 'a>>,
    parameters: HashMap<String, &'a str>,
}

impl<'a> Project<'a> {
    pub fn of(roots: impl Iterator<Item = Node<'a, 'a>>) -> Self {
        let mut project = Self::default();
        let setting = |node: Node<'a, 'a>, name| node.child("Properties").map_or("", |all| property(all, name));
        for root in roots {
            match root.tag_name().name() {
                "ConnectionManager" => project.connections.push(root),
                "Project" => project.name = Some(setting(root, "Name")).filter(|name| !name.is_empty()),
                _ => {
                    for parameter in root.all("Parameter").filter(|it| !is_set(setting(*it, "Sensitive"))) {
                        let name = format!("$project::{}", parameter.attr("Name").to_lowercase());
                        project.parameters.insert(name, setting(parameter, "Value"));
                    }
                }
            }
        }
        project
    }
}

pub struct Package<'a> {
    pub found: Gathering,
    pub path: &'a str,
    root: Node<'a, 'a>,
    project: &'a Project<'a>,
    /// By `namespace::name` and by the name alone, in lower case.
    variables: HashMap<String, Vec<Node<'a, 'a>>>,
    /// By the name alone: those that tasks set as the package runs.
    assigned: HashMap<String, String>,
    values: HashMap<NodeId, String>,
    /// By id and by name.
    connections: HashMap<&'a str, Node<'a, 'a>>,
    depth: usize,
}

impl<'a> Package<'a> {
    pub fn new(root: Node<'a, 'a>, project: &'a Project<'a>, path: &'a str, found: Gathering) -> Self {
        let (variables, assigned, values, connections) = Default::default();
        let mut package = Self { found, path, root, project, variables, assigned, values, connections, depth: 0 };
        for node in root.descendants().filter(Node::is_element) {
            match node.tag_name().name() {
                "Variable" | "PackageParameter" => {
                    let name = property(node, "ObjectName").to_lowercase();
                    let space = if node.is("Variable") { property(node, "Namespace") } else { "$package" };
                    for key in [format!("{}::{name}", space.to_lowercase()), name] {
                        package.variables.entry(key).or_default().push(node);
                    }
                }
                "ResultBinding" => package.assign(node.attr("DtsVariableName"), UNKNOWN),
                "ParameterBinding" if node.attr("ParameterDirection") != "Input" => {
                    package.assign(node.attr("DtsVariableName"), UNKNOWN)
                }
                "ForEachVariableMapping" => package.assign(property(node, "VariableName"), UNKNOWN),
                "ExpressionTask" => {
                    package.assign(node.attr("Expression").split('=').next().unwrap_or_default(), UNKNOWN)
                }
                "Executable" => {
                    for loop_step in ["InitExpression", "AssignExpression"].map(|key| property(node, key)) {
                        loop_step.split_once('=').into_iter().for_each(|(name, _)| package.assign(name, UNKNOWN));
                    }
                }
                "ExecuteProcessData" => package.assign(node.attr("StandardOutputVariable"), UNKNOWN),
                "ScriptProject" => {
                    node.attr("ReadWriteVariables").split(',').for_each(|name| package.assign(name, UNKNOWN))
                }
                "property" if node.attr("name") == "ReadWriteVariables" => {
                    node.content().split(',').for_each(|name| package.assign(name, UNKNOWN))
                }
                _ => {}
            }
        }
        for manager in project.connections.iter().copied().chain(members(root, "ConnectionManager")) {
            package.connections.extend(["DTSID", "ObjectName"].map(|key| (property(manager, key), manager)));
        }
        package.connections.remove("");
        package
    }

    pub fn assign(&mut self, variable: &str, value: &str) {
        self.assigned.insert(bare(&key_of(variable)).to_owned(), value.to_owned());
        self.values.clear();
    }

    /// The value of a variable or parameter, as the task `at` sees it.
    pub fn variable(&mut self, at: Node<'a, 'a>, name: &str) -> String {
        let key = key_of(name);
        if mask::is_secret_name(bare(&key)) {
            return UNKNOWN.to_owned();
        }
        if let Some(value) = self.project.parameters.get(&key) {
            return or_unknown(value).to_owned();
        }
        let distance = |variable: &Node| {
            let owner = variable.ancestors().find(|node| node.is("Executable") || node.is("EventHandler"));
            at.ancestors().position(|node| Some(node) == owner).unwrap_or(usize::MAX)
        };
        let nearest = self.variables.get(&key).and_then(|alike| alike.iter().copied().min_by_key(distance));
        let Some(variable) = nearest.filter(|it| !is_set(property(*it, "Sensitive"))) else {
            return UNKNOWN.to_owned();
        };
        if !is_set(property(variable, "EvaluateAsExpression")) {
            let saved = first([variable.text_of("VariableValue"), property(variable, "ParameterValue")]);
            return self.assigned.get(bare(&key)).map_or(or_unknown(saved), String::as_str).to_owned();
        }
        if let Some(value) = self.values.get(&variable.id()) {
            return value.clone();
        }
        self.values.insert(variable.id(), UNKNOWN.to_owned());
        let value = self.evaluate(variable, property(variable, "Expression"));
        self.values.insert(variable.id(), value.clone());
        value
    }

    fn evaluate(&mut self, at: Node<'a, 'a>, text: &str) -> String {
        if self.depth == DEEPEST {
            return UNKNOWN.to_owned();
        }
        self.depth += 1;
        let is_variable =
            |term: &str| term.starts_with('@') && !term.contains("System::") && term.matches('@').count() == 1;
        let value =
            expression::value(text, Syntax::Plus, &mut |term| is_variable(term).then(|| self.variable(at, term)));
        self.depth -= 1;
        value
    }

    /// A property's value: that of its expression if it has one, since the saved value is only the last that was seen.
    pub fn setting(&mut self, owner: Node<'a, 'a>, name: &str, saved: &str) -> String {
        match owner.all("PropertyExpression").find(|it| it.attr("Name") == name) {
            Some(expression) => self.evaluate(owner, expression.content()),
            None => saved.to_owned(),
        }
    }

    pub fn list_connections(&mut self) {
        for manager in members(self.root, "ConnectionManager") {
            self.open(manager);
        }
    }

    /// By its id, its name, or a reference such as `Package.ConnectionManagers[name]`.
    pub fn connection(&mut self, reference: &str) -> Option<Connection> {
        let name = reference.split_once("ConnectionManagers[").and_then(|(_, rest)| rest.strip_suffix(']'));
        let name = name.unwrap_or(reference.trim_end_matches(":external").trim_end_matches(":invalid"));
        let manager = *self.connections.get(name)?;
        Some(self.open(manager))
    }

    fn open(&mut self, manager: Node<'a, 'a>) -> Connection {
        let data = manager.child("ObjectData").unwrap_or(manager);
        // Some kinds keep their settings one element deeper than others.
        let saved = |name| first(data.descendants().map(|node| property(node, name)));
        let text = self.setting(manager, "ConnectionString", saved("ConnectionString"));
        let kind = property(manager, "CreationName").to_uppercase();
        let mut connection = match &*kind {
            "FILE" | "FLATFILE" | "MULTIFILE" | "MULTIFLATFILE" => {
                Connection { file: Some(text), ..Connection::default() }
            }
            "FTP" | "HTTP" => {
                let server = first([self.setting(manager, "ServerName", ""), text, saved("ServerName").to_owned()]);
                let url = if server.contains("://") { server } else { format!("ftp://{server}") };
                let source = mask::Url::parse(&url).map(|url| url.endpoint()).unwrap_or_default();
                Connection { source, account: saved("ServerUserName").to_owned(), ..Connection::default() }
            }
            "EXCEL" => {
                let given = Connection::parse(&text);
                let file = self.setting(manager, "ExcelFilePath", given.file.as_deref().unwrap_or(UNKNOWN));
                Connection { file: Some(file), ..given }
            }
            _ => {
                // The first of two values for a key stands.
                let parts = [("ServerName", "Data Source"), ("InitialCatalog", "Initial Catalog")];
                let parts = parts.map(|(name, key)| format!("{key}={};", self.setting(manager, name, "")));
                // ADO.NET names its provider apart from the string.
                let provider = kind.strip_prefix("ADO.NET:").and_then(|it| it.split(',').next()).unwrap_or_default();
                Connection::parse(&format!("{}{text};Provider={provider}", parts.concat()))
            }
        };
        let is_password =
            |node: Node| [node.attr("Name"), node.tag_name().name()].iter().any(|name| name.ends_with("Password"));
        connection.has_password |= data.descendants().any(is_password);
        self.found.connection(property(manager, "ObjectName"), &connection);
        connection
    }
}

fn key_of(name: &str) -> String {
    name.trim().trim_start_matches('@').trim_matches(['[', ']']).to_lowercase()
}

fn bare(key: &str) -> &str {
    key.rsplit("::").next().unwrap_or(key)
}
