//! The agent as a Windows service, which starts at boot, starts again when it fails, and restores before it stops.

use std::ffi::OsString;
use std::os::windows::io::IntoRawHandle;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use dimout_model::{Failure, Result};
use windows_service::service::{
    Service, ServiceAccess, ServiceAction, ServiceActionType, ServiceControl, ServiceControlAccept,
    ServiceErrorControl, ServiceExitCode, ServiceFailureActions, ServiceFailureResetPeriod, ServiceInfo,
    ServiceStartType, ServiceState, ServiceStatus, ServiceType,
};
use windows_service::service_control_handler::{self, ServiceControlHandlerResult};
use windows_service::service_manager::{ServiceManager, ServiceManagerAccess};
use windows_service::{define_windows_service, service_dispatcher};
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SERVICE_DOES_NOT_EXIST, ERROR_SERVICE_EXISTS};
use windows_sys::Win32::System::Console::{STD_ERROR_HANDLE, SetStdHandle};

use crate::config::Config;
use crate::{changes, run};

const NAME: &str = "dimout-agent";
const LOG: &str = "agent.log";
/// Bytes, past which the log is emptied into `agent.log.old`.
const LONGEST_LOG: u64 = 4 << 20;
const TIME_TO_STOP: Duration = Duration::from_secs(90);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start the agent now and at every boot, as SYSTEM
    Install {
        /// [default: %ProgramData%\dimout-agent\agent.toml, if it is there]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Stop the service, undo every open change, and remove the service
    Remove,
    /// What Windows starts
    #[command(hide = true)]
    Run {
        #[arg(long)]
        config: Option<PathBuf>,
    },
}

pub fn perform(command: Command, state: &Path, json: bool) -> Result<()> {
    match command {
        Command::Install { config } => {
            install(&std::path::absolute(state)?, config.map(std::path::absolute).transpose()?)?;
            let log = state.join(LOG);
            match json {
                true => println!("{}", serde_json::json!({ "service": NAME, "log": log })),
                false => {
                    println!("The service {NAME} is started, and starts at every boot. Its log: {}", log.display())
                }
            }
            Ok(())
        }
        Command::Remove => remove(state, json),
        Command::Run { config } => {
            ORDER.get_or_init(|| (state.to_owned(), config));
            define_windows_service!(entry, serve);
            service_dispatcher::start(NAME, entry)
                .map_err(|error| failure(error).hint("only Windows starts this; use `service install` or `run`"))
        }
    }
}

fn failure(error: windows_service::Error) -> Failure {
    let windows_service::Error::Winapi(error) = error else { return Failure::internal(error) };
    match error.raw_os_error().map(i32::cast_unsigned) {
        Some(ERROR_SERVICE_EXISTS) => Failure::refused(format!("the service {NAME} is installed already"))
            .hint("`dimout-agent service remove` takes it away"),
        Some(ERROR_SERVICE_DOES_NOT_EXIST) => Failure::not_found(format!("the service {NAME} is not installed"))
            .hint("`dimout-agent restore` undoes open changes without it"),
        Some(ERROR_ACCESS_DENIED) => Failure::refused("only an administrator may manage services")
            .hint("use a prompt that was started with \"Run as administrator\""),
        _ => Failure::unavailable(format!("Windows' service manager refused: {error}"))
            .hint("try again, and look at the System log in Event Viewer"),
    }
}

fn manager(access: ServiceManagerAccess) -> Result<ServiceManager> {
    ServiceManager::local_computer(None::<&str>, access | ServiceManagerAccess::CONNECT).map_err(failure)
}

fn install(state: &Path, config: Option<PathBuf>) -> Result<()> {
    let manager = manager(ServiceManagerAccess::CREATE_SERVICE)?;
    // Their mistakes are better told here than in a log.
    crate::state::Identity::load(state)?;
    Config::load(config.as_deref())?;
    let again = crate::again()?;
    let program = PathBuf::from(again.get_program());
    crate::changes::targets::actions::trusted(&program).map_err(|why| {
        why.hint(r"it will run as SYSTEM, so copy it to C:\Program Files\dimout and install that one")
    })?;
    let mut arguments: Vec<OsString> = again.get_args().map(Into::into).collect();
    arguments.extend(["service".into(), "run".into(), "--state".into(), state.into()]);
    arguments.extend(config.into_iter().flat_map(|file| ["--config".into(), file.into()]));
    let wanted = ServiceInfo {
        name: NAME.into(),
        display_name: "dimout agent".into(),
        service_type: ServiceType::OWN_PROCESS,
        start_type: ServiceStartType::AutoStart,
        error_control: ServiceErrorControl::Normal,
        executable_path: program,
        launch_arguments: arguments,
        dependencies: Vec::new(),
        account_name: None,
        account_password: None,
    };
    let service = manager.create_service(&wanted, ServiceAccess::ALL_ACCESS).map_err(failure)?;
    start(&service).map_err(failure).inspect_err(|_| _ = service.delete())
}

