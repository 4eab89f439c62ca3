//! `llc` compiles each line of `arithmetic.txt`, and `opt` says what it must give, by folding it.

use std::fmt::Write;

use half::f16;

use super::bench::{ARGUMENTS, Bench, noise};
use crate::isa::tests::llvm;
use crate::isa::{decode_all, listing};
use crate::verify::emulator::float::{from_half, from_single};

const LANES: u32 = 24;

struct Case {
    source: &'static str,
    result: &'static str,
    code: &'static str,
    reference: &'static str,
    approximate: bool,
    /// Whether the sources are the same in all lanes, which calls for scalar instructions.
    uniform: bool,
}

fn cases(text: &'static str) -> Vec<Case> {
    let (mut cases, mut types) = (Vec::new(), "");
    for line in text.lines() {
        if let Some(list) = line.strip_prefix("for ") {
            types = list;
        } else if !line.is_empty() && !line.starts_with("//") {
            let (approximate, line) = (line.starts_with('~'), line.trim_start_matches('~'));
            let (code, reference) = line.split_once(" == ").unwrap_or((line, line));
            cases.extend(types.split(", ").map(|ty| {
                let (uniform, ty) = (ty.starts_with("uniform "), ty.trim_start_matches("uniform "));
                let (source, result) = ty.split_once(" -> ").unwrap_or((ty, ty));
                Case { source, result, code, reference, approximate, uniform }
            }));
        }
    }
    cases
}

/// A type's element, the bits of one, and how many there are.
fn layout(ty: &str) -> (&str, u32, u32) {
    let vector = ty.strip_prefix('<').and_then(|ty| ty.strip_suffix('>')?.split_once(" x "));
    let (count, element) = vector.unwrap_or(("1", ty));
    let bits = match element {
        "half" => 16,
        "float" => 32,
        "double" => 64,
        integer => integer[1..].parse().unwrap(),
    };
    (element, bits, count.parse().unwrap())
}

/// Edge cases, small values and noise, in that order of lanes.
fn source_bits(ty: &str, lane: u32, source: u32) -> u64 {
    const FLOATS: [f64; 9] = [0.0, 1.0, -1.0, 0.5, -2.5, 1.5, f64::INFINITY, f64::NAN, -0.0];
    let (element, bits, count) = layout(ty);
    let one = |index: u32| {
        let draw = |salt: u32| u64::from(noise(lane, 16 * salt + 4 * index + source));
        let (edge, small) = (lane < LANES / 3, lane < 2 * LANES / 3);
        let real = match () {
            _ if edge => FLOATS[draw(0) as usize % FLOATS.len()],
            _ if small => draw(0) as f64 / 3e9,
            _ => (draw(0) as f64 - 2e9) / 3e7,
        };
        let sign = 1u64 << (bits - 1);
        let value = match element {
            "half" => f16::from_f64(real).to_bits().into(),
            "float" => (real as f32).to_bits().into(),
            "double" => real.to_bits(),
            _ if edge => [0, 1, u64::MAX, sign, sign - 1][draw(0) as usize % 5],
            _ if small => draw(0) % 20,
            _ => draw(0) << 32 | draw(1),
        };
        (value & u64::MAX >> (64 - bits)) << (index * bits)
    };
    (0..count).map(one).sum()
}

impl Case {
    /// Instructions from the `i64` values `%a64`, `%b64` and `%c64` to `%r64`.
    fn expand(&self, line: &str) -> String {
        let total = |ty| layout(ty).1 * layout(ty).2;
        let (element, _, count) = layout(self.source);
        let mut text = String::new();
        for name in ["a", "b", "c"] {
            let (bits, cast) =
                (total(self.source), if total(self.source) < 64 { "trunc" } else { "bitcast" });
            _ = writeln!(text, "%{name}_bits = {cast} i64 %{name}64 to i{bits}");
            _ = writeln!(text, "%{name} = bitcast i{bits} %{name}_bits to {}", self.source);
        }
        for (index, instruction) in line.split("; ").enumerate() {
            _ = write!(text, "%{index} = ");
            for piece in instruction.split_inclusive([' ', ',', '(', ')']) {
                let word = piece.trim_end_matches([' ', ',', '(', ')']);
                _ = match (word, word.strip_prefix('#')) {
                    ("T", _) => write!(text, "{}", self.source),
                    ("R", _) => write!(text, "{}", self.result),
                    ("B", _) if count == 1 => write!(text, "i1"),
                    ("B", _) => write!(text, "<{count} x i1>"),
                    (_, Some(constant)) if count == 1 => write!(text, "{constant}"),
                    (_, Some(constant)) => write!(text, "splat ({element} {constant})"),
                    _ => write!(text, "{word}"),
                };
                text += &piece[word.len()..];
            }
            text.push('\n');
        }
        let (last, bits) = (line.matches("; ").count(), total(self.result));
        let cast = if bits < 64 { "zext" } else { "bitcast" };
        _ = writeln!(text, "%r_bits = bitcast {} %{last} to i{bits}", self.result);
        text + &format!("%r64 = {cast} i{bits} %r_bits to i64\n")
    }

