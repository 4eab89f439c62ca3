//! Compilers that misbehave, input that is damaged, and runs that are interrupted.

use std::fs;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::sandbox::{Ran, Sandbox};
use crate::tiny::{numbered, tiny};

#[test]
fn each_misdeed_costs_one_row() {
    let expected = [
        ("panic", "crashed", "no registers left"),
        ("abort", "crashed", "the worker aborted"),
        ("exit", "crashed", "exited with code 0"),
        ("flood", "crashed", "expected a frame, found `debug ou`"),
        ("hog", "crashed", "past the memory limit of 4096 MiB"),
        ("hang", "timeout", "past the time limit of 2 s"),
        ("shout", "timeout", "past the time limit of 2 s"),
        ("fail", "failed", "no luck"),
        ("refuse", "unsupported", "ray queries"),
        ("chatter", "ok", ""),
        ("behave", "ok", ""),
    ];
    let sandbox = Sandbox::with_shaders(expected.map(|(name, ..)| name));
    let settings = expected.map(|(name, ..)| format!("{name}:do={name}")).join(" ");
    sandbox
        .run(&format!("run {} --timeout 2 -j2 -o a.csv", tiny(&settings)))
        .exits(1)
        .prints("Compiled 2 of 11 shaders.");
    let [statuses, errors] = ["Status", "Error"].map(|heading| sandbox.column("a.csv", heading));
    for (name, status, error) in expected {
        assert_eq!(statuses[name], status, "{name}: {}", errors[name]);
        assert!(errors[name].contains(error), "{name}: {}", errors[name]);
    }
}

#[test]
fn a_lone_timeout_is_tried_again() {
    let sandbox = Sandbox::with_shaders(["a"]);
    let mut command =
        sandbox.command(&format!("run {} --timeout 2 -o a.csv", tiny("do=hang-once")));
    let (ran, compiled) = sandbox.run_counting(&mut command);
    ran.exits(0);
    assert_eq!(compiled, ["a", "a"]);
}

#[test]
fn fifty_crashes_in_a_row_stop_the_run() {
    let sandbox = Sandbox::with_shaders(numbered(80));
    let (good, bad) = (tiny(""), tiny("do=panic"));
    let (ran, compiled) =
        sandbox.run_counting(&mut sandbox.command(&format!("run {bad} -j1 -o a.csv")));
    ran.exits(2).says("50 times in a row").says("Its stderr:").says("no registers left");
    assert_eq!(compiled.len(), 50);
    assert!(!sandbox.path("a.csv").exists());
    sandbox.run(&format!("compare {good} {bad}")).exits(1).says("50 times in a row");
    sandbox.run(&format!("compare {bad} {good}")).exits(2);
    sandbox.run(&format!("compare {bad} {bad}")).exits(2);
}

#[test]
fn a_new_crash_fails_the_gate_and_an_old_one_does_not() {
    let sandbox = Sandbox::with_shaders(["a", "b"]);
    let (good, bad) = (tiny(""), tiny("a:do=abort"));
    sandbox.run(&format!("compare {good} {bad} --gate")).exits(1).prints("LOST: 1");
    sandbox.run(&format!("compare {bad} {bad} --gate")).exits(0).prints("the worker aborted");
    sandbox.run(&format!("compare {bad} {good} --gate")).exits(0).prints("GAINED: 1");
}

#[test]
fn a_program_that_is_no_worker_is_named() {
    let sandbox = Sandbox::with_shaders(["a"]);
    sandbox.run("run 'exec:echo hello'").exits(2).says("does not start").says("found `hello");
    sandbox.run("run exec:./absent").exits(2).says("no such file: ./absent");
    sandbox.run(&format!("run {}", tiny("from-the-future"))).exits(2).says("version 99");
    sandbox
        .run(&format!("compare builtin {} --set wave=32", tiny("")))
        .exits(2)
        .says("unknown option `wave`");
}

#[test]
fn damaged_input_is_named_and_never_passes_the_gate() {
    let sandbox = Sandbox::with_shaders(["a", "b"]);
    sandbox.write("shaders/junk.foz", "not an archive at all");
    sandbox.write("shaders/junk.comp.spv", "not a module");
    let compiler = tiny("");
    sandbox
        .run(&format!("run {compiler} -o a.csv"))
        .exits(1)
        .says("junk.foz: ")
        .says("junk.comp.spv: not a SPIR-V module");
    assert_eq!(sandbox.column("a.csv", "Status")["b"], "ok");
    sandbox.run("report a.csv a.csv --gate").exits(2).says("cannot trust").says("junk.comp.spv");
    sandbox.run(&format!("compare {compiler} {compiler} --gate")).exits(2).says("cannot trust");
    sandbox.run(&format!("compare {compiler} {compiler} --shard 1/2")).exits(2).says("damaged");
}

