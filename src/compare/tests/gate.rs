use crate::compare::testing::{diff, results, shaders};
use crate::compare::{Accept, Gate, Origin, Policy, Verdict};
use crate::results::Results;

fn judge(policy: &str, accepts: &[&str], sides: &[Results; 2]) -> anyhow::Result<Verdict> {
    let accepts = accepts.iter().map(|text| match text.strip_prefix("trailer ") {
        Some(text) => Accept::parse(text, Origin::Commit("abc123".into())),
        None => Accept::parse(text, Origin::CommandLine),
    });
    let gate = Gate::new(&toml::from_str(policy)?, accepts.collect::<Result<_, _>>()?)?;
    gate.judge(&diff(&sides[0], &sides[1]))
}

/// Each finding's level and rule.
fn found(policy: &str, accepts: &[&str], sides: &[Results; 2]) -> String {
    let findings = judge(policy, accepts, sides).unwrap().findings;
    let named = findings.iter().map(|finding| format!("{:?} {}", finding.level, finding.rule));
    Vec::from_iter(named).join(", ")
}

fn pair(columns: &str, before: &[&str], after: &[&str]) -> [Results; 2] {
    [before, after].map(|rows| shaders(columns, rows))
}

#[test]
fn the_default_limits_hold_to_the_last_unit() {
    for (statistic, after, expected) in [
        ("VGPRs", "10010,1000", ""),
        ("VGPRs", "10011,1000", "Fail Instrs"),
        ("VGPRs", "10000,1010", ""),
        ("VGPRs", "10000,1011", "Fail VGPRs"),
        ("Code size", "10000,1011", "Fail CodeSize"),
        ("Copies", "9999,1011", "Warn Copies"),
        ("Branches", "9999,1100", "Warn Branches"),
        ("Branches", "9999,1101", "Fail Branches"),
        ("Spilled VGPRs", "9000,1001", "Fail SpillVGPRs"),
        ("Scratch size", "9000,1001", "Fail Scratch"),
        ("Spilled SGPRs", "10000,1001", "Fail SpillSGPRs"),
        ("Spilled SGPRs", "9999,2000", ""),
        ("Latency", "10000,9000", ""),
    ] {
        let sides = pair(&format!("Instructions,{statistic}"), &["10000,1000"], &[after]);
        assert_eq!(found("", &[], &sides), expected, "{statistic}: {after}");
    }
}

#[test]
fn percentages_are_over_the_affected_shaders() {
    assert_eq!(
        found("", &[], &pair("Instrs", &["100", "900000"], &["101", "900000"])),
        "Fail Instrs"
    );
}

#[test]
fn one_shader_fails_only_past_both_its_limits() {
    for (old, new, expected) in
        [("100", "200", ""), ("1000", "1250", ""), ("1000", "1251", "Fail Instrs")]
    {
        assert_eq!(found("", &[], &pair("Instrs", &[old, "9000"], &[new, "5000"])), expected);
    }
}

#[test]
fn only_after_can_fail() {
    for (before, after, expected) in [
        ("8,ok", "8,wrong", "Fail wrong"),
        ("8,wrong", "8,wrong", "Warn wrong"),
        ("8,wrong", "8,ok", ""),
        ("8,ok", ",unsupported", "Fail lost"),
        (",unsupported", ",crashed", "Fail lost"),
        (",crashed", ",timeout", "Warn lost"),
        (",crashed", "8,ok", ""),
        (",unsupported", ",unsupported", ""),
    ] {
        let sides = pair("Instrs,Status", &["1,ok", before], &["1,ok", after]);
        assert_eq!(found("", &[], &sides), expected, "{before} -> {after}");
    }
}

#[test]
fn a_dropped_stage_warns_and_a_dropped_statistic_fails() {
    let whole = || results("Instrs,VGPRs,Latency", "g 1 VS: 1,1,1\n g 1 FS: 1,1,1");
    for (after, expected) in [
        (results("Instrs,VGPRs,Latency", "g 1 VS: 1,1,1"), "Warn lost"),
        (results("Instrs,Latency", "g 1 VS: 1,1\n g 1 FS: 1,1"), "Fail lost"),
        (results("Instrs,VGPRs", "g 1 VS: 1,1\n g 1 FS: 1,1"), ""),
    ] {
        assert_eq!(found("", &[], &[whole(), after]), expected);
    }
}

#[test]
fn one_changed_shader_in_a_hundred_may_become_unverifiable() {
    for (skipped, expected) in [(1, ""), (2, "Fail unverified")] {
        let mut after = ["8,verified"; 100];
        after[..skipped].fill("8,skipped");
        assert_eq!(
            found("", &[], &pair("Instrs,Verification", &["9,verified"; 100], &after)),
            expected
        );
    }
}

