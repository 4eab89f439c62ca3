use crate::report::{Listing, write_assembly_diff};

fn listing(assembly: &str) -> Listing {
    Listing { assembly: assembly.into(), ..Listing::default() }
}

fn difference(before: &Listing, after: &Listing) -> String {
    let mut bytes = Vec::new();
    write_assembly_diff(before, after, false, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

const BEFORE: &str = "\
BB1:
\tglobal_load_dwordx2 v[0:1], v2, s[4:5] ; dc348000 00040002
\tv_mov_b32_e32 v3, v0
\tv_add_f32_e32 v0, v3, v1
\ts_cbranch_execnz BB1
";

#[test]
fn renumbering_does_not_hide_a_change() {
    let after = "BB7:\nglobal_load_dwordx2 v[4:5], v2, s[0:1]\nv_add_f32_e32 v4, v4, v5\ns_cbranch_execnz BB7";
    let before = Listing { pressure: vec![3, 4, 3, 1], ..listing(BEFORE) };
    let after = Listing { pressure: vec![3, 2, 1], ..listing(after) };
    let expected = "\
1 line removed, 0 added, 4 only renumbered (~).
The margin has the live VGPRs, before and after.
@@ 1 @@
~          BB7:
~   3   3    global_load_dwordx2 v[4:5], v2, s[0:1]
-   4        v_mov_b32_e32 v3, v0
~   3   2    v_add_f32_e32 v4, v4, v5
~   1   1    s_cbranch_execnz BB7
";
    assert_eq!(difference(&before, &after), expected);
}

#[test]
fn a_registers_file_and_width_are_no_renumbering() {
    for (old, new, expected) in [
        (" ; dc348000 00040002", "", "The assembly is the same."),
        ("v3", "v9", "Only the numbers of registers or labels differ, in 2 lines."),
        ("v3, v0", "v3, s0", "1 line removed, 1 added"),
        ("v[0:1]", "v[0:3]", "1 line removed, 1 added"),
    ] {
        let text = difference(&listing(BEFORE), &listing(&BEFORE.replace(old, new)));
        assert!(text.starts_with(expected), "{text}");
    }
}

#[test]
fn the_first_pass_that_differs_is_named() {
    let with = |passes: &[(&str, &str)]| Listing {
        passes: passes.iter().map(|&(name, text)| (name.into(), text.into())).collect(),
        ..listing(BEFORE)
    };
    let before = with(&[("select", "a"), ("allocate", "b"), ("waits", "c")]);
    for (after, pass) in [
        (with(&[("select", "a"), ("allocate", "x"), ("waits", "y")]), "allocate"),
        (with(&[("select", "a"), ("schedule", "x"), ("allocate", "y")]), "schedule"),
        (with(&[("select", "a"), ("same", "a"), ("allocate", "b"), ("waits", "y")]), "waits"),
    ] {
        let expected = format!("The sides first differ after the pass `{pass}`.");
        assert!(difference(&before, &after).starts_with(&expected), "{pass}");
        assert!(difference(&after, &before).starts_with(&expected), "{pass}");
    }
    assert!(!difference(&before, &with(&[("NIR", "x")])).contains("pass"));
}
