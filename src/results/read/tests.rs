use std::fs;

use proptest::prelude::*;

use super::*;
use crate::compare::{self, Gate, Policy};
use crate::corpus::testing::seeded;
use crate::report::{Format, Outcome, Report, View};
use crate::results::{Better, Row, Shard, Status, Value};

const CLEAN: &str = "\
Database,Pipeline type,Pipeline hash,Executable name,Subgroup size,Hash,VGPRs,Instructions
db/é.foz,GRAPHICS,ffffffffffffffff,vertex,64,18446744073709551615,32,12810
db/é.foz,GRAPHICS,00000000000012e4,fragment,64,46983865,24,77
";

const LOG: &str = "\
Compiling 2 shaders
shaders/game/1.shader_test - FS SIMD8 shader: 12 inst, 0 loops, 90 cycles, 1:2 spills:fills, \
scheduled with mode top-down, Promoted 0 constants, compacted 192 to 128 bytes.
shaders/game/2.shader_test - VS SIMD8 shader: 30 inst, 1 loops, 70 cycles, 0:0 spills:fills, \
scheduled with mode lifo, Promoted 0 constants, compacted 480 to 320 bytes.
Thread 0 took 1.50 seconds and compiled 2 shaders (not including SIMD16) with 1 GL context switches
";

/// Each row's identity and statistics, whatever the order and spelling of the columns.
fn contents(results: &Results) -> Vec<String> {
    let mut columns = Vec::from_iter(results.columns());
    columns.sort_by_key(|column| (column.statistic.rank, &column.statistic.key));
    let describe = |(index, row): (usize, Row)| {
        let cells = columns.iter().filter_map(|column| {
            Some(format!(" {}={}", column.statistic.name.to_lowercase(), column.get(index)?))
        });
        let pipeline =
            if row.name.is_empty() { format!("{:x}", row.pipeline_hash) } else { row.name.into() };
        format!("{} {pipeline} {}:{}", row.database, row.executable, String::from_iter(cells))
    };
    results.rows().enumerate().map(describe).collect()
}

fn read_text(text: impl AsRef<[u8]>) -> Vec<String> {
    contents(&parse(text).unwrap())
}

fn complaint(result: Result<Results>) -> String {
    format!("{:#}", result.err().expect("an error"))
}

fn each_line(edit: impl Fn(Vec<&str>) -> String) -> String {
    CLEAN.lines().map(|line| edit(line.split(',').collect()) + "\n").collect()
}

#[test]
fn every_cell_of_a_long_file_lands_in_its_row() {
    let kinds =
        ["7", "", "12345678", "123456789", "4294967295", "0.5", "\"31\"", "18446744073709551615"];
    let (mut file, mut expected) = (String::new(), Vec::new());
    for row in 0..5000 {
        // The header changes part-way, and has text between its statistics.
        let [one, other] = if row < 3001 { ["a", "b"] } else { ["c", "a"] };
        if row % 3001 == 0 {
            file += &format!("Database,{one},Pipeline hash,Executable name,{other},Input hash\n");
        }
        let (kind, input) = (kinds[row % kinds.len()], if row % 7 == 3 { "ab" } else { "" });
        file += &format!("d,{kind},{row:x},cs,{row},{input}\n");
        let mut cells = [(one, kind.replace('"', "")), (other, row.to_string())];
        cells.sort();
        let cells = cells.iter().filter(|(_, cell)| !cell.is_empty());
        let cells: String = cells.map(|(name, cell)| format!(" {name}={cell}")).collect();
        expected.push(format!("d {row:x} cs:{cells}"));
    }
    let mut results = parse(file).unwrap();
    assert_eq!(contents(&results), expected);
    results.retain(|row| row.pipeline_hash % 2 == 1);
    for (index, row) in results.rows().enumerate() {
        assert_eq!(results.known_input_hash(index), (row.pipeline_hash % 7 == 3).then_some(0xab));
    }
}

#[test]
fn a_clean_file_keeps_all_bits_of_its_hashes() {
    let expected = [
        "db/é.foz ffffffffffffffff vertex: vgprs=32 instrs=12810 subgroup size=64 hash=18446744073709551615",
        "db/é.foz 12e4 fragment: vgprs=24 instrs=77 subgroup size=64 hash=46983865",
    ];
    assert_eq!(read_text(CLEAN), expected);
}

