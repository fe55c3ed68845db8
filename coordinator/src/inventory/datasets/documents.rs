//! Workbooks and reports, which are consumers by what they hold, whether or not a sensor has seen them read.

use dimout_model::Result;
use dimout_proto::inventory::{Consumer, Evidence};
use foldhash::HashMap;

use crate::known;
use crate::store::{Db, Id, Pick, sql};

/// By dataset.
pub async fn load(db: &mut Db, pick: &Pick) -> Result<HashMap<Id, Vec<Consumer>>> {
    let query = format!(
        "SELECT DISTINCT n.dataset_id, j.id, j.name, j.kind, h.name FROM names n JOIN declared d ON d.name_id = n.id
         JOIN jobs j ON j.id = d.job_id JOIN hosts h ON h.id = j.host_id
         WHERE {} AND d.how IN ('reads', 'calls') AND j.kind IN ('spreadsheet', 'report') ORDER BY 3, 2",
        pick.on("n.dataset_id")
    );
    let mut documents = HashMap::<Id, Vec<Consumer>>::default();
    for (dataset, job, name, kind, host) in sql!(query).all::<(Id, Id, String, String, String)>(db).await? {
        documents.entry(dataset).or_default().push(Consumer {
            id: job.to_string(),
            job_id: Some(job.to_string()),
            job: Some(name.clone()),
            name: Some(name),
            program: Some(if kind == "report" { "Reporting Services" } else { "Excel" }.to_owned()),
            host: known(host),
            evidence: vec![Evidence { sensor: "definition".to_owned(), ..Evidence::default() }],
            ..Consumer::default()
        });
    }
    Ok(documents)
}