    /// A uniform case takes the lanes' inputs one after another.
    fn shader(&self, index: usize) -> String {
        let (row, again) = match self.uniform {
            true => ("phi i32 [0, %entry], [%next, %body]", format!("icmp ult i32 %next, {LANES}")),
            false => ("add i32 %lane, 0", "icmp ne i32 0, 0".to_owned()),
        };
        let load = |(index, name)| {
            format!(
                "%at_{name} = getelementptr [8 x i64], ptr addrspace(4) %constants, i32 %row, i32 {index}
                 %{name}64 = load i64, ptr addrspace(4) %at_{name}\n"
            )
        };
        let loads: String = (0..).zip(["a", "b", "c"]).map(load).collect();
        format!(
            "define amdgpu_cs void @f{index}({ARGUMENTS}, i32 %lane) #0 {{
             entry: %constants = addrspacecast ptr addrspace(1) %inputs to ptr addrspace(4)
                br label %body
             body: %row = {row}
                {loads} {}
                %out = getelementptr [8 x i64], ptr addrspace(1) %outputs, i32 %row
                store i64 %r64, ptr addrspace(1) %out
                %next = add i32 %row, 1
                %again = {again}
                br i1 %again, label {}, label %end
             end: ret void }}\n",
            self.expand(self.code),
            if self.uniform { "%body" } else { "%end" },
        )
    }

    fn evaluation(&self, index: usize) -> String {
        let mut text = format!(
            "define internal i64 @f{index}(i64 %a64, i64 %b64, i64 %c64) alwaysinline {{
             entry: {} ret i64 %r64 }}
             define void @all{index}(ptr %out) {{\n",
            self.expand(self.reference)
        );
        for lane in 0..LANES {
            let [a, b, c] = [0, 1, 2].map(|source| source_bits(self.source, lane, source) as i64);
            _ = writeln!(text, "%r{lane} = call i64 @f{index}(i64 {a}, i64 {b}, i64 {c})");
            _ = writeln!(text, "store volatile i64 %r{lane}, ptr %out");
        }
        text + "ret void }\n"
    }

    fn accepts(&self, expected: u64, actual: u64) -> bool {
        let (element, bits, count) = layout(self.result);
        (0..count).all(|index| {
            let pair =
                [expected, actual].map(|all| all >> (index * bits) & u64::MAX >> (64 - bits));
            let ([expected, actual], epsilon) = match element {
                "half" => (pair.map(from_half), f16::EPSILON.into()),
                "float" => (pair.map(from_single), f32::EPSILON.into()),
                "double" => (pair.map(f64::from_bits), f64::EPSILON),
                _ => return pair[0] == pair[1],
            };
            let close = (expected - actual).abs() <= 4.0 * epsilon * expected.abs();
            expected == actual
                || (expected.is_nan() && actual.is_nan())
                || (self.approximate && close)
        })
    }
}

/// For each case and lane, the result, or `None` where LLVM says that it is undefined.
fn expectations(cases: &[Case]) -> Vec<Option<u64>> {
    let module: String =
        cases.iter().enumerate().map(|(index, case)| case.evaluation(index)).collect();
    let passes = "-passes=always-inline,function(instcombine<no-verify-fixpoint>)";
    let folded = llvm::output("opt", &["-S", "-mtriple=amdgcn", "-mcpu=gfx1030", passes], &module);
    let folded = String::from_utf8(folded).unwrap();
    let stores = folded.lines().filter_map(|line| line.trim().strip_prefix("store volatile i64 "));
    stores.map(|rest| rest.split(',').next()?.parse().ok().map(i64::cast_unsigned)).collect()
}

#[test]
pub fn compiled_arithmetic_gives_what_llvm_folds_it_to() {
    check(include_str!("arithmetic.txt"));
}

#[test]
pub fn inline_assembly_gives_what_the_manual_says() {
    check(include_str!("assembly.txt"));
}

fn check(text: &'static str) {
    let cases = cases(text);
    let expectations = expectations(&cases);
    assert_eq!(expectations.len(), cases.len() * LANES as usize);
    let shaders: String =
        cases.iter().enumerate().map(|(index, case)| case.shader(index)).collect();
    let binaries = Bench::compute(LANES).compile(&shaders);
    assert_eq!(binaries.len(), cases.len());

    let mut failures = String::new();
    for ((case, code), expected) in
        cases.iter().zip(binaries).zip(expectations.chunks(LANES as usize))
    {
        let mut bench = Bench::compute(if case.uniform { 1 } else { LANES });
        bench.fill(|lane, dword| {
            (source_bits(case.source, lane, dword / 2) >> (dword % 2 * 32)) as u32
        });
        let instructions = decode_all(&code, 64).unwrap_or_default();
        let check = || {
            if expected.iter().flatten().count() < LANES as usize / 4 {
                return Err("LLVM folds too few of the inputs".to_owned());
            }
            let outcome = bench.run(&code).map_err(|fault| fault.to_string())?;
            for (lane, expected) in (0..).zip(expected) {
                let Some(expected) = *expected else { continue };
                let [low, high] =
                    [0, 1].map(|dword| bench.output(&outcome, lane, dword).map(u64::from));
                let actual = low.zip(high).map(|(low, high)| high << 32 | low);
                if !actual.is_some_and(|actual| case.accepts(expected, actual)) {
                    let sources = [0, 1, 2].map(|source| source_bits(case.source, lane, source));
                    return Err(format!("{sources:x?} gives {actual:x?}, not {expected:x}"));
                }
            }
            Ok(())
        };
        if let Err(why) = check() {
            _ = writeln!(
                failures,
                "{}: {}: {why}\n{}",
                case.source,
                case.code,
                listing(&instructions)
            );
        }
    }
    assert!(failures.is_empty(), "{failures}");
}
