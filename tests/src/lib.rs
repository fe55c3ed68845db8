//! The rig of dimout's whole-system tests: real servers, cron and agents, each test in a world of its own.
//!
//! ```no_run
//! use dimout_tests::{Estate, Postgres, eventually};
//!
//! let estate = Estate::new();
//! let coordinator = estate.coordinator();
//! let etl01 = estate.host("etl01");
//! let postgres = Postgres::builder().set("log_statement", "all").start_on(&etl01);
//! postgres.sql("CREATE ROLE etl LOGIN; CREATE TABLE orders (id int); GRANT SELECT ON orders TO etl");
//! etl01.write("/etc/cron.d/revenue", "30 2 * * * etl psql dwh -c 'TABLE orders' > /srv/out/revenue.csv\n");
//! let _agent = etl01.agent(&coordinator, r#"shares = ["/srv/out"]"#);
//!
//! etl01.cron_fires("02:30");
//! etl01.sh_as("bi", "cat /srv/out/revenue.csv").ok();
//! eventually("the job is listed", || coordinator.json(&["inventory"])["jobs"][0]["user"] == "etl");
//! ```
//!
//! - [`Estate`]: a private network, with a [`Clock`]. It needs root.
//! - [`Host`]: its own root file system, name, accounts and address. It runs commands as any user, cron, Samba and
//!   sshd. Its link can be cut, and its kernel made to seem old.
//! - [`Coordinator`], [`Agent`] and [`dimout`]: the built programs, found beside the test binary. `cargo test` on
//!   this crate alone does not build them: run `cargo build -p dimout -p dimout-agent` first.
//! - [`Postgres`] and [`MariaDb`]: on a host, or on loopback with no estate and no root.
//! - [`Inventory`]: what the coordinator lists, as lines to compare.
//! - [`python`] and [`npm`]: real clients and servers from PyPI and npm.
//! - [`Browser`]: headless Chromium, for the pages, with [`Axe`] to check them.
//! - [`Demo`]: `dimout demo`, stage by stage.
//! - [`Process`] and [`Output`]: anything else, in the background or to its end.
//! - [`eventually`], [`until`] and [`Snapshot`]: waiting and comparing.
//!
//! Whatever goes wrong panics. What was started ends when its value is dropped or the test process dies, and prints
//! the end of its log if the test failed.

mod agent;
mod browser;
mod clock;
mod connector;
mod coordinator;
mod demo;
mod estate;
mod host;
mod inventory;
mod kernel;
mod looks;
mod mariadb;
mod packages;
mod postgres;
mod process;
mod readiness;
mod site;
mod snapshot;
mod wait;

pub use agent::Agent;
pub use browser::Browser;
pub use clock::Clock;
pub use coordinator::{Coordinator, dimout};
pub use demo::Demo;
pub use estate::Estate;
pub use host::{Host, SAMBA_PASSWORD};
pub use inventory::Inventory;
pub use kernel::NEWER_THAN_OLDEST;
pub use looks::Axe;
pub use mariadb::MariaDb;
pub use packages::{crate_file, npm, npm_file, python};
pub use postgres::Postgres;
pub use process::{Output, Process, built, run, run_for};
pub use site::{ServerBuilder, free_port};
pub use snapshot::Snapshot;
pub use wait::{PATIENCE, eventually, eventually_lines, until};
