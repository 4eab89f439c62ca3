//! Each command's main job, and its answers to bad arguments.

use crate::sandbox::Sandbox;
use crate::tiny::{numbered, tiny};

#[test]
fn options_are_listed_and_a_misspelt_one_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.run("options").exits(0).prints("ra.phi-affinity=killed|all|none");
    sandbox.run("run --set ra.phi-afinity=all").exits(2).says("did you mean `ra.phi-affinity`?");
    sandbox.run("run --set wave=48").exits(2).says("takes 32|64, not `48`");
    sandbox.run("run --set wave").exits(2).says("expected KEY=VALUE");
    sandbox.run("run --chip gfx1100").exits(2).says("cannot compile for --chip gfx1100");
}

#[test]
fn results_are_the_same_at_any_number_of_jobs() {
    let sandbox = Sandbox::with_shaders(numbered(40));
    let run = |flags| {
        sandbox
            .run(&format!("run {} --no-cache {flags}", tiny("s7:do=abort s9:do=refuse")))
            .exits(1)
            .stdout
    };
    let alone = run("-j1");
    assert_eq!(alone.lines().count(), 41);
    assert_eq!(run("-j7"), alone);
    assert!(!alone.contains("(ns)") && run("--timings").contains("PSO wall duration (ns)"));
}

#[test]
fn one_comparison_gives_several_outputs() {
    let sandbox = Sandbox::with_shaders(["a", "b"]);
    let compare = format!(
        "compare {0} {0} --after-env ACO_TINY=a:Instructions=123 --gate --stats VGPRs",
        tiny("")
    );
    let files = "--json o/r.json --markdown o/r.md --junit o/r.xml --html o/r.html";
    sandbox.run(&format!("{compare} {files}")).exits(1).omits("\x1b");
    assert!(
        serde_json::from_str::<serde_json::Value>(&sandbox.read("o/r.json")).unwrap().is_object()
    );
    assert!(sandbox.read("o/r.md").contains("Instrs"));
    assert!(sandbox.read("o/r.xml").contains("<failure"));
    assert!(sandbox.read("o/r.html").contains("s_nop 123"));
    sandbox.run(&format!("{compare} --format html --no-assembly")).exits(1).omits("s_nop");
}

#[test]
fn a_filter_narrows_the_verdict_and_says_so() {
    let sandbox = Sandbox::with_shaders(["a", "b"]);
    let compare = format!("compare {} {} --gate", tiny(""), tiny("a:VGPRs=200"));
    sandbox.run(&format!("{compare} --out all")).exits(1);
    sandbox.run(&format!("{compare} --filter 'b*'")).exits(0).prints("filtered by --filter 'b*'");
    sandbox.run("report all --gate --filter 'b*'").exits(0).prints("filtered by --filter 'b*'");
    sandbox
        .run("report --stats Instrs VGPRs all/before.csv all/after.csv")
        .exits(0)
        .prints("VGPRs: 100 -> 200");
    sandbox.run(&format!("{compare} --filter c")).exits(2).says("no pipeline matches --filter c");
    sandbox.run(&format!("{compare} --corpus absent")).exits(2).says("absent: No such file");
    assert_eq!(sandbox.run("list --filter b").exits(0).stdout, "shaders/b.comp\n");
}

#[test]
fn nothing_compiled_is_no_answer() {
    let sandbox = Sandbox::with_shaders(["a"]);
    let refuser = tiny("do=refuse");
    sandbox.run(&format!("run {refuser} -o a.csv")).exits(2).prints("unsupported: ray queries");
    sandbox.run(&format!("compare {refuser} {refuser} --gate")).exits(2);
}

#[test]
fn a_path_that_cannot_be_written_is_refused_before_anything_is_compiled() {
    let sandbox = Sandbox::with_shaders(["a"]);
    let compiler = tiny("");
    for line in [
        format!("run {compiler} -o shaders"),
        format!("verify {compiler} -o shaderdiff.toml/a.csv"),
        format!("compare {compiler} {compiler} --out shaderdiff.toml"),
        format!("compare {compiler} {compiler} --html shaders"),
    ] {
        let (ran, compiled) = sandbox.run_counting(&mut sandbox.command(&line));
        ran.exits(2).says("cannot write shader");
        assert_eq!(compiled, [""; 0], "{line}");
    }
}

