use clap::ValueEnum;
use serde_json::{Value, json};

use super::{assert_holds, gated, report, written};
use crate::compare::testing::{diff, shaders};
use crate::report::{Format, Listing, Report, View};
use crate::results::{self, Results, Row, Status};

/// Checks a value against the part of JSON Schema that ours uses, and that no field is undocumented.
fn check(value: &Value, schema: &Value, root: &Value) -> Result<(), String> {
    if let Some(path) = schema["$ref"].as_str() {
        return check(value, root.pointer(&path[1..]).unwrap(), root);
    }
    if let Some(choices) = schema["oneOf"].as_array() {
        let errors: Vec<_> =
            choices.iter().filter_map(|one| check(value, one, root).err()).collect();
        return if errors.len() + 1 == choices.len() { Ok(()) } else { Err(errors.join(" and ")) };
    }
    let has_type = |name: &Value| match name.as_str().unwrap() {
        "object" => value.is_object(),
        "array" => value.is_array(),
        "string" => value.is_string(),
        "integer" => value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        _ => value.is_null(),
    };
    let fits = match (&schema["enum"], &schema["type"]) {
        (Value::Array(choices), _) => choices.contains(value),
        (_, Value::Array(types)) => types.iter().any(has_type),
        (_, Value::Null) => false,
        (_, name) => has_type(name),
    };
    let mut required = schema["required"].as_array().into_iter().flatten();
    if !fits || value.is_object() && required.any(|key| value.get(key.as_str().unwrap()).is_none())
    {
        return Err(format!("{value} does not follow {schema}"));
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        let schema = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
        check(field, schema, root).map_err(|error| format!("{key}: {error}"))?;
    }
    value.as_array().into_iter().flatten().try_for_each(|item| check(item, &schema["items"], root))
}

pub fn assert_follows_schema(text: &str) {
    let schema = serde_json::from_str(include_str!("../../../docs/report.schema.json")).unwrap();
    check(&serde_json::from_str(text).unwrap(), &schema, &schema).unwrap();
    let undocumented = text.replacen("\"shaders\":", "\"new\":1,\"shaders\":", 1);
    assert!(check(&serde_json::from_str(&undocumented).unwrap(), &schema, &schema).is_err());
}

fn eventful() -> [Results; 2] {
    let before = ["10,0,1,ok,", "20,0,1,ok,", "30,0,1,ok,", "40,0,1,ok,", "5,0,1,ok,"];
    let after = ["9,2,ok,", "25,0,ok,", "31,0,ok,", "41.5,0,ok,", ",,crashed,SIGSEGV"];
    [
        shaders("Instructions,Scratch size,Extra,Status,Error", &before),
        shaders("Instructions,Scratch size,Status,Error", &after),
    ]
}

#[test]
fn json_follows_its_schema() {
    let [before, after] = eventful();
    assert_follows_schema(&written(&report(&before, &before), Format::Json));
    let text = written(&gated(&before, &after), Format::Json);
    assert_follows_schema(&text);
    let document: Value = serde_json::from_str(&text).unwrap();
    let target = &document["targets"][0];
    assert_eq!([&document["outcome"], &target["affected"]], [&json!("fail"), &json!(4)]);
    assert_eq!(
        target["changes"][0]["statistics"],
        json!({ "Scratch": { "before": 0, "after": 2 }, "Instrs": { "before": 10, "after": 9 } })
    );
    assert_eq!(target["unmatched"][0]["reason"], "crashed: SIGSEGV");
}

#[test]
fn csv_has_a_row_for_each_shader_that_changed() {
    let [before, after] = eventful();
    let text = written(&report(&before, &after), Format::Csv);
    let expected = [
        "Target,Database,Pipeline hash,Executable name,Name,Application,Change,Reason,Scratch before,\
         Scratch after,Scratch delta,Instrs before,Instrs after,Instrs delta",
        ",game.foz,0000000000000004,compute,,game,lost,crashed: SIGSEGV,0,,,5,,",
        ",game.foz,0000000000000000,compute,,game,mixed,,0,2,2,10,9,-1",
    ];
    assert_eq!((Vec::from_iter(text.lines().take(3)), text.lines().count()), (expected.into(), 6));
}

#[test]
fn junit_has_a_case_for_each_rule() {
    let [before, after] = eventful();
    let text = written(&gated(&before, &after), Format::Junit);
    assert_holds(&text, "<testsuites name=\"shaderdiff\" tests=\"6\" failures=\"3\" errors=\"0\">");
    assert_holds(&text, "name=\"Scratch\"><failure message=\"the total went 0 -&gt; 2 (+inf%)");
    assert_holds(&text, "name=\"wrong\"></testcase>");
}

