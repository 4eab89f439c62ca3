use crate::compare::spread::student_t;
use crate::compare::testing::{diff, results, shaders};
use crate::compare::{self, Conclusion, Diff, Fate, Options, Spread, application_names, stage};
use crate::results::{Better, Results};

fn refusal(before: &Results, after: &Results, options: &Options) -> String {
    format!("{:#}", compare::diff(before, after, options).err().expect("an error"))
}

fn fates(diff: &Diff) -> Vec<(String, Fate)> {
    let name = |event| {
        let shader = diff.shader_of(event);
        format!("{:x} {}", shader.row.pipeline_hash, shader.executable())
    };
    diff.events.iter().map(|event| (name(event), event.fate)).collect()
}

#[test]
fn databases_match_by_their_longest_suffix() {
    let before = results("VGPRs", "/home/a/db/x/g.foz 1 FS: 1\n /home/a/db/y/g.foz 1 FS: 2");
    let after = results("VGPRs", "db\\y\\g.foz 1 FS: 2\n ./x/g.foz 1 FS: 1");
    let diff = diff(&before, &after);
    assert_eq!((diff.pairs.len(), diff.affected.len(), diff.events.len()), (2, 0, 0));
}

#[test]
fn shaders_are_paired_and_ordered_whatever_the_order_of_the_rows() {
    // Hashes that are spread out, and others that all begin alike.
    let hash = |number: u64| number.wrapping_mul([0x9e37_79b9_7f4a_7c15, 1][number as usize % 2]);
    let line = |number: u64| format!("app{}.foz {:x} FS: {number}\n", number % 3, hash(number));
    let before = results("VGPRs", &String::from_iter((0..3000).map(line)));
    let after = results("VGPRs", &String::from_iter((0..3000).map(|at| line(at * 7 % 3000))));
    let diff = diff(&before, &after);
    assert_eq!((diff.pairs.len(), diff.affected.len(), diff.events.len()), (3000, 0, 0));
    let shaders = diff.pairs.iter().map(|&pair| diff.shader(pair));
    assert!(shaders.is_sorted_by_key(|shader| (shader.application, shader.row.pipeline_hash)));
    assert_eq!(diff.measures[0].all.after, 2999.0 * 1500.0);
}

#[test]
fn a_tie_between_databases_is_an_error() {
    let before = results("VGPRs", "x/g.foz 1 FS: 1\n y/g.foz 1 FS: 2");
    let after = results("VGPRs", "z/g.foz 1 FS: 2");
    let message = refusal(&before, &after, &Options::default());
    assert!(message.contains("z/g.foz matches x/g.foz and y/g.foz equally well"), "{message}");
}

#[test]
fn applications_get_the_shortest_names_that_differ() {
    let paths = ["db/a/bloom.f93c.1.foz", "db/a/hdr.1.foz", "db/a/hdr.2.foz", "db/b/post"];
    assert_eq!(application_names(&paths), ["a/bloom", "a/hdr.1", "a/hdr.2", "b/post"]);
    assert_eq!(application_names(&[r"C:\db\a\u{1b}b"]), [r"a\u{1b}b"]);
}

#[test]
fn a_shader_is_named_once() {
    let side = results(
        "VGPRs,Name",
        "db/bloom.1.foz a FS: 1,bloom/000000000000000a\n db/post b CS: 1,blur",
    );
    let diff = diff(&side, &side);
    let names = diff.pairs.iter().map(|&pair| diff.shader(pair).to_string());
    assert_eq!(Vec::from_iter(names), ["bloom/000000000000000a:FS", "post/blur:CS"]);
}

#[test]
fn old_and_new_radv_names_match() {
    let side = |names: [&str; 4]| {
        results("VGPRs", &String::from_iter(names.map(|name| format!("g 1 {name}: 8\n"))))
    };
    let before = side([
        "Vertex + Tessellation Control Shaders",
        "Tessellation Evaluation + Geometry Shader",
        "GS\u{a0}Copy Shader",
        "Fragment Shader",
    ]);
    let after = side([
        "fragment",
        "geometry copy",
        "tessellation evaluation + geometry",
        "vertex + tessellation control",
    ]);
    assert_eq!(diff(&before, &after).pairs.len(), 4);
}

