//! `report`, on published figures and with the flags of shader-db's scripts.

use std::collections::BTreeMap;

use crate::sandbox::{Ran, Sandbox, shared};

fn contents(quoted_path: &str) -> String {
    std::fs::read_to_string(&shlex::split(quoted_path).unwrap()[0]).unwrap()
}

#[test]
fn a_published_table_comes_back_line_for_line() {
    let Some(table) = shared("reference/phi-affinity-table.txt") else { return };
    let (sandbox, tool) = (Sandbox::new(), shared("tools/table_to_csv.py").unwrap());
    let arguments = shlex::split(&format!("{tool} {table} before.csv after.csv")).unwrap();
    Ran::of(sandbox.program("python3").args(arguments)).exits(0);

    let (table, report) = (contents(&table), "report before.csv after.csv --target GFX10.3");
    sandbox.run(&format!("{report} --gate")).exits(0).prints(&table).prints("Gate: passed");
    sandbox
        .run("report after.csv before.csv --gate")
        .exits(1)
        .prints("Gate: FAILED (Instrs, Copies, Branches)");
}

/// The lines of the two blocks, sorted, and the cells of the table by row and column.
fn figures(text: &str, corner: &str) -> (Vec<String>, BTreeMap<(String, String), String>) {
    let mut lines: Vec<String> =
        text.split("\n\n").take(2).flat_map(str::lines).map(String::from).collect();
    lines.sort();
    let table = text.split("\n\n").find(|part| part.trim_start().starts_with(corner)).unwrap();
    let table = table.replace(corner, "name").replace("All affected", "affected");
    let rows: Vec<Vec<&str>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
    let cells = rows.iter().filter(|row| row.len() > 1 && row[0] != "name").flat_map(|row| {
        let cells = rows[0].iter().zip(row).filter(|(column, _)| **column != "Affected");
        cells.map(|(&column, &cell)| ((row[0].into(), column.into()), cell.into()))
    });
    (lines, cells.collect())
}

#[test]
fn every_figure_of_report_fossil_is_given() {
    let Some(start) = shared("reference/radv-22.3.6") else { return };
    let ours = Sandbox::new().run(&format!("report {start}-nosched.csv {start}.csv")).exits(0);
    let theirs = contents(&format!("{start}-nosched-vs-default.txt"));
    let (lines, cells) = figures(&theirs, "PERCENTAGE DELTAS");
    assert_eq!((lines.len(), cells.len()), (20, 66 * 11));
    assert_eq!(figures(&ours.stdout, "Application"), (lines, cells));
}

#[test]
fn two_versions_of_radv_match_up() {
    let Some(start) = shared("reference/radv") else { return };
    let ran = Sandbox::new().run(&format!("report {start}-22.3.6.csv {start}-25.0.7.csv")).exits(0);
    let ran = ran.prints("% of 418) affected shaders").prints("LOST: 2\n");
    assert_eq!(ran.stdout.matches(":fragment (dropped from a pipeline").count(), 2);
    ran.prints("Only in AFTER, so not compared: VALU, SALU, VMEM, SMEM, VOPD, Inputs, Outputs.");
}

fn with_tables() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, [a, b, c]) in
        [("a.csv", [100, 10, 30]), ("b.csv", [80, 5, 33]), ("c.csv", [100, 10, 30])]
    {
        let rows = format!(
            "Database,Pipeline hash,Executable name,Instructions,VGPRs,Copies\n\
             db/doom.foz,a,Vertex Shader,{a},8,{b}\n\
             db/doom.foz,a,Fragment Shader,{b},8,0\n\
             db/quake.foz,b,Compute Shader,{c},{c},0\n"
        );
        sandbox.write(name, rows);
    }
    sandbox
}

#[test]
fn the_flags_of_report_fossil_work_after_the_files() {
    let sandbox = with_tables();
    let report = |flags: &str| sandbox.run(&format!("report a.csv b.csv {flags}")).exits(0);
    let first_under = |heading: &str, flags: &str| {
        let stdout = report(flags).prints(heading).stdout;
        let row = stdout.split_once(heading).unwrap().1.lines().nth(2).unwrap();
        row.split_whitespace().next().unwrap().replace('0', "")
    };
    report("--stats Instrs VGPRs").prints("Instrs: 140 -> 118").prints("VGPRs:").omits("Copies");
    report("--apps quake --hide-table").prints("Instrs: 30 -> 33").omits("Application");
    for (flags, heading, first) in [
        ("--rel-changes", "Relative improvements: Instrs", "doom/a:fragment"),
        ("--abs-changes Instrs", "Absolute improvements: Instrs", "doom/a:vertex"),
        ("--rel-small-changes VGPRs", "Small relative regressions: VGPRs", "quake/b:compute"),
        ("--affected", "Affected shaders", "doom/a:fragment"),
        ("--affected-apps", "Affected applications", "doom"),
        ("--worst VGPRs", "Worst shaders", "quake/b:compute"),
        ("--best Instrs", "Best shaders", "doom/a:fragment"),
    ] {
        assert_eq!(first_under(heading, flags), first, "{flags}");
    }
    sandbox.run("report a.csv --worst Instrs").exits(0).prints("Worst shaders");
    sandbox.run("report a.csv b.csv --stats Instr").exits(2).says("did you mean `Instrs`?");
}

#[test]
fn the_first_file_is_compared_with_each_of_the_others() {
    let ran = with_tables().run("report b.csv a.csv b.csv --gate").exits(1);
    let ran = ran.prints("== a.csv ==\n\nTotals:").prints("Gate: FAILED");
    ran.prints("== b.csv ==\n\nNo changes in 3 shaders.\n\nGate: passed\n");
}

