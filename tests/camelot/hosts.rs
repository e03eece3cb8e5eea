//! Runs across network namespaces, each with a real sshd, a folder of its own, and no Rust.

use crate::harness::{Outcome, REPOSITORY, Scratch};
use crate::outputs::{has_namespaces, with_endless_model};
use crate::tools::OpenMpi;

const GRID: &str = "[[node]]\nname = 'one'\nhost = 'h1.test'\nsite = 'lab'\n\
                    [[node]]\nname = 'slow'\nhost = 'root@h2.test'\n\
                    [[node]]\nname = 'old'\nhost = '10.77.0.3'\nsite = 'lab'\nthreads = 2\n";

/// Runs a shell script beside three hosts. The second has a slow link, and the third an old CPU.
fn beside_hosts(mpi: &OpenMpi, scratch: &Scratch, script: &str) -> Option<Outcome> {
    if !has_namespaces(scratch) {
        return None;
    }
    // Its symbols would only make it slow to send.
    scratch.execute("strip", &format!("-o camelot {}", env!("CARGO_BIN_EXE_camelot"))).succeeded();
    scratch.write("grid.toml", GRID);
    scratch.write("on-hosts", script);
    let (variables, shared) = (mpi.variables(), mpi.prefix.as_deref().unwrap_or_default());
    Some(scratch.shell(&format!(
        "export SETTINGS_1='{variables}' SETTINGS_2='{variables}' RATE_2=80mbit
        export SETTINGS_3='{variables} CAMELOT_VECTORS=baseline' CAMELOT_CACHE=cache {variables}
        SHARED={shared} exec {REPOSITORY}/scripts/with-hosts hosts 3 sh -ex on-hosts"
    )))
}

#[test]
fn three_hosts_give_the_bits_of_one_thread() {
    OpenMpi::all().for_each(|mpi| compare_with_one_thread(&mpi));
}

fn compare_with_one_thread(mpi: &OpenMpi) {
    let scratch = with_endless_model("hosts");
    scratch.write("life.cpt", include_str!("../../examples/life.cpt"));
    let script = r#"
        ./camelot probe --grid grid.toml >probed
        ./camelot run endless.cpt --size 300x200 --steps 0 --save h=in.tif
        for placement in "--threads 1" "--grid grid.toml --balance random --check-every 9"; do
          name=$(echo $placement | cut -c3-6)
          ./camelot run endless.cpt -q --load h=in.tif --boundary torus --steps 60 $placement \
            --save h=$name.tif --checkpoint $name.ckpt --checkpoint-every 25 >$name.txt
          ./camelot run life.cpt --size 700x90 --steps 90 $placement --save alive=$name.npy --report r.json
        done
        ./camelot resume grid.ckpt --steps 60 --save h=resumed.tif
        ./camelot plan endless.cpt --size 4000x60 --steps 100000 --grid grid.toml >planned
        sweep="./camelot sweep life.cpt --size 64x64 --steps 50 --vary density=0.1:0.6:12"
        $sweep --mean alive=spread.npy --out spread --grid grid.toml
        $sweep --mean alive=alone.npy --out alone
        sleep 1
        if pgrep -x 'orted|prted' || pgrep ^camelot; then exit 1; fi
        find hosts/h? -type f -o -type s >left"#;
    let Some(outcome) = beside_hosts(mpi, &scratch, script) else { return };
    outcome.succeeded();
    for (found, expected) in [
        ("grid.tif", "thre.tif"),
        ("resumed.tif", "thre.tif"),
        ("grid.txt", "thre.txt"),
        ("grid.npy", "thre.npy"),
        ("spread.npy", "alone.npy"),
    ] {
        assert!(scratch.bytes(found) == scratch.bytes(expected), "{found}");
    }
    assert_eq!(scratch.rows("r.json").len(), 3);
    let (probed, left) = (scratch.read("probed"), scratch.read("left"));
    let line = |start: &str| probed.lines().find(|line| line.trim().starts_with(start)).unwrap();
    let megabytes: f64 =
        line("slow: bandwidth").split_whitespace().nth(4).unwrap().parse().unwrap();
    assert!(
        line("old ").contains("baseline")
            && line("slow: bandwidth").contains("MB/s")
            && megabytes < 25.0,
        "{probed}"
    );
    assert_eq!(left.matches("/programs/camelot-").count(), 3, "{left}");
    let is_kept = |file: &str| {
        ["/programs/camelot-", ".so", "/key", "/sshd"].iter().any(|part| file.contains(part))
    };
    assert!(left.lines().all(is_kept), "{left}");
    assert!(scratch.read("planned").contains("predicted"));
}