#[test]
fn show_prints_one_side_or_the_difference() {
    let sandbox = Sandbox::with_shaders(["blur", "sharpen"]);
    let (old, new) = (tiny(""), tiny("Instructions=90"));
    sandbox
        .run(&format!("show blur {old}"))
        .exits(0)
        .prints("s_nop 100\ns_endpgm")
        .omits("sharpen");
    sandbox.run(&format!("show shaders/blur.comp.spv {old}")).exits(0).prints("s_nop 100");
    sandbox
        .run(&format!("show blur:comp {old} {new}"))
        .exits(0)
        .prints("first differ after the pass `select`")
        .prints("s_nop 90");
    sandbox
        .run(&format!("show blur {old} --after-pass read"))
        .exits(0)
        .prints("; after read\nblur")
        .omits("s_nop");
    sandbox
        .run(&format!("show blur {old} --after-pass reed"))
        .exits(2)
        .says("There are: read, select");
    sandbox.run(&format!("show blurr {old}")).exits(2).says("did you mean `blur.comp`?");
    sandbox.run(&format!("show blur:CS {old}")).exits(0).prints("s_nop 100");
    sandbox.run(&format!("show blur:vertex {old}")).exits(2).says("no such executable");
    sandbox.run(&format!("show blur {}", tiny("do=panic"))).exits(2).says("no registers left");
}

#[test]
fn a_compiler_with_an_unknown_abi_is_not_verified() {
    let sandbox = Sandbox::with_shaders(["a", "b"]);
    let ran = sandbox
        .run(&format!("verify {}", tiny("")))
        .exits(0)
        .prints("2 skipped: the compiler's ABI is not known");
    assert!(ran.stdout.ends_with("\n0 verified, 0 wrong, 0 inconclusive, 2 skipped\n"));
}

#[test]
fn a_mistake_in_the_configuration_is_named_with_its_line() {
    let sandbox = Sandbox::with_shaders(["a"]);
    let compare = format!("compare {0} {0} --gate", tiny(""));
    for (text, complaint) in [
        ("corpsu = 'x'", "shaderdiff.toml:2: unknown key `corpsu` (did you mean `corpus`?)"),
        ("[gate]\ntrailer = false", "unknown key `trailer` (did you mean `trailers`?)"),
        ("[[gate.limit]]\nstatistic = 'VGRPs'\ntotal = '1%'", "did you mean `VGPRs`?"),
    ] {
        sandbox.write("shaderdiff.toml", format!("corpus = 'shaders'\n{text}"));
        sandbox.run(&compare).exits(2).says(complaint);
    }
}

#[test]
fn the_configuration_is_found_from_a_subfolder() {
    let sandbox = Sandbox::project(["a"]);
    sandbox.append("shaderdiff.toml", "[env]\nACO_TINY = 'VGPRs=7'\n");
    let mut command = sandbox.command("run HEAD -o a.csv");
    crate::sandbox::Ran::of(command.current_dir(sandbox.path("shaders"))).exits(0);
    assert_eq!(sandbox.column("shaders/a.csv", "VGPRs")["a"], "7");
}

#[test]
fn names_stay_text_in_the_terminal() {
    let sandbox = Sandbox::with_shaders(["a"]);
    sandbox.write("shaders/\x1b[2J.comp.spv", "damaged");
    sandbox.write("shaders/\x1b[31m'$(x)/b.comp.spv", crate::spirv::Module::trivial("<<b>>"));
    let (old, new) = (tiny(""), tiny("b:VGPRs=200"));
    for line in ["list".into(), format!("verify {old} --all"), format!("show b {old} {new}")] {
        sandbox.run(&line).exits(0).omits("\x1b").prints(r"\u{1b}[31m");
    }
    // The damaged file leaves the gate without a verdict.
    let ran = sandbox.run(&format!("compare {old} {new} --gate --filter b")).exits(2).omits("\x1b");
    let command = ran.stdout.split_once(": shaderdiff ").unwrap().1.lines().next().unwrap();
    sandbox.run(command).exits(0).prints("VGPRs: 100 -> 200");
}

#[test]
fn completions_work_in_bash() {
    let sandbox = Sandbox::new();
    sandbox.write("completions", sandbox.run("completions bash").exits(0).stdout);
    let script = ". ./completions; COMP_WORDS=(shaderdiff compare --no-v); COMP_CWORD=2; \
        _shaderdiff shaderdiff --no-v compare; echo ${COMPREPLY[@]}";
    crate::sandbox::Ran::of(sandbox.program("bash").args(["-c", script]))
        .exits(0)
        .prints("--no-verify");
}
