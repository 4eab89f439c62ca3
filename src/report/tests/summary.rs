use super::{assert_holds, gated, report, written};
use crate::compare::testing::{diff, results, shaders};
use crate::report::{Format, HelpedHurt, Outcome, Report, Series, View};

#[test]
fn the_block_for_a_commit_message() {
    let columns =
        "Widgets,Copies,Instructions,Subgroups per SIMD,Spilled VGPRs,LDS size,VGPRs,Target";
    let side = |rows: [&str; 3]| {
        let rows = rows.map(|row| format!("{row},GFX10.3"));
        shaders(columns, &rows.each_ref().map(String::as_str))
    };
    let before = side(["1,5,900000,10,0,4,8", "1,5,100000,10,0,0,8", "1,1,1,1,0,0,8"]);
    let after = side(["2,4,899999,14,3,0,8", "1,6,100000,8,0,0,8", "1,1,1,1,0,0,8"]);
    let expected = "\
Totals from 2 (66.67% of 3) affected shaders (GFX10.3):
SpillVGPRs: 0 -> 3 (+inf%)
LDS: 4 -> 0 (-100.00%)
MaxWaves: 20 -> 22 (+10.00%); split: +20.00%, -10.00%
Instrs: 1000000 -> 999999 (-0.00%)
Copies: 10 -> 10 (+0.00%); split: -10.00%, +10.00%
Widgets: 2 -> 3 (+50.00%)
";
    let report = report(&before, &after);
    assert_eq!(written(&report, Format::Commit), expected);
    let text = written(&report, Format::Text);
    assert!(text.starts_with("Totals:\nSpillVGPRs: 0 -> 3 (+inf%)\n"));
    assert_holds(&text, expected);
}

#[test]
fn no_changes_is_said_only_when_there_are_none() {
    let before = shaders("VGPRs,Hash", &["8,1", "8,2"]);
    assert_eq!(written(&report(&before, &before), Format::Text), "No changes in 2 shaders.\n");
    for (after, expected) in [
        (&["8,1", "8,3"][..], "The code changed, and no statistic did."),
        (&["8,1"], "LOST: 1"),
        (&["8,1", "8,2", "8,3"], "GAINED: 1"),
    ] {
        let text = written(&report(&before, &shaders("VGPRs,Hash", after)), Format::Text);
        assert_holds(&text, expected);
        assert!(!text.contains("No changes"), "{text}");
    }
}

#[test]
fn shaders_that_did_not_compile_are_counted_by_reason() {
    let side = shaders("VGPRs,Status,Error", &["8,ok,", ",unsupported,mesh", ",unsupported,mesh"]);
    let expected = "No changes in 1 shader.\n\n2 shaders did not compile on either side:\n  \
                    2 unsupported: mesh (such as game/0000000000000001:compute)\n";
    assert_eq!(written(&report(&side, &side), Format::Text), expected);
}

#[test]
fn choosing_statistics_narrows_the_display_and_not_the_gate() {
    let (before, after) = (shaders("Instrs,VGPRs", &["9,8"]), shaders("Instrs,VGPRs", &["8,16"]));
    let mut report = gated(&before, &after);
    report.blocks[0].shown = vec!["instrs".into()];
    report.view.heading = Some("fossil-db{target}:".into());
    assert_eq!(report.outcome(), Outcome::Fail);
    assert_eq!(
        written(&report, Format::Commit),
        "fossil-db:\nTotals from 1 (100.00% of 1) affected shaders:\nInstrs: 9 -> 8 (-11.11%)\n"
    );
}

#[test]
fn a_verdict_names_the_rule_the_shaders_and_the_command() {
    let side = |vgprs| results("VGPRs,Name", &format!("db 1 fragment: {vgprs},blur[N=2]"));
    let (before, after) = (side(8), side(16));
    let mut report = gated(&before, &after);
    report.reproduce = Some("shaderdiff show {} main .".into());
    let expected = "\
Gate: FAILED (VGPRs)
  fail VGPRs: the total went 8 -> 16 (+100.00%); the limit is 10%
    db/blur[N=2]:fragment: 8 -> 16 (+100.00%)
  To see the first of these: shaderdiff show 'db/blur[N=2]:fragment' main .
  If this is a known trade: --accept VGPRs, or the commit trailer \"Shaderdiff-Accept: VGPRs\"
";
    assert_holds(&written(&report, Format::Text), expected);
}

