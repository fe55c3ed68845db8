//! Says, for `dimout doctor`, which of Linux's sensors a Windows agent lacks.

use dimout_model::Result;
use dimout_model::findings::{Findings, Sight};

use super::Context;

const LACKS: [[&str; 3]; 3] = [
    [
        "processes",
        "on Windows: when tasks run, how they end, and which task used a file",
        "have the task run its command through `dimout run --job NAME`",
    ],
    ["network", "on Windows: connections to and from this host", "run agents on the hosts at their other ends"],
    [
        "documents",
        "on Windows: what workbooks, ETL files and reports on the shares use",
        "give the share to `dimout import`",
    ],
];

pub fn run(context: &Context) -> Result<()> {
    let sight = |lack: [&str; 3]| {
        let [sensor, misses, fix] = lack.map(String::from);
        Sight { sensor, misses, fix, ..Sight::default() }
    };
    context.send(Findings { sights: LACKS.map(sight).into(), ..Findings::default() })
}
