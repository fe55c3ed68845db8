//! The coordinator with made-up findings. Each test runs on SQLite and on a real PostgreSQL.

/// Makes two tests of each `async fn(world: World)` named.
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test(flavor = "multi_thread")]
            async fn on_sqlite() {
                super::$test(crate::world::World::on_sqlite().await).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn on_postgres() {
                super::$test(crate::world::World::on_postgres().await).await;
            }
        }
    )*};
}

mod access;
mod catalogs;
mod decommission;
mod discovery;
mod fleet;
mod ingest;
mod inventory;
mod large;
mod lifecycle;
mod make;
mod plan;
mod roles;
mod shadows;
mod sheet;
mod verdicts;
mod world;