#[test]
fn a_file_from_a_spreadsheet_or_from_windows_is_the_same() {
    let (header, rows) = CLEAN.split_once('\n').unwrap();
    let semicolons = CLEAN.replace(',', ";");
    let texts = [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', ", "),
        format!("sep=;\n{semicolons}"),
        semicolons.replace(";32;", ";32,0;"),
        CLEAN.replace(",32,", ",32.0,").replace("12810", "\"12,810\""),
        CLEAN.replace('\n', "\n,,,,,,,\n\n"),
        CLEAN.replace('\n', ",,\n"),
        format!("Results of Monday,,\n\n{CLEAN}"),
        format!("{}\n{rows}", header.to_uppercase().replace(' ', "-")),
        format!("```csv\n{CLEAN}```\n"),
        each_line(|cells| format!("\"{}\"", cells.join("\",\""))),
        each_line(|cells| Vec::from_iter(cells.into_iter().rev()).join(",")),
    ];
    let marked = format!("\u{feff}{CLEAN}");
    let utf16 = [u16::to_le_bytes, u16::to_be_bytes]
        .map(|bytes| Vec::from_iter(marked.encode_utf16().flat_map(bytes)));
    for bytes in texts.map(String::into_bytes).into_iter().chain(utf16) {
        assert_eq!(read_text(&bytes), read_text(CLEAN), "{}", bytes.escape_ascii());
    }
}

#[test]
fn the_guard_of_a_formula_comes_off_after_a_space_too() {
    for cell in ["'=db", " '=db"] {
        assert_eq!(parse(CLEAN.replace("db/é.foz", cell)).unwrap().row(0).database, "=db");
    }
}

