//! The inventory: jobs, datasets and consumers, as they follow from the findings and from what
//! people have said. Later capabilities build on `jobs::load` and `datasets::load`.

pub mod consumers;
pub mod datasets;
pub mod facts;
pub mod jobs;
pub mod links;
pub(crate) mod pages;

mod find;
mod index;
mod listing;
mod mapping;
mod pattern;
mod show;
mod totals;
mod tracing_jobs;

pub use facts::set;
pub use find::{Found, Sort, beneath_root, find};
pub(crate) use index::DatasetIndex;
pub use jobs::Use;
pub use listing::{list, pieces, search_datasets};
pub use mapping::map_names;
pub(crate) use mapping::{Name, add_names, forget_unused_names, remap_names_of_other_hosts, scope_key};
pub use show::show;
pub use totals::Totals;
pub(crate) use tracing_jobs::trace_again;
pub use tracing_jobs::trace_jobs;

use std::time::Duration;

use dimout_model::clock::HOUR;
use dimout_model::{Failure, duration};
use dimout_proto::inventory::*;
use dimout_proto::status::from_failure;
use dimout_rules::verdict::LEAST_SILENCE;
use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use tonic::{Request, Response, Status};

use crate::settings::Setting;
use crate::{App, grpc};

grpc::service!(inventory_server::Inventory, inventory_server::InventoryServer {
    list(ListRequest) -> Listing = list,
    show(ShowRequest) -> Shown = show,
    set(SetRequest) -> SetReply = set,
} {
    type ExportStream = BoxStream<'static, Result<Listing, Status>>;

    async fn export(&self, request: Request<ListRequest>) -> Result<Response<Self::ExportStream>, Status> {
        let caller = grpc::caller(&self.0, grpc::certificate(&request).as_deref()).await?;
        let pieces = pieces(&self.0, &caller, request.into_inner()).await.map_err(from_failure)?;
        Ok(Response::new(pieces.map_err(from_failure).boxed()))
    }
});

pub(crate) const SETTINGS: &[Setting] = &[SILENCE, RESTART];

const SILENCE: Setting = Setting {
    name: "silence",
    default: "100d",
    help: "The covered time with no read that makes a dataset unused; at least 35d",
    check: |text| match duration::parse(text)? {
        LEAST_SILENCE.. => Ok(()),
        _ => Err(Failure::refused("less than 35 days of silence proves nothing").hint("give at least 35d")),
    },
};

const RESTART: Setting =
    Setting {
        name: "restart_allowance",
        default: "10m",
        help: "The longest gap that is allowed for with nobody accepting it; at most 1h",
        check: |text| match duration::parse(text)? {
            ..=HOUR => Ok(()),
            _ => Err(Failure::refused("more than an hour is no restart")
                .hint("accept a longer gap with `dimout accept-gaps`")),
        },
    };

pub(crate) fn start_tasks(app: &App) {
    let period = Duration::from_secs(60);
    app.keep_running("mapping names", period, |app| async move { map_names(&app).await });
    app.keep_watching("indexing datasets", period, |app| async move {
        app.dataset_index.catch_up(&mut *app.store.read().await?).await
    });
    app.keep_running("tracing jobs", period, |app| async move { trace_jobs(&app).await });
}
