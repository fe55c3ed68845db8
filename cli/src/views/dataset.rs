//! One dataset, and how a consumer is spoken of.

use dimout_proto::inventory::{Consumer, Dataset, DatasetDetail};

use super::{job, or_dash, pairs, section};

pub fn text(detail: &DatasetDetail) -> String {
    let dataset = detail.dataset.clone().unwrap_or_default();
    let others: Vec<_> = detail.seen_as.iter().filter(|name| **name != dataset.name).take(5).cloned().collect();
    let about = pairs([
        ("id", dataset.id.clone()),
        ("where", place(&dataset)),
        ("verdict", verdict(&dataset)),
        ("seen as", others.join("\n")),
        ("mentioned in", detail.mentions.join("\n")),
    ]);
    let consumers = dataset.consumers.iter().map(|consumer| {
        let sensors: Vec<_> = consumer.evidence.iter().map(|evidence| evidence.sensor.as_str()).collect();
        let through = consumer.through.as_ref().map(|via| format!(", through {via}")).unwrap_or_default();
        let [reads, writes, refused] =
            [consumer.reads, consumer.writes, consumer.refused].map(|count| count.to_string());
        let evidence = sensors.join(", ") + &through;
        [who(consumer), reads, writes, refused, or_dash(&consumer.rhythm), or_dash(&consumer.last_seen), evidence]
    });
    let jobs = detail.jobs.iter().map(|tie| [tie.job.clone(), tie.r#use.clone(), job::basis(tie).to_owned()]);
    let proofs =
        detail.proofs.iter().map(|one| [one.sensor.clone(), one.proof.clone(), or_dash(&one.from), or_dash(&one.to)]);
    let gaps = dataset.coverage.iter().flat_map(|coverage| &coverage.gaps).map(|gap| {
        let by = gap.accepted_by.as_ref().map(|person| format!(" by {person}")).unwrap_or_default();
        [or_dash(&gap.from), or_dash(&gap.to), gap.reason.clone(), format!("{}{by}", gap.state)]
    });
    format!("{} {}\n{about}", dataset.kind, dataset.name)
        + &section("Consumers", ["who", "reads#", "writes#", "refused#", "rhythm", "last seen", "evidence"], consumers)
        + &match dataset.more_consumers {
            0 => String::new(),
            more => format!("At least {more} more. --offset and --limit give others.\n\n"),
        }
        + &section("Jobs", ["job", "use", "known from"], jobs)
        + &section("Coverage", ["sensor", "proved by", "from", "to"], proofs)
        + &section("Gaps", ["from", "to", "reason", "state"], gaps)
        + &job::facts(&detail.facts)
}

pub fn verdict(dataset: &Dataset) -> String {
    format!("{}: {}", dataset.verdict, reason(dataset))
}

pub fn reason(dataset: &Dataset) -> String {
    match dataset.silence.as_ref().map(|silence| silence.cannot_exclude.join(" or ")) {
        Some(rhythms) if !rhythms.is_empty() => format!("{}; that cannot exclude a {rhythms} reader", dataset.reason),
        _ => dataset.reason.clone(),
    }
}

pub fn place(dataset: &Dataset) -> String {
    let parts: Vec<_> = [&dataset.host, &dataset.database].into_iter().flatten().cloned().collect();
    if parts.is_empty() { "-".to_owned() } else { parts.join(":") }
}

/// Such as `bi@192.0.2.7 (Tableau)` or `etl@etl01 (psql, job nightly.sh)`.
pub fn who(consumer: &Consumer) -> String {
    consumer.to_string()
}