fn start(service: &Service) -> windows_service::Result<()> {
    service
        .set_description("Watches this host's tasks, shares and logs for dimout. Stopping it undoes open changes.")?;
    // The last is repeated for every later failure.
    let again =
        |seconds| ServiceAction { action_type: ServiceActionType::Restart, delay: Duration::from_secs(seconds) };
    service.update_failure_actions(ServiceFailureActions {
        reset_period: ServiceFailureResetPeriod::After(Duration::from_secs(3600)),
        reboot_msg: None,
        command: None,
        actions: Some([1, 5, 60].map(again).into()),
    })?;
    service.start::<&str>(&[])
}

/// While anything is left changed the service stays, so that the next boot tries again.
fn remove(state: &Path, json: bool) -> Result<()> {
    let access = ServiceAccess::QUERY_STATUS | ServiceAccess::STOP | ServiceAccess::DELETE;
    let service = manager(ServiceManagerAccess::empty())?.open_service(NAME, access).map_err(failure)?;
    let asked = Instant::now();
    while service.query_status().map_err(failure)?.current_state != ServiceState::Stopped {
        if asked.elapsed() > TIME_TO_STOP {
            return Err(Failure::unavailable("the service does not stop").hint("end its process, and run this again"));
        }
        _ = service.stop();
        std::thread::sleep(Duration::from_millis(200));
    }
    changes::restore(state, json)?;
    service.delete().map_err(failure)?;
    if !json {
        println!("The service {NAME} is removed.");
    }
    Ok(())
}

/// The agent's folder and its settings.
static ORDER: OnceLock<(PathBuf, Option<PathBuf>)> = OnceLock::new();

fn serve(_: Vec<OsString>) {
    let Some((state, config)) = ORDER.get() else { return };
    let handler = |control| match control {
        ServiceControl::Stop | ServiceControl::Preshutdown => {
            tell(ServiceState::StopPending);
            crate::os::system::stop();
            ServiceControlHandlerResult::NoError
        }
        ServiceControl::Interrogate => ServiceControlHandlerResult::NoError,
        _ => ServiceControlHandlerResult::NotImplemented,
    };
    let Ok(manager) = service_control_handler::register(NAME, handler) else { return };
    MANAGER.get_or_init(|| manager);
    tell(ServiceState::Running);
    _ = keep_log(state.join(LOG));
    changes::replace_lost_guards(state);
    let outcome = Config::load(config.as_deref()).and_then(|config| run::report(config, state, None, false));
    if let Err(failure) = outcome {
        tracing::error!("{failure}; {}", failure.hint.as_deref().unwrap_or("it will be started again"));
        // Windows starts a service again only if it ends without saying that it has stopped.
        std::process::exit(2);
    }
    tell(ServiceState::Stopped);
}

static MANAGER: OnceLock<service_control_handler::ServiceStatusHandle> = OnceLock::new();

fn tell(current_state: ServiceState) {
    // Told before a shutdown begins, while Task Scheduler and the databases still run.
    let stops = ServiceControlAccept::STOP | ServiceControlAccept::PRESHUTDOWN;
    let status = ServiceStatus {
        service_type: ServiceType::OWN_PROCESS,
        current_state,
        controls_accepted: if current_state == ServiceState::Running { stops } else { ServiceControlAccept::empty() },
        exit_code: ServiceExitCode::NO_ERROR,
        checkpoint: 0,
        wait_hint: if current_state == ServiceState::StopPending { TIME_TO_STOP } else { Duration::ZERO },
        process_id: None,
    };
    _ = MANAGER.get().map(|manager| manager.set_service_status(status));
}

/// A service has no standard error, so a file takes its place.
fn keep_log(path: PathBuf) -> std::io::Result<()> {
    let log = dimout_os::open_private(&path, std::fs::File::options().append(true))?;
    // SAFETY: the handle is open, and is never closed.
    dimout_os::succeeded(unsafe { SetStdHandle(STD_ERROR_HANDLE, log.into_raw_handle()) })?;
    let trim = move || {
        loop {
            if path.metadata().is_ok_and(|log| log.len() > LONGEST_LOG) {
                _ = std::fs::copy(&path, path.with_extension("log.old")).and_then(|_| std::fs::write(&path, ""));
            }
            std::thread::sleep(Duration::from_secs(30));
        }
    };
    std::thread::Builder::new().name("log".into()).spawn(trim).map(drop)
}
