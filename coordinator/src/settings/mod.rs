//! The estate's settings. A capability defines its own as constants and adds them to `LISTS`.

use dimout_model::{Failure, Millis, Result, duration};
use dimout_proto::settings::{ChangeRequest, ListRequest, SettingList, settings_server};
use jiff::tz::TimeZone;

use crate::App;
use crate::access::{Caller, Role};
use crate::store::{Db, Id, sql};
use crate::trail::Decision;

crate::grpc::service!(settings_server::Settings, settings_server::SettingsServer {
    list(ListRequest) -> SettingList = list,
    change(ChangeRequest) -> SettingList = change,
});

const LISTS: &[&[Setting]] = &[
    &[ZONE],
    crate::access::SETTINGS,
    crate::hosts::SETTINGS,
    crate::retention::SETTINGS,
    crate::inventory::SETTINGS,
    crate::discovery::SETTINGS,
    crate::calendar::SETTINGS,
    crate::notices::SETTINGS,
    crate::plan::SETTINGS,
    crate::rehearsal::SETTINGS,
    crate::brownout::SETTINGS,
    crate::decommission::SETTINGS,
];

pub const ZONE: Setting = Setting {
    name: "zone",
    default: "UTC",
    help: "The estate's time zone, in which days and month ends are reckoned",
    check: |name| zone_named(name).map(drop),
};

/// Every viewer can read settings, so one may name a file that holds a secret but never be one.
pub struct Setting {
    pub name: &'static str,
    pub default: &'static str,
    pub help: &'static str,
    pub check: fn(&str) -> Result<()>,
}

impl Setting {
    pub async fn text(&self, db: &mut Db) -> Result<String> {
        let value = sql!("SELECT value FROM settings WHERE name = $1", self.name).column(db).await?.pop();
        Ok(value.unwrap_or_else(|| self.default.to_owned()))
    }

    pub async fn duration(&self, db: &mut Db) -> Result<Millis> {
        duration::parse(&self.text(db).await?)
    }
}

pub async fn zone(db: &mut Db) -> Result<TimeZone> {
    zone_named(&ZONE.text(db).await?)
}

pub fn zone_named(name: &str) -> Result<TimeZone> {
    TimeZone::get(name)
        .map_err(|_| Failure::invalid(format!("\"{name}\" is not a time zone")).hint("use a name like Europe/Paris"))
}

pub fn all() -> impl Iterator<Item = &'static Setting> {
    LISTS.iter().copied().flatten()
}

pub async fn list(app: &App, caller: &Caller, _: ListRequest) -> Result<SettingList> {
    caller.operator(Role::Viewer)?;
    let mut db = app.store.read().await?;
    let mut settings = Vec::new();
    for setting in all().collect::<Vec<_>>() {
        settings.push(dimout_proto::settings::Setting {
            name: setting.name.into(),
            value: setting.text(&mut db).await?,
            default: setting.default.into(),
            help: setting.help.into(),
        });
    }
    Ok(SettingList { settings })
}

pub async fn change(app: &App, caller: &Caller, request: ChangeRequest) -> Result<SettingList> {
    let who = caller.operator(Role::Admin)?;
    let mut db = app.store.write().await?;
    for (name, value) in &request.values {
        let setting = all().find(|setting| setting.name == name.to_lowercase().replace('-', "_")).ok_or_else(|| {
            Failure::invalid(format!("no setting is called \"{name}\"")).hint("`dimout settings` lists them")
        })?;
        // These decide who gets in.
        if crate::access::SETTINGS.iter().any(|own| own.name == setting.name) {
            caller.person(Role::Admin)?;
        }
        let was = setting.text(&mut db).await?;
        sql!("DELETE FROM settings WHERE name = $1", setting.name).run(&mut db).await?;
        let value = value.trim();
        if !value.is_empty() {
            (setting.check)(value).map_err(|failure| Failure { message: format!("{name}: {failure}"), ..failure })?;
            sql!("INSERT INTO settings VALUES ($1, $2)", setting.name, value).run(&mut db).await?;
        }
        let detail = format!("{was} → {}", setting.text(&mut db).await?);
        let decision = Decision::new(who, "change setting").on(Id::NONE, setting.name);
        decision.detail(detail).reason(&request.reason).record(app, &mut db).await?;
    }
    db.commit().await?;
    app.wake();
    list(app, caller, ListRequest {}).await
}