#[test]
fn hosts_that_are_unfit_or_cut_off_are_named() {
    OpenMpi::all().for_each(|mpi| lose_hosts(&mpi));
}

fn lose_hosts(mpi: &OpenMpi) {
    let scratch = with_endless_model("lost hosts");
    let script = r#"
        run="./camelot run endless.cpt --size 200x150"
        printf "[[node]]\nname='here'\n[[node]]\nname='gone'\nhost='10.77.0.9'\n[[node]]\nname='bare'\nhost='h2.test'" >bad.toml
        ssh h2.test mount --bind /bin/false '$(readlink -f $(command -v mpirun))'
        $run --steps 9 --grid bad.toml 2>left-out
        if $run --steps 9 --grid bad.toml --balance off 2>refused; then exit 1; fi

        printf "[[node]]\nname='one'\nhost='h1.test'\n[[node]]\nname='old'\nhost='h3.test'" >two.toml
        $run --steps 1000000000 --grid two.toml --balance off -q >printed 2>said &
        until [ -s printed ]; do kill -0 $!; sleep 0.05; done
        ip link set link3 down
        until grep -q failure said; do kill -0 $!; sleep 0.05; done
        lines=$(wc -l <printed)
        until [ $(wc -l <printed) -gt $lines ]; do kill -0 $!; sleep 0.05; done
        kill $!
        wait $!"#;
    let Some(outcome) = beside_hosts(mpi, &scratch, script) else { return };
    for file in ["left-out", "refused"] {
        let said = scratch.read(file);
        assert!(
            said.contains("`gone`: 10.77.0.9 cannot be used: ssh:")
                && said.contains("`bare`: h2.test cannot be used: it has no Open MPI"),
            "{said}\n{outcome}"
        );
    }
    let (stdout, stderr) = (scratch.read("printed"), scratch.read("said"));
    let interrupted = Outcome { stdout, stderr, ..outcome }
        .mentions(&["node `old` on h3.test gave no sign of life"]);
    scratch.assert_as_if_unbroken(interrupted, "200x150");
}

/// Only `jane.doe` may log in, and `lab_2` is a name that only ssh knows.
#[test]
fn each_open_mpi_reaches_any_host_that_ssh_does() {
    for mpi in OpenMpi::all() {
        let scratch = with_endless_model("user names");
        let script = r#"
            { cat /etc/passwd; echo 'jane.doe:*:0:0::/:/bin/sh'; } >passwd
            for host in h1.test h3.test; do
              ssh $host 'cat >/tmp/passwd && mount --bind /tmp/passwd /etc/passwd' <passwd
              ssh $host 'echo AllowUsers jane.doe >>/tmp/sshd; kill -HUP $(ss -ltnp | grep -o "pid=[0-9]*" | head -n 1 | cut -c5-)'
              until ssh jane.doe@$host true && ! ssh -o BatchMode=yes $host true; do sleep 0.1; done
            done
            printf 'Host lab_2\nHostName h3.test\n' >>hosts/ssh
            printf "[[node]]\nname='%s'\nhost='jane.doe@%s'\n" a h1.test b lab_2 c h1.test >grid.toml
            printf "[[node]]\nname='here'\n" >>grid.toml
            run="./camelot run endless.cpt -q --size 200x150 --steps 40"
            ./camelot probe --grid grid.toml >probed
            $run --save h=one.npy >one.txt
            $run --grid grid.toml --balance off --save h=all.npy --report r.json >all.txt"#;
        let Some(outcome) = beside_hosts(&mpi, &scratch, script) else { return };
        outcome.succeeded();
        assert!(scratch.bytes("all.npy") == scratch.bytes("one.npy"));
        assert_eq!(scratch.read("all.txt"), scratch.read("one.txt"));
        assert_eq!(scratch.rows("r.json").len(), 4);
        let probed = scratch.read("probed");
        for node in [["a", "h1.test"], ["b", "h3.test"], ["c", "h1.test"]] {
            assert!(
                probed.lines().any(|line| line.split_whitespace().take(2).eq(node)),
                "{probed}"
            );
        }
    }
}