#[test]
fn a_trade_is_accepted_up_to_its_ceiling() {
    let sides = pair("VGPRs,Copies", &["100,100"], &["103,100"]);
    for (accept, expected) in [
        ("vgprs", "Accepted VGPRs"),
        ("VGPRs=3%", "Accepted VGPRs"),
        ("VGPRs = 3", "Accepted VGPRs"),
        ("VGPRs=2.9%", "Fail VGPRs"),
        ("Copies", "Fail VGPRs"),
        ("trailer VGPRs=3%", "Accepted VGPRs"),
    ] {
        assert_eq!(found("", &[accept], &sides), expected, "{accept}");
    }
    let verdict = judge("", &["trailer VGPRs=3%"], &sides).unwrap();
    assert!(verdict.findings[0].message.ends_with("VGPRs=3% in the trailer of commit abc123"));
}

#[test]
fn a_policy_can_forbid_trailers() {
    let sides = pair("VGPRs", &["100"], &["103"]);
    let verdict = judge("trailers = false", &["trailer VGPRs"], &sides).unwrap();
    assert!(!verdict.passed() && verdict.notes[0].starts_with("The policy forbids trailers"));
    assert_eq!(verdict.remedy.unwrap(), "If this is a known trade: --accept VGPRs");
    assert_eq!(found("trailers = false", &["VGPRs"], &sides), "Accepted VGPRs");
}

#[test]
fn wrong_code_is_neither_accepted_nor_ignored() {
    let sides = pair("Instrs,Status", &["1,ok", "1,ok"], &["1,ok", "1,wrong"]);
    assert!(judge("", &["Wrong"], &sides).is_err());
    let verdict = judge("ignore = ['*']\nlost = 'allow'", &["lost"], &sides).unwrap();
    assert!(!verdict.passed() && verdict.remedy.is_none());
}

#[test]
fn a_policys_limits_stand_over_the_default_ones() {
    let side = |[vertex, fragment, other]: [&str; 3]| {
        let lines = format!(
            "d/a.foz 1 VS: {vertex},x\nd/a.foz 1 FS: {fragment},x\nd/b.foz 2 FS: {other},p[N=1]"
        );
        results("VGPRs,Subgroups per SIMD,Name", &lines)
    };
    let sides = [side(["100,8", "100,8", "100,8"]), side(["120,8", "100,8", "105,6"])];
    let vgprs = |rest: &str| format!("[[limit]]\nstatistic = 'VGPRs'\n{rest}\n");
    let loose = vgprs("total = '50%'");
    for (policy, expected) in [
        (String::new(), "Fail VGPRs"),
        (loose.clone(), ""),
        (vgprs("total = '1%'\naction = 'warn'"), "Warn VGPRs"),
        (vgprs("total = '50%'\napplication = 'a'"), "Fail VGPRs"),
        (vgprs("total = '50%'\napplication = '[ab]'"), ""),
        (loose.clone() + &vgprs("shader = '10%'\nstage = 'vertex'"), "Fail VGPRs"),
        (loose.clone() + &vgprs("shader = '10%'\nstage = 'fragment'"), ""),
        (loose.clone() + &vgprs("shader = '10%'\nfloor = 20"), ""),
        (loose + "[[limit]]\nstatistic = 'MaxWaves'\ntotal = 1", "Fail MaxWaves"),
        ("ignore = ['a/x:VS']".into(), "Fail VGPRs"),
        ("ignore = ['a/x:VS', 'p[N=1]']".into(), ""),
    ] {
        assert_eq!(found(&policy, &[], &sides), expected, "{policy}");
    }
}

#[test]
fn a_finding_names_the_worst_shaders_first() {
    let sides = pair("Instrs", &["100"; 7], &["101", "107", "103", "104", "105", "106", "102"]);
    let finding = judge("", &[], &sides).unwrap().findings.remove(0);
    assert_eq!(finding.message, "the total went 700 -> 728 (+4.00%); the limit is 0.1%");
    assert_eq!(finding.shaders[0].address, "game.foz/0000000000000001:compute");
    assert_eq!((&*finding.shaders[0].detail, finding.more_shaders), ("100 -> 107 (+7.00%)", 2));
}

#[test]
fn mistakes_in_a_policy_get_a_suggestion() {
    let sides = pair("VGPRs", &["1"], &["1"]);
    let limit = |rest: &str| format!("[[limit]]\nstatistic = 'VGPRs'\n{rest}");
    for (policy, hint) in [
        ("ignored = []".into(), "did you mean `ignore`?"),
        ("lost = 'wran'".into(), "did you mean `warn`?"),
        (limit("totl = 1"), "did you mean `total`?"),
        (limit("total = 1\nstage = 'fragmnet'"), "did you mean `fragment`?"),
        (limit("total = '-1%'"), "neither a percentage"),
        (limit(""), "needs `total`, `shader` or both"),
        ("[[limit]]\nstatistic = 'VPGRs'\ntotal = 1".into(), "did you mean `VGPRs`?"),
    ] {
        let message = format!("{:#}", judge(&policy, &[], &sides).err().unwrap());
        assert!(message.contains(hint), "{message}");
    }
    let message = format!("{:#}", judge("", &["Copis"], &sides).err().unwrap());
    assert!(message.contains("did you mean `Copies`?"), "{message}");
    assert_eq!(toml::from_str::<Policy>("").unwrap(), Policy::default());
}
