//! The page in headless Chromium. `page.js` uses it as a reader would, and notes what it sees.

use std::process::Command;

use serde_json::{Value, json};

use super::{gated, written};
use crate::compare::testing::results;
use crate::report::{Format, Listing};

/// Opens `page` with the reader's script after its own, and returns that script's notes.
fn browse(page: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let (file, script) = (folder.path().join("page.html"), include_str!("page.js"));
    std::fs::write(&file, format!("{page}<script>{script}</script>")).unwrap();
    let program = std::env::var("CHROMIUM").unwrap_or("chromium".into());
    let flags = "--headless --disable-gpu --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --disable-quic --dump-dom \
                 --blink-settings=preferredColorScheme=0";
    // SAFETY: the call has no conditions.
    let is_root = unsafe { libc::geteuid() } == 0;
    let output = Command::new(program)
        .args(flags.split(' '))
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(format!("file://{}", file.display()))
        .output()
        .expect("this test needs `chromium` (package chromium), or its path in CHROMIUM");
    let document = String::from_utf8_lossy(&output.stdout);
    let notes = document.split_once("<body>").and_then(|(_, body)| body.split_once("</body>"));
    let (notes, _) = notes.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    serde_json::from_str(&notes.replace("&lt;", "<").replace("&gt;", ">")).expect(notes)
}

#[test]
fn the_page_sorts_filters_and_opens_a_diff() {
    const HOSTILE: &str = "<img src=x onerror=alert(1)>";
    // Shader N goes from 1000 instructions to 900 + N, and shader 100 changes only its code.
    let side = |is_after: u32| {
        let line = |index: u32| {
            let name = if index == 7 { HOSTILE.into() } else { format!("n{index}") };
            let (application, stage) = (index % 3, ["vertex", "fragment"][index as usize % 2]);
            let instrs = [1000, 900 + index][is_after as usize];
            format!("db/app{application}.foz {index:x} {stage}: {instrs},{is_after},{name}\n")
        };
        results("Instructions,Hash,Name", &String::from_iter((0..250).map(line)))
    };
    let (before, after) = (side(0), side(1));
    let mut report = gated(&before, &after);
    for wanted in report.wanted_listings() {
        let listing = |assembly, pressure| Listing { assembly, pressure, passes: Vec::new() };
        let added = format!("v_mov_b32 v1, {}", wanted.pipeline_hash);
        let old = listing("v_add_f32 v0, v1, v2\ns_endpgm".into(), vec![3, 0]);
        let new = listing(format!("{added}\nv_add_f32 v3, v1, v2\ns_endpgm"), vec![2, 3, 0]);
        report.add_listings(wanted.id, old, new);
    }
    let expected = json!({
        "verdict": "Gate: FAILED (Instrs)",
        "at first": ["Showing 100 of 250 shaders", "n0"],
        "with more": ["Showing 200 of 250 shaders", "n0"],
        "sorted the other way": ["Showing 100 of 250 shaders", "n249"],
        "hurt": ["Showing 100 of 149 shaders", "n249"],
        "hurt in a stage of an application": ["Showing 24 of 24 shaders", "n244"],
        "with equal statistics": ["Showing 1 of 1 shader", "n100"],
        "by application": ["Showing 3 of 3 applications", "83"],
        "the slash key goes to": "Filter by name",
        "searched": ["Showing 1 of 1 shader", HOSTILE],
        "diff of": format!("app1/{HOSTILE}:fragment"),
        "diff": [
            ["", "", "2", "v_mov_b32 v1, 7"],
            ["3", "v_add_f32 v0, v1, v2", "3", "v_add_f32 v3, v1, v2"],
            ["0", "s_endpgm", "0", "s_endpgm"],
        ],
        "marked as renumbered": ["v0", "v3"],
        "the scatter plot is drawn": true,
        "background in dark mode": "rgb(13, 16, 23)",
        "images and requests": 0,
    });
    assert_eq!(browse(&written(&report, Format::Html)), expected);
}