#[test]
fn a_killed_run_leaves_nothing_on_its_hosts_after_the_next() {
    for mpi in OpenMpi::all() {
        let scratch = with_endless_model("killed on hosts");
        let script = r#"
            printf "[[node]]\nname='one'\nhost='h1.test'" >grid.toml
            # A backup would be kept for a minute, in case the run is only being healed.
            export CAMELOT_BACKUPS=0
            run="./camelot run endless.cpt -q --size 200x150 --grid grid.toml"
            list() { ssh h1.test find /tmp /dev/shm -name "'camelot-tmp-*'" -o -name "'*_segment*'" -o -name "'ompi.*'" -o -name "'prte*'" >$1; }
            $run --steps 1000000000 >printed &
            until [ -s printed ]; do kill -0 $!; sleep 0.05; done
            list before
            kill -KILL $! $(pgrep -P $!)
            while pgrep -x 'orted|prted' || pgrep ^camelot; do sleep 0.1; done
            $run --steps 9
            while pgrep -x 'orted|prted'; do sleep 0.1; done
            list after"#;
        let Some(outcome) = beside_hosts(&mpi, &scratch, script) else { return };
        outcome.succeeded();
        assert!(scratch.read("before").contains("/dev/shm/camelot-tmp-"));
        assert_eq!(scratch.read("after"), "");
    }
}

/// A whole host goes, with its memory, so its cells can only come from its buddy.
#[test]
fn a_lost_hosts_cells_come_from_its_buddys_memory() {
    let (scratch, mpi) = (with_endless_model("backups"), OpenMpi::all().next().unwrap());
    let node = |it: usize| format!("[[node]]\nname = 'n{it}'\nhost = 'h{it}.test'\nthreads = 1\n");
    scratch.write("three.toml", [1, 2, 3].map(node).concat());
    let script = r#"
        set +x
        on() { host=$1; shift; ssh h$host.test "$@"; }
        lose() {
          on $1 'rm -rf /dev/shm/*'
          for id in $(ip netns pids h$1); do
            if grep -q ^camelot /proc/$id/comm; then kill -KILL $id; fi
          done
        }
        wait_for() { until eval "$1"; do kill -0 $run; sleep 0.1; done; }
        ./camelot run endless.cpt --size 600x150 --steps 1000000000 --grid three.toml \
          --balance off --blocks 3x1 --checkpoint endless.ckpt --checkpoint-every 900000000 \
          --report r.json >printed 2>said &
        run=$!
        # The second backup begins only when the first is whole.
        wait_for 'on 1 "ls /dev/shm/*/lasting-*-[2-9]-*" >/dev/null 2>&1'
        lose 2
        wait_for 'grep -q "recovery at" said'
        lines=$(wc -l <printed)
        wait_for '[ $(wc -l <printed) -gt $lines ]'
        kill -TERM $run
        wait $run || status=$?
        wait_until_empty() { until [ -z "$(on $1 ls /dev/shm)" ]; do sleep 0.2; done; }
        for host in 1 3; do wait_until_empty $host; done
        cat printed; cat said >&2
        exit $status"#;
    let Some(outcome) = beside_hosts(&mpi, &scratch, script) else {
        return;
    };
    let recoveries = scratch.events("r.json", "recovery");
    assert!(recoveries[0].contains("kept in memory"), "{recoveries:?}");
    assert!(!recoveries[0].contains("from step 0 "), "{recoveries:?}");
    scratch.assert_as_if_unbroken(outcome, "600x150");
}
