//! A Windows of its own for a test: a wine prefix whose only drive is `C:`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use dimout_tests::{Output, Process, run, run_for};
use tempfile::TempDir;

const TARGET: &str = "x86_64-win7-windows-gnu";
pub const PROGRAMS: &str = r"C:\Program Files\dimout";

/// In a folder of its own, since the cargo that runs this test may be of another toolchain.
fn build() -> PathBuf {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let script = "bin=$(deploy/toolchain windows)
        PATH=$bin:$PATH deploy/build-windows build --locked -p dimout -p dimout-agent --bins";
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(top).env("CARGO_TARGET_DIR", top.join("target/windows"));
    run_for(command.env("CARGO_PROFILE_DEV_DEBUG", "0").env_remove("RUSTC"), Duration::from_secs(2 * 3600)).ok();
    top.join("target/windows").join(TARGET).join("debug")
}

/// The folder of `dimout.exe` and `dimout-agent.exe`: that in `DIMOUT_WINDOWS_PROGRAMS`, or else a new build's.
pub fn programs() -> PathBuf {
    let given = std::env::var_os("DIMOUT_WINDOWS_PROGRAMS").map(PathBuf::from);
    given.unwrap_or_else(build)
}

pub struct Wine {
    _server: Process,
    folder: TempDir,
}

fn command(folder: &Path, program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", "/usr/bin:/bin").env("LC_ALL", "C.UTF-8").current_dir(folder.join("drive_c"));
    command.envs(["HOME", "TMPDIR", "WINEPREFIX"].map(|name| (name, folder)));
    command.env("WINEDEBUG", "-all").env("WINEDLLOVERRIDES", "mscoree=;mshtml=;winemenubuilder.exe=d;schtasks.exe=n,b");
    command
}

impl Wine {
    /// Every process in it reads the time through `clock_file`.
    pub fn start(programs: &Path, clock_file: &Path) -> Self {
        let folder = TempDir::with_prefix("dimout-wine-").unwrap();
        // With this folder made, wine adds no `Z:` for the machine's own files.
        ["dosdevices", "drive_c"].iter().for_each(|name| fs::create_dir(folder.path().join(name)).unwrap());
        std::os::unix::fs::symlink("../drive_c", folder.path().join("dosdevices/c:")).unwrap();
        std::os::unix::fs::symlink(clock_file, folder.path().join("drive_c/clock")).unwrap();
        let server =
            Process::start("wineserver", command(folder.path(), "wineserver").args(["--foreground", "--persistent"]));
        // Or else the first client would start a server of its own.
        dimout_tests::eventually("wineserver listens", || {
            walkdir::WalkDir::new(folder.path()).into_iter().flatten().any(|entry| entry.file_name() == "socket")
        });
        let wine = Self { _server: server, folder };
        // Any program makes the prefix. `wineboot` would then start a second manager of services.
        run_for(wine.command("cmd").args(["/c", "exit"]), Duration::from_secs(600)).ok();
        assert!(!wine.folder.path().join("dosdevices/z:").exists());
        fs::create_dir_all(wine.path(PROGRAMS)).unwrap();
        for name in ["dimout.exe", "dimout-agent.exe"].into_iter().filter(|name| programs.join(name).exists()) {
            fs::copy(programs.join(name), wine.path(PROGRAMS).join(name)).unwrap();
        }
        wine
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = command(self.folder.path(), "wine");
        command.arg(program).env("DIMOUT_CLOCK_FILE", r"C:\clock");
        command
    }

    pub fn product(&self, name: &str) -> Command {
        self.command(&format!(r"{PROGRAMS}\{name}.exe"))
    }

    #[track_caller]
    pub fn run(&self, program: &str, arguments: &[&str]) -> Output {
        run(self.command(program).args(arguments))
    }

    /// Where a path on `C:` lies here.
    pub fn path(&self, on_windows: &str) -> PathBuf {
        self.folder.path().join("drive_c").join(on_windows[3..].replace('\\', "/"))
    }

    pub fn write(&self, on_windows: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(on_windows).parent().unwrap()).unwrap();
        fs::write(self.path(on_windows), content).unwrap();
    }

    /// Kills this prefix's processes whose command lines hold `text`, and says how many there were.
    pub fn kill(&self, text: &str) -> usize {
        let prefix = format!("WINEPREFIX={}\0", self.folder.path().display());
        let holds = |process: &Path, file, text: &str| {
            fs::read(process.join(file)).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
        };
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let own = processes.filter(|it| holds(&it.path(), "cmdline", text) && holds(&it.path(), "environ", &prefix));
        let pids: Vec<i32> = own.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
        pids.iter()
            .for_each(|pid| _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(*pid), nix::sys::signal::SIGKILL));
        pids.len()
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        _ = run(command(self.folder.path(), "wineserver").arg("--kill"));
    }
}