#[test]
fn a_stage_is_found_under_any_drivers_name() {
    for executable in ["Fragment Shader", "FS SIMD16", "MESA_SHADER_FRAGMENT", "PS", "FRAG"] {
        assert!(stage::includes(executable, "fragment") && stage::includes(executable, "FS"));
        assert!(!stage::includes(executable, "vertex"));
    }
    assert!(stage::includes("vertex + geometry", "GS"));
    assert!(!stage::includes("FS SIMD16", "FS SIMD8"));
}

#[test]
fn rows_with_one_identity_are_all_kept() {
    let before = results("VGPRs", "g 1 any hit: 8\n g 1 any hit: 16\n g 1 any hit: 24");
    let after = results("VGPRs", "g 1 any hit: 8\n g 1 any hit: 32");
    let diff = diff(&before, &after);
    let totals = diff.measure("VGPRs").unwrap().all;
    assert_eq!((totals.before, totals.after), (24.0, 40.0));
    assert_eq!(diff.events.len(), 1);
    assert!(diff.notes[0].starts_with("BEFORE repeats an identity in 2 rows"));
}

#[test]
fn a_hash_affects_a_shader_and_noise_does_not() {
    let columns = "VGPRs,Hash,Driver pipeline hash,PSO duration (ns)";
    let before = shaders(columns, &["8,18446744073709551615,1,10", "8,5,1,10"]);
    let after = shaders(columns, &["8,18446744073709551614,1,10", "8,5,2,99"]);
    let diff = diff(&before, &after);
    assert_eq!(Vec::from_iter(diff.affected.iter().map(|pair| pair.after)), [0]);
    assert_eq!(diff.direction(diff.affected[0]), "code_only");
    assert_eq!(diff.measures.len(), 1);
}

#[test]
fn a_statistic_that_one_side_lacks_is_not_zero() {
    let before = shaders("VGPRs,Copies", &["8,5", "8,7"]);
    let after = shaders("VGPRs,Copies,VALU", &["8,,3", "8,7,3"]);
    let diff = diff(&before, &after);
    assert!(diff.affected.is_empty());
    assert_eq!(diff.measure("Copies").unwrap().all.before, 7.0);
    let gaps = diff.gaps.iter().map(|gap| (&*gap.statistic.name, gap.only_before, gap.only_after));
    assert_eq!(Vec::from_iter(gaps), [("Copies", 1, 0), ("VALU", 0, 2)]);
}

#[test]
fn every_shader_outside_the_sums_has_a_fate() {
    let columns = "VGPRs,Status";
    let before = results(
        columns,
        "g 1 vertex: 8,ok\n g 1 fragment: 8,ok\n g 2 compute: 8,ok\n g 3 compute: ,unsupported
         g 4 compute: ,unsupported\n g 5 compute: 8,ok\n g 6 compute: 8,wrong\n g 7 compute: 8,wrong
         g 8 compute: ,crashed\n g 9 compute: 8,ok\n g b compute: 8,ok",
    );
    let after = results(
        columns,
        "g 1 vertex: 8,ok\n g 2 compute: ,timeout\n g 3 compute: 8,ok\n g 4 compute: ,crashed
         g 5 compute: 8,wrong\n g 6 compute: 8,ok\n g 7 compute: 8,wrong\n g 8 compute: ,failed
         g a compute: 8,ok\n g b compute: ,ok",
    );
    let expected = [
        ("1 fragment", Fate::Dropped),
        ("2 compute", Fate::Lost),
        ("3 compute", Fate::Gained),
        ("4 compute", Fate::NewlyFailing),
        ("5 compute", Fate::Wrong),
        ("6 compute", Fate::Fixed),
        ("7 compute", Fate::StillWrong),
        ("8 compute", Fate::Uncompiled),
        ("9 compute", Fate::Lost),
        ("a compute", Fate::Gained),
        ("b compute", Fate::Lost),
    ];
    assert_eq!(fates(&diff(&before, &after)), expected.map(|(name, fate)| (name.into(), fate)));
}

#[test]
fn a_baseline_speaks_only_for_unedited_shaders() {
    let before = shaders("VGPRs,Input hash", &["8,aa", "8,bb", "8,cc"]);
    let after = shaders("VGPRs,Input hash", &["9,aa", "99,b2"]);
    let options = Options { baseline: true, ..Options::default() };
    let diff = compare::diff(&before, &after, &options).unwrap().remove(0);
    assert_eq!(diff.measure("VGPRs").unwrap().all.after, 9.0);
    let expected = [("1 compute".into(), Fate::Edited), ("2 compute".into(), Fate::OnlyInBaseline)];
    assert_eq!(fates(&diff), expected);
}