#[test]
fn source_that_does_not_compile_is_judged_like_any_failure() {
    let sandbox = Sandbox::new();
    for (folder, body) in [("good", ""), ("bad", "oops")] {
        sandbox.write(&format!("{folder}/a.comp"), "#version 450\nvoid main() {}");
        sandbox.write(&format!("{folder}/b.comp"), format!("#version 450\nvoid main() {{{body}}}"));
    }
    for (before, after, code) in [("bad", "good", 0), ("bad", "bad", 0), ("good", "bad", 1)] {
        let line = format!("compare --before-corpus {before} --after-corpus {after} --gate");
        sandbox.run(&line).exits(code).says("b.comp");
    }
    sandbox.write("good/a.comp.glsl", "");
    sandbox.run("list --corpus good").exits(0).says("it is not read, since");
}

#[track_caller]
fn eventually(condition: impl Fn() -> bool) {
    let patience = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < patience, "waited in vain");
        sleep(Duration::from_millis(10));
    }
}

fn is_running(process: &str) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn signal(process: &str, signal: libc::c_int) {
    // SAFETY: no memory is involved.
    assert_eq!(unsafe { libc::kill(process.parse().unwrap(), signal) }, 0);
}

/// Starts the program, and returns it with the two processes that hang under it.
fn start_hanging(sandbox: &Sandbox, line: &str) -> (Child, Vec<String>) {
    sandbox.write("../hung", "");
    let mut command = sandbox.command(line);
    command.env("TINY_HUNG", sandbox.path("../hung")).env("TINY_LOG", sandbox.path("../log"));
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| sandbox.read("../hung").ends_with('\n'));
    let hung: Vec<String> = sandbox.read("../hung").split_whitespace().map(String::from).collect();
    assert!(hung.iter().all(|process| is_running(process)));
    (child, hung)
}

#[test]
fn ctrl_c_leaves_no_process_and_no_partial_file() {
    let sandbox = Sandbox::with_shaders(["a", "b"]);
    sandbox.write("out/a.csv", "earlier results");
    for interrupt in [libc::SIGINT, libc::SIGTERM] {
        let (mut child, hung) =
            start_hanging(&sandbox, &format!("run {} -o out/a.csv", tiny("b:do=hang")));
        signal(&child.id().to_string(), interrupt);
        assert_eq!(child.wait().unwrap().code(), Some(130));
        eventually(|| !hung.iter().any(|process| is_running(process)));
        assert_eq!(sandbox.read("out/a.csv"), "earlier results");
        assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
    }
}

#[test]
fn ctrl_c_ends_a_build_and_the_next_run_recovers() {
    let sandbox = Sandbox::project(["a"]);
    sandbox.append(
        "build.sh",
        "if [ -n \"$TINY_HUNG\" ]; then sleep 100 & echo $$ $! > \"$TINY_HUNG\"; wait; fi\n",
    );
    let (mut child, hung) = start_hanging(&sandbox, "run . -o a.csv");
    signal(&child.id().to_string(), libc::SIGINT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    eventually(|| !hung.iter().any(|process| is_running(process)));
    assert_eq!(fs::read_dir(sandbox.path("../tmp")).unwrap().count(), 0);
    sandbox.run("run . -o a.csv").exits(0).says("Building");
}

#[test]
fn a_killed_run_resumes() {
    let sandbox = Sandbox::with_shaders(["a", "b", "c", "d"]);
    let line = format!("run {} -j1 -o a.csv", tiny("c:do=hang-once"));
    let (mut child, hung) = start_hanging(&sandbox, &line);
    child.kill().unwrap();
    child.wait().unwrap();
    eventually(|| !is_running(&hung[0]));
    // The worker's own child is out of the reach of a harness that was killed.
    signal(&hung[1], libc::SIGKILL);
    assert_eq!(sandbox.read("../log"), "a\nb\nc\n");
    let (ran, compiled) = sandbox.run_counting(&mut sandbox.command(&line));
    ran.exits(0);
    assert_eq!(compiled, ["c", "d"]);
}

#[test]
fn a_failed_write_of_results_names_the_path() {
    let sandbox = Sandbox::with_shaders(["a"]);
    let compiler = tiny("");
    sandbox
        .run(&format!("run {compiler} -o /dev/full"))
        .exits(2)
        .says("cannot write /dev/full: No space");
    sandbox
        .run(&format!("compare {compiler} {compiler} --out shaderdiff.toml/x"))
        .exits(2)
        .says("shaderdiff.toml/x");
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    Ran::of(sandbox.command(&format!("run {compiler}")).stdout(full))
        .exits(2)
        .says("standard output");
}

#[test]
fn a_closed_pipe_does_not_change_the_verdict() {
    let sandbox = Sandbox::with_shaders(["a"]);
    let (_, writer) = std::io::pipe().unwrap();
    let mut command =
        sandbox.command(&format!("compare {} {} --gate", tiny(""), tiny("VGPRs=200")));
    Ran::of(command.stdout(writer)).exits(1).omits("error");
}
