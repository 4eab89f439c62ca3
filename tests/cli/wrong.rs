//! A compiler that gets a shader wrong.

use crate::sandbox::{PROGRAM, Sandbox, quote};
use crate::tiny::tiny;

/// A corpus with the shaders `victim` and `bystander`, and the variable that spoils the first.
fn corpus() -> (Sandbox, String) {
    let sandbox = Sandbox::with_shaders::<&str>([]);
    for (name, value) in [("victim", 1111111), ("bystander", 3333333)] {
        let source = format!(
            "#version 450\nlayout(binding = 0) buffer Data {{ uint value; }};\nvoid main() {{ value = {value}; }}"
        );
        sandbox.write(&format!("shaders/{name}.comp"), source);
    }
    (sandbox, format!("TINY_MISCOMPILE={}", quote(PROGRAM)))
}

#[test]
fn a_miscompile_heads_the_report_and_cannot_be_accepted() {
    let (sandbox, spoil) = corpus();
    let compare = format!("compare builtin {} --after-env {spoil}", tiny(""));
    let ran = sandbox.run(&format!("{compare} --out out")).exits(1).prints("victim.comp");
    assert!(ran.stdout.starts_with("WRONG"), "{}", ran.stdout);
    let statuses = sandbox.column("out/after.csv", "Status");
    assert_eq!((&*statuses["victim"], &*statuses["bystander"]), ("wrong", "ok"));
    // Code that did not change is not run.
    assert_eq!(sandbox.column("out/after.csv", "Verification")["bystander"], "");
    sandbox.run("report out").exits(1);
    sandbox.run(&format!("{compare} --gate --accept wrong")).exits(2).says("never passes");
    sandbox.run(&format!("{compare} --no-verify")).exits(0);

    let error = &sandbox.column("out/after.csv", "Error")["victim"];
    let again = sandbox.run(error.split_once(": shaderdiff ").unwrap().1).exits(1);
    assert!(again.stdout.ends_with("\n0 verified, 1 wrong, 0 inconclusive, 0 skipped\n"));
}

#[test]
fn only_after_can_fail() {
    let (sandbox, spoil) = corpus();
    let compare = format!("compare {} builtin --before-env {spoil} --gate", tiny(""));
    sandbox.run(&compare).exits(0).prints("FIXED");
    sandbox.run("verify").exits(0).prints("2 verified, 0 wrong").prints("blocks executed (100.0%)");
}