#[test]
fn each_target_gets_a_diff_and_an_unnamed_one_matches_any() {
    let named = results("VGPRs,Target", "g 1 CS: 8,GFX10.3\n g 1 CS: 16,GFX1100");
    let unnamed = results("VGPRs", "g 1 CS: 8");
    let affected = |options: &Options| -> Vec<_> {
        let diffs = compare::diff(&unnamed, &named, options).unwrap();
        diffs.into_iter().map(|diff| (diff.target, diff.affected.len())).collect()
    };
    assert_eq!(affected(&Options::default()), [("GFX10.3".into(), 0), ("GFX1100".into(), 1)]);
    let options = Options { target: Some("GFX1100".into()), ..Options::default() };
    assert_eq!(affected(&options), [("GFX1100".into(), 1)]);
}

#[test]
fn sides_with_nothing_in_common_are_refused() {
    let before = results("VGPRs,Target", "g 1 CS: 8,GFX10.3");
    for (after, cause) in [
        (results("VGPRs,Target", "g 1 CS: 8,GFX11"), "BEFORE is for GFX10.3, and AFTER for GFX11"),
        (results("VGPRs", "g 2 CS: 8"), "no shader in common: BEFORE starts with pipeline"),
        (results("Sends", "g 1 CS: 8"), "no statistic in common"),
    ] {
        let message = refusal(&before, &after, &Options::default());
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn the_configuration_says_which_way_is_better() {
    let (before, after) = (shaders("Occupancy", &["4"]), shaders("Occupancy", &["8"]));
    assert_eq!(diff(&before, &after).measures[0].all.hurt, 1);
    let better =
        |name: &str| Options { better: [(name.into(), Better::More)].into(), ..<_>::default() };
    let diffs = compare::diff(&before, &after, &better("occupancy")).unwrap();
    assert_eq!(diffs[0].measures[0].all.helped, 1);
    assert!(refusal(&before, &after, &better("Ocupancy")).contains("did you mean `Occupancy`?"));
    assert!(compare::diff(&before, &after, &better("Of another driver")).is_ok());
}

#[test]
fn applications_and_stages_can_be_chosen() {
    let side = results("VGPRs", "d/a.foz 1 VS: 1\n d/a.foz 1 FS: 2\n d/bloom.foz 1 FS: 4");
    let choose = |application: &str| Options {
        applications: vec![application.into()],
        stage: Some("fragment".into()),
        ..Options::default()
    };
    let diff = compare::diff(&side, &side, &choose("a")).unwrap().remove(0);
    assert_eq!(diff.measures[0].all.before, 2.0);
    assert_eq!(diff.filters, ["--apps a", "--stage fragment"]);
    assert!(refusal(&side, &side, &choose("blom")).contains("did you mean `bloom`?"));
}

#[test]
fn the_spread_is_that_of_the_changed_shaders() {
    let before = shaders("Instrs", &["100", "200", "50", "80", "40", "7"]);
    let after = shaders("Instrs", &["90", "170", "45", "60", "41", "7"]);
    let diff = diff(&before, &after);
    let spread = Spread::new(&diff.measures[0], diff.pairs.iter().copied());
    let helped = spread.helped.unwrap();
    let sizes = |sizes: compare::Sizes| [sizes.min, sizes.max, sizes.mean, sizes.median];
    assert_eq!(sizes(helped.absolute), [5.0, 30.0, 16.25, 15.0]);
    assert_eq!(sizes(helped.percent), [10.0, 25.0, 15.0, 12.5]);
    // The changes have a mean of -12.8 and a variance of 151.7.
    assert_eq!(format!("{:.3?}", spread.interval.unwrap()), "[-28.093, 2.493]");
    assert_eq!(spread.conclusion, Conclusion::Inconclusive);
}

#[test]
fn students_t_agrees_with_the_tables() {
    for (degrees, quantile) in [(3, 3.1824), (11, 2.2010), (30, 2.0423), (1000, 1.9623)] {
        assert!((student_t(degrees) - quantile).abs() < 1e-4, "{degrees}");
    }
}