#[test]
fn lost_information_is_named_with_its_file_and_line() {
    let (header, rows) = CLEAN.split_once('\n').unwrap();
    for (text, expected) in [
        (
            CLEAN.replace("18446744073709551615", "1.84467E+19"),
            "a.csv:2: `Hash` is `1.84467E+19`: a spreadsheet has rounded it",
        ),
        (
            CLEAN.replace("00000000000012e4", "1.20E+05"),
            "a.csv:3: `Pipeline hash` is `1.20E+05`: a spreadsheet has rounded it",
        ),
        (
            CLEAN.replace(',', ";").replace("12810", "12.810"),
            "a.csv:2: `Instructions` is `12.810`: that could be a fraction or thousands",
        ),
        (CLEAN.replace(",24,", ",#REF!,"), "a.csv:3: `VGPRs` is `#REF!`: that is not a number"),
        (CLEAN.replace(",24,77\n", ",2"), "a.csv:3: the last line is cut off"),
        (CLEAN.replace(",77\n", ",\"77"), "a.csv:3: the file is cut off inside a quoted cell"),
        (CLEAN.replace(",77", ",77,5"), "a.csv:3: the line has 9 cells"),
        (
            CLEAN.replace("Executable name", "Stage"),
            "a.csv:1: the header has no column `Executable name`",
        ),
        (
            CLEAN.replace("VGPRs", "Instrs"),
            "a.csv:1: the columns `Instrs` and `Instructions` are the same",
        ),
        (format!("{header}\n"), "a.csv:1: the file has a header and no rows"),
        (format!("{CLEAN}Total,,,,,,56,12887\n"), "a.csv:4: `Pipeline hash` is empty"),
        (rows.into(), "a.csv:1: a row of results with no header"),
        ("\n".into(), "a.csv:1: the file is empty"),
        ("hello\n".into(), "a.csv: not a results file"),
        (LOG[..LOG.find("70 cycles").unwrap()].into(), "a.csv:3: the last line is cut off"),
    ] {
        let message = complaint(parse(text));
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn a_last_number_that_may_have_lost_digits_does_not_pass_the_gate() {
    let (whole, gate) = (parse(CLEAN).unwrap(), Gate::new(&Policy::default(), Vec::new()).unwrap());
    let outcome = |text: &str| {
        let after = parse(text).unwrap();
        let diffs = vec![compare::testing::diff(&whole, &after)];
        Report::new(diffs, Some(&gate), View::default()).unwrap().outcome()
    };
    assert_eq!(outcome(CLEAN.trim_end()), Outcome::Pass);
    let Outcome::NoAnswer(why) = outcome(CLEAN.strip_suffix("7\n").unwrap()) else { panic!() };
    assert!(why.contains("a.csv:3: the last line may be cut off"), "{why}");
}

#[test]
fn an_endless_line_is_refused_at_the_limit() {
    let endless = |start: &str, byte| {
        let lines =
            Lines::new(std::io::Read::chain(start.as_bytes(), std::io::repeat(byte)), "a", 2);
        format!("{:#}", read_file(lines, &mut Results::default()).err().unwrap())
    };
    assert!(endless("", b'x').starts_with("a:1: the line is too long: the limit is 2 MiB"));
    let message = endless(&format!("{CLEAN}\""), b'\n');
    assert!(message.starts_with("a:4: a quote is not closed: the limit is 2 MiB"), "{message}");
}

#[test]
fn every_drivers_table_is_read_and_the_header_may_change() {
    let start = "Database,Pipeline type,Pipeline hash";
    let text = format!(
        "{start},PSO wall duration (ns),PSO duration (ns),Executable name,Subgroup size,Instruction Count,Max dispatch width,Source hash\n\
         anv.foz,GRAPHICS,1,900,800,SIMD16 fragment,16,41,32,0xdeadbeefdeadbeef\n\
         {start},Executable name,Subgroup size,Max Waves Per Core,Early preamble\n\
         turnip.foz,GRAPHICS,2,Binning VS,64,16,true\n\
         {start},Executable name,Subgroup size,Max warps/SM,Scheduler\n\
         nvk, new.foz,COMPUTE,0000000000000003,compute,32,48,list\n\
         {start},Executable name,Subgroup size,Cycles,Threads,Fills\n\
         panvk.foz,GRAPHICS,4,vertex,16,1.125,2,\n"
    );
    let expected = [
        "anv.foz 1 SIMD16 fragment: instrs=41 max dispatch width=32 subgroup size=16 pso duration (ns)=800 pso wall duration (ns)=900 source hash=16045690984833335023",
        "turnip.foz 2 Binning VS: maxwaves=16 subgroup size=64 early preamble=1",
        "nvk, new.foz 3 compute: max warps/sm=48 subgroup size=32 scheduler=list",
        "panvk.foz 4 vertex: cycles=1.125 threads=2 subgroup size=16",
    ];
    let results = parse(text).unwrap();
    assert_eq!(contents(&results), expected);
    let more = results.columns().iter().filter(|column| column.statistic.better == Better::More);
    assert_eq!(
        Vec::from_iter(more.map(|column| &column.heading)),
        ["Subgroup size", "Max dispatch width", "Max Waves Per Core", "Max warps/SM", "Threads"]
    );
}

#[test]
fn every_opengl_log_is_read() {
    assert_eq!(
        read_text(LOG)[0],
        "shaders/game 1.shader_test FS SIMD8: instrs=12 cycles=90 loops=0 spills=1 fills=2 scheduled=top-down"
    );
    assert_eq!(parse(LOG).unwrap().provenance.cpu_seconds, 1.5);
    for (message, expected) in [
        (
            "FRAG shader: 12 inst, 3 nops, 2 (ss), 16 waves",
            "FRAG: maxwaves=16 instrs=12 nops=3 (ss)=2",
        ),
        (
            "MESA_SHADER_VERTEX shader: 9 inst, 4 threads, 2 max-temps",
            "MESA_SHADER_VERTEX: instrs=9 threads=4 max-temps=2",
        ),
        ("CS shader: 9 inst, 1.500000 cycles", "CS: instrs=9 cycles=1.5"),
        (
            "Shader Stats: SGPRS: 16 Code Size: 40 Max Waves: 20 (PS, W64)",
            "PS: sgprs=16 codesize=40 maxwaves=20",
        ),
        ("Shader Stats: SGPRS: 16 Spilled VGPRs: 1", "shader: sgprs=16 spillvgprs=1"),
        ("type: 1, local: 0, gpr: 4, inst: 7", "FS: instrs=7 gpr=4 local=0"),
    ] {
        assert_eq!(read_text(format!("a b/1 - {message}\r\n")), [format!("a b 1 {expected}")]);
    }
}

fn one_row(hash: u64, name: &str) -> Results {
    let mut results = Results::new("builtin");
    let (database, executable, target) = ("db", "compute", "GFX10.3");
    results.push(&Row {
        database,
        pipeline_hash: hash,
        executable,
        name,
        target,
        ..Row::default()
    });
    results.record("VGPRs", Value::Integer(8), false);
    results
}

fn written(results: &Results) -> Vec<u8> {
    let mut bytes = Vec::new();
    results.write_csv(&mut bytes).unwrap();
    bytes
}

#[test]
fn what_is_written_is_read_back() {
    let mut results = one_row(1, "=cmd|' /C calc'!A0, \"x\"");
    let error = "line one\nline two";
    let failed = Row { pipeline_hash: 2, status: Status::Crashed, error, ..results.row(0) };
    let mut both = results.clone();
    both.push(&Row { input_hash: [7; 16], name: "'-1", ..failed });
    results = parse(written(&both)).unwrap();
    assert_eq!(Vec::from_iter(results.rows()), Vec::from_iter(both.rows()));
    assert_eq!(written(&results), written(&both));
}

#[test]
fn a_compiler_s_own_direction_is_read_back() {
    let mut results = one_row(1, "");
    results.record("Occupancy", Value::Integer(3), true);
    let read = parse(written(&results)).unwrap();
    let column = read.columns().iter().find(|column| column.heading == "Occupancy").unwrap();
    assert_eq!(column.statistic.better, Better::More);

    results.shard = Some(Shard { index: 1, count: 2, corpus: 7 });
    results.retain(|_| false);
    assert_eq!(parse(written(&results)).unwrap().shard, results.shard);
}

#[test]
fn what_cannot_be_a_count_is_refused() {
    for (cell, cause) in [("-5", "cannot be negative"), ("TRUE", "not a number")] {
        let message = complaint(parse(CLEAN.replace("12810", cell)));
        assert!(message.contains("a.csv:2") && message.contains(cause), "{message}");
    }
    assert_eq!(read_text(CLEAN.replace("12810", "0x320a")), read_text(CLEAN));
}

#[test]
fn a_row_that_runs_into_a_header_is_called_cut_off() {
    let message = complaint(parse(format!("{}{CLEAN}", &CLEAN[..CLEAN.len() - 6])));
    assert!(message.contains("a.csv:3: the row is cut off"), "{message}");
}

#[test]
fn a_folder_of_shards_has_to_be_one_whole_run() {
    let shard = |index, edit: fn(&mut Results)| {
        let mut results = one_row(u64::from(index), "");
        results.shard = Some(Shard { index, count: 3, corpus: 7 });
        edit(&mut results);
        written(&results)
    };
    let with_last = |last: &[Vec<u8>]| {
        let folder = tempfile::tempdir().unwrap();
        let files = [shard(1, |_| ()), shard(2, |results| results.retain(|_| false))];
        for (index, bytes) in files.iter().chain(last).enumerate() {
            fs::write(folder.path().join(format!("{index}.csv")), bytes).unwrap();
        }
        read(folder.path(), Side::After, 1)
    };
    let whole = with_last(&[shard(3, |_| ())]).unwrap();
    assert_eq!((whole.len(), whole.shard), (2, None));
    assert_eq!(parse(shard(3, |_| ())).unwrap().shard.unwrap().index, 3);
    for (last, cause) in [
        (vec![], "shard 3 of 3 is missing"),
        (vec![shard(3, |_| ()); 2], "shard 3 of 3 is doubled"),
        (vec![shard(3, |results| results.compiler = "other".into())], "its compiler is `other`"),
        (vec![shard(3, |results| results.filter = "--filter a".into())], "another filter"),
        (vec![shard(3, |results| results.shard.as_mut().unwrap().corpus = 8)], "another corpus"),
        (vec![shard(3, |results| results.shard.as_mut().unwrap().count = 4)], "one of 4, not of 3"),
        (vec![shard(3, |results| results.shard = None)], "not a shard of any run"),
    ] {
        let message = complaint(with_last(&last));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn the_folder_of_a_comparison_holds_both_sides() {
    let folder = tempfile::tempdir().unwrap();
    for (name, hash) in [("before.csv", 1), ("after.csv", 2), ("diff.csv", 3)] {
        fs::write(folder.path().join(name), written(&one_row(hash, ""))).unwrap();
    }
    assert_eq!(
        [Side::Before, Side::After].map(|side| contents(&read(folder.path(), side, 1).unwrap())),
        [["db 1 compute: vgprs=8"], ["db 2 compute: vgprs=8"]]
    );
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_damaged_file_gives_a_report_or_an_error_that_names_it(
        whole in prop::sample::select(vec![CLEAN.into(), LOG.into(), written(&one_row(1, "a,b"))]),
        damage in prop::collection::vec(
            (any::<prop::sample::Index>(), 0..4usize, "[-,;:\"\r\n .eE09]{0,3}|\\PC"),
            1..5,
        ),
    ) {
        let mut bytes = whole.clone();
        for (position, length, text) in damage {
            let start = position.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), text.bytes());
        }
        match parse(bytes) {
            Err(error) => prop_assert!(error.to_string().starts_with("a.csv")),
            Ok(damaged) => {
                let (whole, gate) = (parse(whole).unwrap(), Gate::new(&Policy::default(), vec![]).unwrap());
                if let Ok(diffs) = compare::diff(&whole, &damaged, &Default::default()) {
                    let report = Report::new(diffs, Some(&gate), View::default()).unwrap();
                    for &format in <Format as clap::ValueEnum>::value_variants() {
                        report.write(format, &mut std::io::sink()).unwrap();
                    }
                }
            }
        }
    }
}
