//! The real program on a real X server.

use std::io::{BufRead, BufReader};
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
    let output = Command::new(camelot()).arg("gui").env_remove("DISPLAY").output().unwrap();
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains("no display")
    );
}

#[test]
fn a_real_window_draws_runs_sleeps_and_closes() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let server = Command::new("Xvfb")
        .args("-displayfd 1 -nolisten tcp -screen 0 1280x720x24 -fbdir .".split(' '))
        .current_dir(&folder)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn();
    let (mut server, mut display) =
        (Process(server.expect("scripts/test installs Xvfb")), String::from(":"));
    BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut display).unwrap();
    let command = |program: &std::path::Path, words: &str| {
        let mut command = Command::new(program);
        command
            .args(words.split(' '))
            .current_dir(&folder)
            .env("DISPLAY", display.trim())
            .env("XDG_DATA_HOME", folder.path());
        command.envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
        command
    };
    let xdotool =
        |words: &str| assert!(command("xdotool".as_ref(), words).status().unwrap().success());
    let run = |words: &str| command(&camelot(), words).output().unwrap().status.success();
    std::fs::write(path("life.cpt"), include_str!("../../../examples/life.cpt")).unwrap();
    assert!(run("run life.cpt --size 64x64 --steps 30 --save alive=expected.npy"));
    let has_mpi = run("run life.cpt --size 64x64 --steps 0 --nodes 2 --transport mpi");
    let settings =
        "model = 'life.cpt'\nsize = '64x64'\nsteps = 30\nnodes = 2\nsave = ['alive=seen.npy']\n";
    std::fs::write(
        path("life.toml"),
        settings.to_owned() + if has_mpi { "transport = 'mpi'" } else { "" },
    )
    .unwrap();

    let mut window = Process(command(&camelot(), "gui life.toml").spawn().unwrap());
    let screen = || std::fs::read(path("Xvfb_screen0")).unwrap();
    soon("live cells", || screen().windows(3).filter(|pixel| *pixel == YELLOW).count() > 20_000);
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
