//! What is done only once, and what must be done again.

use std::fs;
use std::path::PathBuf;

use crate::sandbox::{Ran, Sandbox, quote};
use crate::tiny::{COMPILER, numbered, tiny};

const NOTHING: [&str; 0] = [];

fn compiled_by(sandbox: &Sandbox, line: &str) -> Vec<String> {
    let (ran, compiled) = sandbox.run_counting(&mut sandbox.command(line));
    assert_ne!(ran.code, Some(2), "{}", ran.stderr);
    compiled
}

fn packs(sandbox: &Sandbox) -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(sandbox.path("../cache/results")).into_iter();
    let paths = files.map(|file| file.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "pack")).collect()
}

#[test]
fn the_key_holds_all_that_can_matter() {
    let sandbox = Sandbox::with_shaders(["a", "b"]);
    Ran::of(sandbox.program("cp").arg(&*COMPILER).arg("cc")).exits(0);
    let line = "run exec:./cc -o a.csv";
    assert_eq!(compiled_by(&sandbox, line), ["a", "b"]);
    let first = sandbox.read("a.csv");
    assert_eq!(compiled_by(&sandbox, line), NOTHING);
    assert_eq!(sandbox.read("a.csv"), first);

    for other in ["run exec:./cc --no-cache", "run exec:./cc --env X=1", "run 'exec:./cc VGPRs=1'"]
    {
        assert_eq!(compiled_by(&sandbox, other), ["a", "b"], "{other}");
    }
    for variable in ["ACO_DEBUG", "RADV_PERFTEST", "NIR_DEBUG"] {
        assert_eq!(sandbox.run_counting(sandbox.command(line).env(variable, "x")).1, ["a", "b"]);
    }
    sandbox.shader("shaders", "b+1");
    assert_eq!(compiled_by(&sandbox, line), ["b"]);
    // Other contents, at the same time of modification.
    let edit = "touch -r cc stamp && echo >> cc && touch -r stamp cc";
    Ran::of(sandbox.program("sh").args(["-c", edit])).exits(0);
    assert_eq!(compiled_by(&sandbox, line), ["a", "b"]);
}

#[test]
fn a_wrapper_on_the_path_is_part_of_the_key() {
    let sandbox = Sandbox::with_shaders(["a"]);
    for vgprs in [10, 20] {
        sandbox.write("bin/wrapper", format!("#!/bin/sh\n{} VGPRs={vgprs}", quote(&*COMPILER)));
        let prelude = "cp bin/wrapper bin/mine; chmod +x bin/mine; PATH=$PWD/bin:$PATH";
        sandbox.run_in_shell(prelude, "run exec:mine -o a.csv").exits(0);
        assert_eq!(sandbox.column("a.csv", "VGPRs")["a"], vgprs.to_string());
    }
}

#[test]
fn crashes_and_timeouts_are_not_cached() {
    let sandbox = Sandbox::with_shaders(["abort", "fail", "hang", "ok"]);
    let line =
        format!("run {} -j1 --timeout 1.5", tiny("abort:do=abort fail:do=fail hang:do=hang"));
    compiled_by(&sandbox, &line);
    let mut again = compiled_by(&sandbox, &line);
    again.dedup();
    assert_eq!(again, ["abort", "hang"]);
}

#[test]
fn a_damaged_cache_only_costs_time() {
    let sandbox = Sandbox::with_shaders(["a", "b", "c"]);
    let line = format!("run {} -j1 -o a.csv", tiny(""));
    compiled_by(&sandbox, &line);
    let (first, pack) = (sandbox.read("a.csv"), packs(&sandbox).remove(0));
    let mut bytes = fs::read(&pack).unwrap();
    bytes[60] ^= 1;
    fs::write(&pack, &bytes[..bytes.len() - 5]).unwrap();
    assert_eq!(compiled_by(&sandbox, &line), ["a", "c"]);
    assert_eq!(sandbox.read("a.csv"), first);
    assert_eq!(compiled_by(&sandbox, &line), NOTHING);
}

#[test]
fn a_cache_that_cannot_be_written_warns() {
    let sandbox = Sandbox::with_shaders(numbered(20));
    let line = format!("run {}", tiny(""));
    let nowhere = sandbox.path("shaderdiff.toml/cache");
    let unusable = Ran::of(sandbox.command(&line).env("SHADERDIFF_CACHE_DIR", nowhere));
    let expected = unusable.exits(0).says("warning: cannot use the cache").stdout;
    // Files stop growing at 512 bytes, as on a disk that fills up.
    let cramped = sandbox.run_in_shell("trap '' XFSZ; ulimit -f 1", &line);
    assert_eq!(cramped.exits(0).says("warning: cannot write to the cache").stdout, expected);
    assert_eq!(sandbox.run(&line).exits(0).omits("warning").stdout, expected);
}

#[test]
fn concurrent_runs_share_builds_and_results() {
    let sandbox = Sandbox::project(numbered(30));
    sandbox.commit_settings("Instructions=90", "Improve");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                sandbox.run("compare HEAD~1 HEAD").exits(0).prints("Instrs: 3000 -> 2700")
            });
        }
    });
    assert_eq!(sandbox.builds(), 2);
    assert_eq!(fs::read_dir(sandbox.path("reports")).unwrap().count(), 4);
    assert_eq!(compiled_by(&sandbox, "compare HEAD~1 HEAD"), NOTHING);
}

#[test]
fn the_least_recently_used_entries_go_first() {
    let sandbox = Sandbox::with_shaders(["a"]);
    sandbox.append("shaderdiff.toml", "[limits]\ncache-mib = 1\n");
    let [old, new] = ["VGPRs=1", "VGPRs=2"].map(|settings| format!("run {}", tiny(settings)));
    compiled_by(&sandbox, &old);
    let entry = packs(&sandbox).remove(0).with_file_name("");
    fs::write(entry.join("ballast"), vec![0; 2 << 20]).unwrap();
    fs::remove_file(entry.join("size")).unwrap();
    compiled_by(&sandbox, &new);
    assert_eq!(compiled_by(&sandbox, &new), NOTHING);
    assert_eq!(compiled_by(&sandbox, &old), ["a"]);
}

#[test]
fn clearing_spares_what_is_not_ours() {
    let sandbox = Sandbox::project(["a"]);
    compiled_by(&sandbox, "run HEAD");
    sandbox.write("../cache/results/thesis/draft.txt", "precious");
    let count = |ran: Ran| {
        let total = ran.stdout.lines().last().unwrap().split_whitespace().nth(1);
        total.unwrap().parse::<u32>().unwrap()
    };
    assert!(count(sandbox.run("cache").exits(0).prints("/cache\n")) >= 3);
    assert_eq!(count(sandbox.run("cache clear").exits(0)), 0);
    assert_eq!(sandbox.read("../cache/results/thesis/draft.txt"), "precious");
    assert_eq!(compiled_by(&sandbox, "run HEAD"), ["a"]);
}