#[test]
fn the_first_file_is_compared_with_each_of_the_others() {
    let sides = [("a", "8"), ("b", "8"), ("c", "4")]
        .map(|(name, vgprs)| shaders("VGPRs,Compiler", &[&format!("{vgprs},{name}")]));
    let diffs = sides[1..].iter().map(|after| diff(&sides[0], after)).collect();
    let report = Report::new(diffs, None, View::default()).unwrap();
    assert!(
        written(&report, Format::Text)
            .starts_with("== b ==\n\nNo changes in 1 shader.\n\n== c ==\n")
    );
    assert_holds(&written(&report, Format::Commit), "c:\nTotals from 1");
    assert_holds(&written(&report, Format::Csv), "\nc,,game.foz");
    assert_holds(&written(&report, Format::Junit), "name=\"shaderdiff c\"");
    assert_follows_schema(&written(&report, Format::Json));
}

/// `count` pipelines in as many databases, of which every third fails in AFTER.
fn named(count: u64, statistics: &[String], name: impl Fn(u64) -> String) -> [Results; 2] {
    [8, 16].map(|value| {
        let mut side = Results::new(&name(0));
        for index in 0..count {
            let name = &name(index);
            let fails = value == 16 && index % 3 == 2;
            let (status, error) = if fails { (Status::Failed, &**name) } else { (Status::Ok, "") };
            let row = Row { database: name, name, executable: name, target: "", ..Row::default() };
            side.push(&Row { pipeline_hash: index, status, error, ..row });
            for statistic in statistics.iter().filter(|_| !fails) {
                side.record(statistic, results::Value::Integer(value), false);
            }
        }
        side
    })
}

#[test]
fn markdown_always_fits_a_comment_and_says_what_it_cut() {
    for (count, statistics, length) in [(300, 1, 10), (150, 20, 2000), (3, 400, 500)] {
        let names = (1..statistics).map(|index| format!("{index:<<length$}"));
        let statistics = Vec::from_iter(names.chain(["VGPRs".into()]));
        let [before, after] = named(count, &statistics, |index| format!("{index:&<length$}"));
        let text = written(&gated(&before, &after), Format::Markdown);
        assert!(text.len() <= 65_536, "{} bytes", text.len());
        assert_holds(&text, "Gate: FAILED");
        assert_holds(&text, "to fit");
        assert_eq!(text.matches("<details>").count(), text.matches("</details>").count());
    }
}

const HOSTILE: &str =
    "=cmd|x <script>a()<\\script> `y` \"q\" 'r' @all \x1b[31m\u{202e}\n# [l](u) ```";

#[test]
fn damage_is_named_once_and_stays_text() {
    let mut side = shaders("VGPRs", &["8"]);
    side.provenance.damage = (0..7).map(|index| format!("{index}\x1b.frag:\n no good.")).collect();
    let report = gated(&side, &side);
    for &format in Format::value_variants() {
        assert!(!written(&report, format).contains('\x1b'), "{format:?}");
    }
    let text = written(&report, Format::Text);
    assert_holds(&text, "input: 4\\u{1b}.frag: | no good.\nDamaged input in 2 more places.\n");
    assert_eq!(report.warnings(), [""; 0]);
}

#[test]
fn names_stay_text_in_every_format() {
    let [before, after] =
        named(3, &["VGPRs".into(), HOSTILE.into()], |index| format!("{HOSTILE}{index}"));
    let mut report = gated(&before, &after);
    report.notes.push(HOSTILE.into());
    report.reproduce = Some("show {}".into());
    for wanted in report.wanted_listings() {
        let listing = |text: &str| Listing {
            assembly: format!("{text} </script>"),
            passes: vec![(HOSTILE.into(), text.into())],
            ..Listing::default()
        };
        report.add_listings(wanted.id, listing("s_nop"), listing(HOSTILE));
    }
    for &format in Format::value_variants() {
        let text = written(&report, format);
        assert_holds(&text, "=cmd");
        assert!(!text.contains(['\x1b', '\u{202e}']) && !text.contains("\n# ["), "{format:?}");
    }

    let text = written(&report, Format::Text);
    let command = text.lines().find_map(|line| line.split_once("first of these: ")).unwrap().1;
    let address = &report.blocks[0].verdict.as_ref().unwrap().findings[0].shaders[0].address;
    assert_eq!(shlex::split(command).unwrap(), ["show", address]);

    let csv = written(&report, Format::Csv);
    for record in csv::ReaderBuilder::new().has_headers(false).from_reader(csv.as_bytes()).records()
    {
        assert!(record.unwrap().iter().all(|cell| !cell.starts_with(['=', '@', '+'])));
    }

    let markdown = written(&report, Format::Markdown);
    let outside_fences = String::from_iter(markdown.split("````").step_by(2));
    for markup in ["<script", "cmd|", "`", "@all", "[l]"] {
        assert!(!outside_fences.contains(markup), "{markup} in\n{outside_fences}");
    }

    assert!(!written(&report, Format::Junit).contains("<script"));
    let html = written(&report, Format::Html);
    assert_eq!([html.matches("<script").count(), html.matches("</script").count()], [2, 2]);
}