#[test]
fn a_long_name_follows_its_figures() {
    let name = "x".repeat(80);
    let [before, after] =
        [8, 16].map(|vgprs| results("VGPRs,Name", &format!("db 1 CS: {vgprs},{name}")));
    let text = written(&report(&before, &after), Format::Text);
    assert_holds(&text, &format!("\n      8     16     +8  +100.00%  db/{name}:CS\n"));
}

#[test]
fn wrong_code_fails_without_the_gate_and_heads_the_report() {
    let side = |last| shaders("VGPRs,Status,Error", &["8,ok,", last]);
    let (before, after) = (side("8,ok,"), side("8,wrong,word 3 differs"));
    let report = report(&before, &after);
    assert_eq!(report.outcome(), Outcome::Fail);
    assert!(
        written(&report, Format::Text)
            .starts_with("WRONG: 1\n  game/0000000000000001:compute (word 3 differs)")
    );
}

#[test]
fn a_part_of_a_run_says_so() {
    let filtered = shaders("VGPRs,Filter", &["8,--filter a*"]);
    assert_holds(
        &written(&gated(&filtered, &filtered), Format::Text),
        "Gate: passed, filtered by --filter a*",
    );
    let shard = shaders("VGPRs,Shard", &["8,2 of 4 from 1"]);
    assert_eq!(report(&shard, &shard).outcome(), Outcome::Pass);
    let Outcome::NoAnswer(why) = gated(&shard, &shard).outcome() else { panic!() };
    assert!(why.starts_with("shard 2 of 4 cannot be gated alone"));
}

#[test]
fn nothing_compiled_is_no_answer() {
    let side = shaders("VGPRs,Status", &[",unsupported"]);
    assert!(matches!(gated(&side, &side).outcome(), Outcome::NoAnswer(_)));
}

#[test]
fn a_changed_loop_count_sets_a_shader_aside() {
    let before = shaders("Instructions,Loops", &["10,1", "20,0"]);
    let after = shaders("Instructions,Loops", &["90,0", "15,0"]);
    let text = |ignore_loops| {
        let helped_hurt = Some(HelpedHurt { ignore_loops, ..HelpedHurt::default() });
        let view = View { helped_hurt, ..View::default() };
        written(&Report::new(vec![diff(&before, &after)], None, view).unwrap(), Format::Text)
    };
    assert_holds(&text(false), "total instructions in shared programs: 20 -> 15 (-25.00%)");
    assert_holds(&text(false), "total loops in shared programs: 1 -> 0 (-100.00%)");
    assert_holds(&text(true), "instructions HURT:   game/0000000000000000:compute: 10 -> 90");
}

#[test]
fn a_series_has_a_block_for_each_commit_and_a_plot() {
    let sides = ["100", "50", "75"].map(|instrs| shaders("Instrs", &[instrs]));
    let mut series = Series::default();
    series.push("a Halve", &gated(&sides[0], &sides[1]));
    series.push_failure(
        "b Break",
        "it does not build",
        crate::report::Outcome::NoAnswer(String::new()),
    );
    series.push("c Give back", &gated(&sides[1], &sides[2]));
    assert_eq!(series.curves()[0].points, [0.0, -50.0, -50.0, -25.0]);
    let written = |format| {
        let mut bytes = Vec::new();
        series.write(format, &gated(&sides[0], &sides[2]), &mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    };
    let head = "Totals from 1 (100.00% of 1) affected shaders:";
    assert_eq!(
        written(Format::Commit),
        format!(
            "a Halve\n{head}\nInstrs: 100 -> 50 (-50.00%)\n\nb Break\nSkipped: it does not build\n\n\
             c Give back\n{head}\nInstrs: 50 -> 75 (+50.00%)\n"
        )
    );
    assert_holds(&written(Format::Text), "█▁▁▅");
    assert_holds(&written(Format::Html), "<polyline");
    assert_holds(&written(Format::Csv), "c Give back,fails,,Instrs,50,75,50,75,0,1");
    assert_holds(&written(Format::Markdown), "| <code>b Break</code> | no answer | 0 | . |");
    assert_holds(&written(Format::Junit), "failures=\"1\" errors=\"1\"");
    super::formats::assert_follows_schema(&written(Format::Json));
}