#[test]
fn the_flags_of_report_py_work_on_logs() {
    let sandbox = Sandbox::new();
    for (name, counts) in [("before", [100, 200, 50, 80, 40]), ("after", [90, 170, 45, 60, 41])] {
        let lines = counts.iter().enumerate().map(|(index, count)| {
            let stage = if index == 0 { "VS" } else { "FS" };
            format!("shaders/a/{index}.shader_test - {stage} shader: {count} inst, 7 cycles\n")
        });
        sandbox.write(name, String::from_iter(lines));
    }
    let report = |flags: &str| sandbox.run(&format!("report before after {flags}")).exits(0);
    report("")
        .prints("instructions HURT:   a/4.shader_test:FS: 40 -> 41 (+2.50%)")
        .prints("total instructions in shared programs: 470 -> 406 (-13.62%)")
        .prints("helped: 4\nHURT: 1\nhelped stats (abs) min: 5 max: 30 mean: 16.25 median: 15")
        .prints("95% mean confidence interval for instructions value: -28.09 2.49")
        .prints("total cycles");
    report("-s -c").omits("4.shader_test").omits("total cycles");
    report("-m inst -S VS").prints("shared programs: 100 -> 90").omits("cycles");
}

#[test]
fn a_damaged_file_does_not_pass_the_gate() {
    let sandbox = with_tables();
    sandbox.write("c.csv", sandbox.read("a.csv").replace(",b,", ",1.4E+19,"));
    sandbox.run("report a.csv c.csv --gate").exits(2).says("c.csv:4: `Pipeline hash` is `1.4E+19`");
    sandbox.write("c.csv", sandbox.read("a.csv") + &sandbox.read("b.csv"));
    sandbox.run("report a.csv c.csv --gate").exits(2).says("as if it held two runs");
    sandbox.write("half/before.csv", sandbox.read("a.csv"));
    sandbox.run("report half --gate").exits(2).says("half has no after.csv");

    let (line, crash) = ("a.shader_test - FS shader: 9 inst\n", "\n => CRASHED <= while\n");
    sandbox.write("whole", line);
    for (log, place) in [([line, crash], "cut:3"), ([crash, line], "cut:2")] {
        sandbox.write("cut", log.concat());
        sandbox.run("report whole cut --gate").exits(2).says(&format!("{place}: the run crashed"));
    }
}

#[test]
fn a_renamed_executable_is_lost() {
    let sandbox = with_tables();
    sandbox.write("c.csv", sandbox.read("a.csv").replacen("ertex", "ertex2", 1));
    sandbox.run("report a.csv c.csv --gate").exits(1).prints("FAILED (lost)");
}

#[test]
fn a_stage_of_a_log_is_first_taken_by_its_exact_name() {
    let sandbox = Sandbox::new();
    for (name, spills) in [("before", 1), ("after", 2)] {
        let line = |stage| format!("a.shader_test - {stage} shader: 9 inst, {spills} spills\n");
        sandbox.write(name, line("VERT") + &line("BVERT"));
    }
    sandbox.run("report before after -S VERT").exits(0).prints("1 -> 2").omits("BVERT");
    sandbox.run("report before after -S vertex --gate").prints("2 -> 4").prints("Spills rose");
}

#[test]
fn a_format_without_a_place_for_the_verdict_gives_it_on_stderr() {
    let sandbox = with_tables();
    for format in ["commit", "csv"] {
        let ran = sandbox.run(&format!("report b.csv a.csv -q --gate --format {format}")).exits(1);
        assert!(!ran.stdout.contains("Gate"));
        ran.says("Gate: FAILED (Instrs, Copies)").says("doom/000000000000000a:vertex: 80 -> 100");
        assert_eq!(sandbox.run(&format!("report b.csv a.csv --format {format}")).stderr, "");
    }
    sandbox.run("report b.csv a.csv --accept Instrs").exits(0).says("nothing without --gate");
}

#[test]
fn the_ranking_of_one_file_obeys_its_flags_or_refuses_them() {
    let sandbox = with_tables();
    let worst = |flags: &str| sandbox.run(&format!("report a.csv {flags} --worst Instrs"));
    worst("-S FS").exits(0).prints(":fragment").omits(":vertex");
    worst("--apps quake").exits(0).prints("quake/").omits("doom/");
    worst("--apps quake dom").exits(2).says("did you mean `doom`?");
    worst("--json a.json").exits(2).says("only be printed as text");
    sandbox.write("shaderdiff.toml", "[better]\nInstrs = 'more'");
    assert!(worst("").stdout.lines().nth(2).unwrap().contains(":fragment"));
}

#[test]
fn a_target_without_an_answer_is_named() {
    let sandbox = Sandbox::new();
    let one = "Database,Pipeline hash,Executable name,VGPRs,Target\na.foz,a,compute,8,GFX10.3\n";
    sandbox.write("one.csv", one);
    sandbox.write("two.csv", format!("{one}a.foz,a,compute,8,GFX1100\n"));
    sandbox.run("report two.csv one.csv").exits(2).says("GFX1100: nothing compiled in AFTER");
}

#[test]
fn an_archive_is_not_taken_for_results() {
    let sandbox = with_tables();
    sandbox.write("a.foz", b"\x81FOSSILIZEDB\0\0\0\x06");
    sandbox.run("report a.foz a.csv").exits(2).says("a.foz: this is an archive of shaders");
}
