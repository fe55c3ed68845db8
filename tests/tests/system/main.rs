//! Tests of the built programs among real servers. Each module is one subject.

mod access;
mod agent;
mod brownouts;
mod catalogs;
mod counted_once;
mod cron;
mod cutover;
mod decommission;
mod documents;
mod estate;
mod first_path;
mod monitoring;
mod pack;
mod pages;
mod plan;
mod query_logs;
mod reconcile;
mod rehearsals;
mod rig;
mod schedulers;
mod secrets;
mod shadows;
mod share_logs;
mod sql;
mod starting;
mod up;
