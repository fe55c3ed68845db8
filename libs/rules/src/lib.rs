//! Verdicts, scores, waves and cost, with no input or output. The time is always an argument.

pub mod clock_order;
pub mod cost;
pub mod coverage;
pub mod decommission;
pub mod lifecycle;
pub mod readiness;
pub mod rehearsal;
pub mod rhythm;
pub mod runs;
pub mod scores;
pub mod shadow;
pub mod verdict;
pub mod waves;
pub mod windows;
