//! The real program on a real X server, and on a real Wayland compositor.

use std::ffi::OsStr;
use std::fs::Permissions;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::desk::{camelot, soon};

/// The colour of a live cell, as the screen holds it.
const YELLOW: [u8; 3] = [37, 231, 253];

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn without_a_display_it_says_so() {
    let output = Command::new(camelot())
        .arg("gui")
        .env_remove("DISPLAY")
        .env_remove("WAYLAND_DISPLAY")
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains("no display")
    );
}

/// An X server of its own, with a folder.
struct Desktop {
    _server: Process,
    display: String,
    folder: tempfile::TempDir,
}

impl Desktop {
    fn new() -> Desktop {
        let folder = tempfile::tempdir().unwrap();
        let server = Command::new("Xvfb")
            .args("-displayfd 1 -nolisten tcp -screen 0 1280x720x24 -fbdir .".split(' '))
            .current_dir(&folder)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let (mut server, mut display) =
            (Process(server.expect("scripts/test installs Xvfb")), String::from(":"));
        BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut display).unwrap();
        let desktop = Desktop { _server: server, display: display.trim().into(), folder };
        std::fs::write(desktop.path("life.cpt"), include_str!("../../../examples/life.cpt"))
            .unwrap();
        desktop
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, program: impl AsRef<OsStr>, words: &str) -> Command {
        let mut command = Command::new(program);
        command.args(words.split(' ')).current_dir(&self.folder).env("DISPLAY", &self.display);
        command.envs(["XDG_DATA_HOME", "XDG_RUNTIME_DIR"].map(|name| (name, self.folder.path())));
        command.envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
        command.env_remove("XDG_CURRENT_DESKTOP").env_remove("SSH_CONNECTION");
        command.env_remove("WAYLAND_DISPLAY").env("DBUS_SESSION_BUS_ADDRESS", "disabled:");
        command
    }

    fn xdotool(&self, words: &str) {
        assert!(self.command("xdotool", words).status().unwrap().success());
    }

    fn live_pixels(&self) -> usize {
        let screen = std::fs::read(self.path("Xvfb_screen0")).unwrap();
        screen.windows(3).filter(|pixel| *pixel == YELLOW).count()
    }
}

#[test]
fn it_draws_on_wayland() {
    let desktop = Desktop::new();
    // The compositor shows its screen in an X window, which the program is not told of.
    let weston = "--backend=x11-backend.so --use-pixman --shell=kiosk-shell.so --socket=own --width=1280 --height=720";
    let weston = desktop.command("weston", weston).stderr(Stdio::null()).spawn();
    let _weston = Process(weston.expect("scripts/test installs weston"));
    soon("the compositor", || desktop.path("own").exists());
    let mut window = desktop.command(camelot(), "gui life.cpt");
    let _window =
        Process(window.env_remove("DISPLAY").env("WAYLAND_DISPLAY", "own").spawn().unwrap());
    soon("live cells", || desktop.live_pixels() > 10_000);
}

#[test]
fn files_are_chosen_in_the_systems_dialog_if_there_is_one() {
    // Without a portal, the dialog is zenity's. One that cannot open ends at once.
    for dialog in ["sleep 1; echo \"$PWD/life.cpt\"", "exit 1"] {
        let desktop = Desktop::new();
        std::fs::write(desktop.path("zenity"), format!("#!/bin/sh\ntouch asked\n{dialog}\n"))
            .unwrap();
        std::fs::set_permissions(desktop.path("zenity"), Permissions::from_mode(0o755)).unwrap();
        let path =
            format!("{}:{}", desktop.folder.path().display(), std::env::var("PATH").unwrap());
        let mut window = desktop.command(camelot(), "gui");
        let _window =
            Process(window.env("PATH", path).env("XDG_CURRENT_DESKTOP", "test").spawn().unwrap());
        desktop.xdotool("search --sync --onlyvisible --class camelot windowfocus --sync");
        soon("live cells", || {
            desktop.xdotool("key ctrl+o sleep 2");
            if dialog == "exit 1" {
                desktop.xdotool("key ctrl+a type life.cpt");
                desktop.xdotool("key Return sleep 2");
            }
            desktop.live_pixels() > 10_000
        });
        assert!(desktop.path("asked").exists());
    }
}

#[test]
fn a_real_window_draws_runs_sleeps_and_closes() {
    let desktop = Desktop::new();
    let (path, xdotool) = (|name| desktop.path(name), |words| desktop.xdotool(words));
    let run = |words: &str| desktop.command(camelot(), words).output().unwrap().status.success();
    assert!(run("run life.cpt --size 64x64 --steps 30 --save alive=expected.npy"));
    let has_mpi = run("run life.cpt --size 64x64 --steps 0 --nodes 2 --transport mpi");
    let settings =
        "model = 'life.cpt'\nsize = '64x64'\nsteps = 30\nnodes = 2\nsave = ['alive=seen.npy']\n";
    std::fs::write(
        path("life.toml"),
        settings.to_owned() + if has_mpi { "transport = 'mpi'" } else { "" },
    )
    .unwrap();

    let mut window = Process(desktop.command(camelot(), "gui life.toml").spawn().unwrap());
    soon("live cells", || desktop.live_pixels() > 20_000);
    xdotool("search --onlyvisible --class camelot windowfocus --sync key space");
    soon("the last step", || {
        xdotool("key ctrl+e sleep 0.2");
        std::fs::read(path("seen.npy")).ok() == std::fs::read(path("expected.npy")).ok()
    });
    let woken = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", window.0.id())).unwrap();
        status.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>()
    };
    soon("a second in which the window does not wake", || {
        let before = woken();
        std::thread::sleep(std::time::Duration::from_secs(1));
        woken() == before
    });
    xdotool("key ctrl+q");
    soon("the end", || window.0.try_wait().unwrap().is_some());
    assert!(window.0.wait().unwrap().success());
}
