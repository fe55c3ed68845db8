//! A store that a newer release has written is refused, and stays as it was.

use dimout_tests::{Coordinator, Estate, Postgres};

const UPGRADE: &str = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                       SELECT 9999, description, success, checksum, 0 FROM _sqlx_migrations WHERE version = 1";

fn check(
    mut coordinator: Coordinator,
    store: &[&str],
    upgrade: impl Fn(&Coordinator),
    content: impl Fn(&Coordinator) -> Vec<u8>,
) {
    let [backup, other] = ["backup", "other"].map(|name| coordinator.data().with_file_name(name).display().to_string());
    coordinator.run(&[&["store", "backup", &backup], store].concat()).ok();
    upgrade(&coordinator);
    assert_eq!(coordinator.process.wait(), Some(2));
    assert!(coordinator.process.log().contains("written by a newer release"));

    let before = content(&coordinator);
    for command in [
        &["serve", "--listen", "127.0.0.1:0", "--web", "127.0.0.1:0"][..],
        &["store", "restore", &backup, "--replace"],
        &["store", "backup", &other],
    ] {
        let refusal = coordinator.refusal(&[command, store].concat());
        assert!(refusal["code"] == "refused" && refusal["message"].to_string().contains("release"), "{refusal}");
    }
    assert!(content(&coordinator) == before);
}

#[test]
fn on_sqlite() {
    let estate = Estate::new();
    let content = |coordinator: &Coordinator| {
        coordinator.sql("PRAGMA wal_checkpoint(TRUNCATE)");
        std::fs::read(coordinator.data().join("dimout.db")).unwrap()
    };
    check(estate.coordinator_on_sqlite(), &[], |coordinator| _ = coordinator.sql(UPGRADE), content);
}

#[test]
fn on_postgres() {
    let (estate, postgres) = (Estate::new(), Postgres::builder().start());
    let store = ["--database", &postgres.url("postgres")];
    // Each dump has a random key in its commands to psql.
    let content =
        |_: &Coordinator| postgres.dump().lines().filter(|line| !line.starts_with('\\')).collect::<String>().into();
    check(estate.coordinator_with(&store), &store, |_| _ = postgres.sql(UPGRADE), content);
}
