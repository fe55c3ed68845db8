//! Each job as an OpenLineage `JobEvent`, one to a line.

use dimout_model::clock::timestamp;
use dimout_model::mask::Url;
use dimout_model::{Millis, Result};
use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use crate::hosts::Directory;
use crate::inventory::jobs::{self, Job, Tie, Use};
use crate::store::{Db, Id, Pick, sql};

const SPECIFICATION: &str = "https://openlineage.io/spec/2-0-2/OpenLineage.json";
const PRODUCER: &str = concat!("urn:dimout:", env!("CARGO_PKG_VERSION"));
const NO_HOST: &str = "unknown";

pub struct Events {
    now: Millis,
    hosts: Directory,
    /// Names that several jobs of a host share. OpenLineage would take those for one job.
    shared_names: HashSet<(Id, String)>,
}

impl Events {
    pub async fn new(db: &mut Db, now: Millis) -> Result<Self> {
        let shared = "SELECT host_id, name FROM jobs WHERE gone IS NULL GROUP BY host_id, name HAVING COUNT(*) > 1";
        let shared_names = sql!(shared).all(db).await?.into_iter().collect();
        Ok(Self { now, hosts: Directory::load(db).await?, shared_names })
    }

    pub async fn lines(&self, db: &mut Db, pick: &Pick) -> Result<String> {
        let jobs = jobs::load(db, pick).await?;
        let datasets: Pick = jobs.iter().flat_map(|job| &job.ties).filter_map(|tie| tie.dataset).collect();
        let places = sql!(format!("SELECT id, db, place FROM datasets WHERE {}", datasets.on("id"))).all(db).await?;
        let places = places.into_iter().map(|(id, database, place)| (id, (database, place))).collect();
        Ok(jobs.iter().map(|job| self.event(job, &places).to_string() + "\n").collect())
    }

    fn event(&self, job: &Job, places: &HashMap<Id, (String, String)>) -> Value {
        let datasets = |uses: &[Use], facets: &str, schema: &str| -> Vec<Value> {
            let described = job.ties.iter().filter(|tie| uses.contains(&tie.how)).map(|tie| {
                let (namespace, name) = self.named(tie, tie.dataset.and_then(|id| places.get(&id)));
                let evidence =
                    json!({"declared": tie.declared, "observed": tie.observed, "undocumented": tie.undocumented});
                json!({"namespace": namespace, "name": name, facets: {"dimout_evidence": facet(schema, evidence)}})
            });
            described.collect()
        };
        let is_shared = self.shared_names.contains(&(job.host, job.name.clone()));
        let facts = facet("JobFacet", json!({"id": job.id.to_string(), "kind": job.kind, "facts": job.facts}));
        json!({
            "eventTime": timestamp(self.now).to_string(),
            "producer": PRODUCER,
            "schemaURL": format!("{SPECIFICATION}#/$defs/JobEvent"),
            "job": {
                "namespace": job.host_name.as_deref().unwrap_or(NO_HOST),
                "name": if is_shared { format!("{} ({})", job.name, job.id) } else { job.name.clone() },
                "facets": {"dimout_job": facts},
            },
            "inputs": datasets(&[Use::Reads, Use::Calls, Use::TestsFor], "inputFacets", "InputDatasetFacet"),
            "outputs": datasets(&[Use::Writes], "outputFacets", "OutputDatasetFacet"),
        })
    }

    /// By OpenLineage's conventions, but for a table's namespace: its server's make and port are not known.
    fn named(&self, tie: &Tie, place: Option<&(String, String)>) -> (String, String) {
        let (database, place) = place.map_or(("", &tie.place), |(database, place)| (database, place));
        let host = self.hosts.name(tie.host).or_else(|| crate::known(place.clone())).unwrap_or_else(|| NO_HOST.into());
        match (tie.kind.as_str(), Url::parse(&tie.name)) {
            ("endpoint", Some(url)) => {
                let path = url.path.trim_start_matches('/');
                (format!("{}://{}", url.scheme, url.host), if path.is_empty() { "/" } else { path }.into())
            }
            ("table", _) if database.is_empty() || tie.name.starts_with(&format!("{database}.")) => {
                (format!("db://{host}"), tie.name.clone())
            }
            ("table", _) => (format!("db://{host}"), format!("{database}.{}", tie.name)),
            (kind, _) => (format!("{kind}://{host}"), tie.name.clone()),
        }
    }
}

fn facet(schema: &str, mut fields: Value) -> Value {
    fields["_producer"] = PRODUCER.into();
    fields["_schemaURL"] = format!("{SPECIFICATION}#/$defs/{schema}").into();
    fields
}
