use std::fmt::Write;

use super::division::divide;
use super::simplify::evaluate;
use super::{early, late};
use crate::backend::ir::{
    Alu, Builder, FloatRules, Function, Node, Op, Shader, Type, Value, validate,
};
use crate::backend::{Error, Options, Result, spirv};
use crate::corpus::testing;
use crate::isa::abi::{FloatMode, SgprInput};
use crate::pipeline::{Pipeline, Stage};

/// Reads and optimizes a stage, with the validator after every pass.
pub fn optimized(stage: &Stage, pipeline: &Pipeline, options: &Options) -> Result<Shader> {
    let mut check = |pass, function: &Function| {
        validate(function).map_err(|problem| Error::Internal { pass, problem })
    };
    let mut shader = spirv::read(stage, pipeline, options)?;
    check("read", &shader.function)?;
    early(&mut shader, options, &mut check)?;
    late(&mut shader, options, &mut check)?;
    Ok(shader)
}

const PRELUDE: &str = "#version 460
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Results { int r[]; };
layout(binding = 1) readonly buffer Sources { int s[]; };
layout(binding = 2) uniform Constants { ivec4 c[8]; };
layout(binding = 3) uniform sampler2D textures[];
layout(binding = 4) buffer Halves { float16_t h[]; };
shared int tile[256];
#define lane int(gl_LocalInvocationID.x)
";

pub fn compute(body: &str) -> Pipeline {
    testing::glsl(&[("comp", &format!("{PRELUDE}void main() {{ {body} }}"))])
}

/// The final IR of a compute shader, under `key=value` settings.
pub struct Listing(String);

impl Listing {
    pub fn of(pipeline: &Pipeline, settings: &[&str]) -> Self {
        let mut options = Options::default();
        for (key, value) in settings.iter().filter_map(|setting| setting.split_once('=')) {
            options.set(key, value).unwrap();
        }
        Self(optimized(&pipeline.stages[0], pipeline, &options).unwrap().function.to_string())
    }

    /// Asserts how many lines contain each text.
    #[track_caller]
    pub fn has(&self, expected: &[(usize, &str)]) {
        let count = |text| self.0.lines().filter(|line| line.contains(text)).count();
        let found: Vec<_> = expected.iter().map(|&(_, text)| (count(text), text)).collect();
        assert_eq!(found, expected, "in\n{}", self.0);
    }

    /// How deep the first line with this text is nested.
    fn depth(&self, text: &str) -> usize {
        let line = self.0.lines().find(|line| line.contains(text));
        let line = line.unwrap_or_else(|| panic!("no {text} in\n{}", self.0));
        (line.len() - line.trim_start().len()) / 2
    }
}

fn listing(body: &str) -> Listing {
    Listing::of(&compute(body), &[])
}

#[test]
fn counted_loops_are_unrolled_even_if_they_may_end_early_or_count_from_an_outer_one() {
    let nested = compute(
        "int sum = 0;
        for (int i = 0; i < 3; i++) for (int j = i; j < 3; j++) sum = findLSB(sum + lane);
        for (float x = 1; x < 8; x *= 2) { if (sum > 9) break; sum = bitCount(sum + lane); }
        r[lane] = sum;",
    );
    Listing::of(&nested, &[]).has(&[(0, "loop"), (6, "TrailingZeros"), (3, "BitCount")]);
    Listing::of(&nested, &["opt.unroll=off"]).has(&[(3, "loop")]);
}

#[test]
fn unrolling_heeds_hints_and_limits() {
    listing(
        "int sum = lane;
        for (int i = 0; i < 100; i++) sum = findLSB(sum + 1);
        [[dont_unroll]] for (int i = 0; i < 2; i++) sum = bitfieldReverse(sum + 1);
        [[unroll]] for (int i = 0; i < 100; i++) sum = bitCount(sum + 1);
        r[lane] = sum;",
    )
    .has(&[(2, "loop"), (1, "TrailingZeros"), (1, "BitReverse"), (100, "BitCount")]);
}

#[test]
fn a_loop_around_one_that_stays_is_not_unrolled() {
    listing("[[unroll]] for (int i = 0; i < 4; i++) for (int x = s[i]; x > 0; x = s[x]) r[i]++;")
        .has(&[(2, "loop")]);
}

#[test]
fn a_loop_gets_the_allowance_for_arrays_only_through_its_own_counter() {
    let loops = |index, count| {
        let work = "x = bitCount(x + lane);".repeat(60);
        let body = format!(
            "int a[64], x = lane;
            for (int i = 0; i < 8; i++) {{
                for (int j = 0; j < 4; j++) a[{index}] = x + j;
                x += a[3]; {work}
            }}
            r[lane] = x;"
        );
        listing(&body).has(&[(count, "loop")]);
    };
    loops("j", 1);
    loops("4 * i + j", 0);
}

#[test]
fn what_follows_an_endless_loop_is_dropped() {
    listing(
        "int step = 0, x = lane;
        while (x < c[0].x) { for (int i = 0; i < 4; i += step) tile[x] = i; x = bitCount(s[x]); }
        r[lane] = x;",
    )
    .has(&[(0, "BitCount"), (2, "Store")]);
}

#[test]
fn short_circuits_become_one_operation() {
    listing("int x = s[lane]; r[lane] = int(x >= 5 || x * lane == 3);")
        .has(&[(0, "Bool = Select"), (0, "if ")]);
}

#[test]
fn uniform_halfwords_are_loaded_as_dwords() {
    listing("int i = c[0].x; r[lane] = int(h[i] + h[i + 1] + h[i + 2] + h[i + 3]);")
        .has(&[(2, "Tuple(2) = Load"), (0, "narrow_bytes: 2")]);
    listing("r[lane] = int(h[lane]);").has(&[(1, "narrow_bytes: 2")]);
}

#[test]
fn an_array_lives_where_its_indices_and_size_suggest() {
    let array = |length: u32, index: &str| {
        let mut fill = String::new();
        (0..length).for_each(|i| _ = write!(fill, "a[{i}] = lane + {i};"));
        compute(&format!("int a[{length}]; {fill} r[lane] = a[{index}];"))
    };
    let places = |pipeline: &Pipeline,
                  settings: &[&str],
                  [selects, registers, loops, scratch]: [usize; 4]| {
        let expected = [
            (selects, "Select"),
            (registers, "ArrayGet"),
            (loops, "loop"),
            (scratch, "Load(Access { space: Scratch"),
        ];
        Listing::of(pipeline, settings).has(&expected);
    };
    places(&array(12, "5"), &[], [0, 0, 0, 0]);
    places(&array(12, "c[0].x"), &[], [0, 1, 0, 0]);
    places(&array(80, "c[0].x"), &[], [0, 0, 0, 1]);
    let divergent = array(12, "s[lane]");
    places(&divergent, &[], [11, 0, 0, 0]);
    places(&divergent, &["arrays=registers"], [0, 1, 1, 0]);
    places(&divergent, &["arrays=scratch"], [0, 0, 0, 1]);
}

#[test]
fn a_constant_table_is_stored_once_without_its_constant_columns() {
    let pipeline = compute(
        "const ivec2 table[5] = { {3, 7}, {1, 7}, {4, 7}, {1, 7}, {5, 7} };
        r[lane] = table[s[lane]].x * table[c[0].x].x * table[lane].y;",
    );
    Listing::of(&pipeline, &[]).has(&[(2, "ConstantData"), (1, "Store")]);
    let shader = optimized(&pipeline.stages[0], &pipeline, &Options::default()).unwrap();
    let firsts: Vec<u8> =
        shader.constant_data.iter().copied().step_by(4).filter(|&byte| byte != 7).collect();
    assert_eq!(firsts, [3, 1, 4, 1, 5]);
}

#[test]
fn a_table_is_not_copied_for_each_look_up() {
    let table = (0..2000).map(|n| (n * n).to_string()).collect::<Vec<_>>().join(", ");
    let pipeline = compute(&format!(
        "const int table[] = {{ {table} }};
        [[unroll]] for (int i = 0; i < 100; i++) tile[i] = table[i + lane] + table[i];"
    ));
    Listing::of(&pipeline, &["limit.instructions=10000"]).has(&[(0, "loop"), (0, "Fill")]);
}

#[test]
fn only_a_descriptor_that_may_differ_between_lanes_gets_a_loop() {
    let sample =
        |index| listing(&format!("r[lane] = int(textureLod(textures[{index}], vec2(0), 0).y);"));
    sample("nonuniformEXT(lane)").has(&[(1, "loop"), (1, "ReadFirstLane"), (1, "channels: 2,")]);
    sample("nonuniformEXT(c[0].x)").has(&[(0, "loop"), (0, "ReadFirstLane")]);
    sample("s[lane]").has(&[(0, "loop"), (1, "ReadFirstLane")]);
}

#[test]
fn small_branches_become_selections_unless_they_touch_memory() {
    let pipeline = compute(
        "int x = s[lane];
        if (x > 3) { x = x * 5 + c[1].y; if (x > 99) x -= lane; }
        if (x > 7) x = s[x];
        r[lane] = x;",
    );
    Listing::of(&pipeline, &[]).has(&[(1, "if "), (2, "Select")]);
    Listing::of(&pipeline, &["opt.flatten=off"]).has(&[(3, "if ")]);
}

#[test]
fn a_stored_value_is_forwarded_until_something_may_have_changed_it() {
    let loads = |between, count| {
        let body = format!("tile[lane] = s[lane]; {between} r[lane] = tile[lane];");
        listing(&body).has(&[(count, "Load(Access { space: Shared")]);
    };
    loads("tile[lane + 64] = 1; r[0] = 1;", 0);
    loads("tile[c[0].x] = 1;", 1);
    loads("if (lane > 3) tile[lane] = 1;", 1);
    loads("barrier();", 1);
}

#[test]
fn code_moves_out_of_loops_and_into_branches() {
    let pipeline = compute(
        "int x = s[lane], late = bitfieldReverse(x);
        while (x < 999) x += bitCount(c[0].x) + s[x];
        if (x > 1000) r[lane] = late;",
    );
    let depths =
        |settings| ["BitCount", "BitReverse"].map(|op| Listing::of(&pipeline, settings).depth(op));
    assert_eq!(depths(&[]), [0, 1]);
    assert_eq!(depths(&["opt.hoist=off", "opt.sink=off"]), [1, 0]);
}

#[test]
fn adjacent_accesses_are_merged() {
    let pipeline = compute(
        "ivec4 v = ivec4(s[4 * lane - 1], s[4 * lane], s[4 * lane + 1], s[4 * lane + 2]) + c[2] * c[3];
        r[lane] = v.x; r[lane + 2] = v.z; r[lane + 1] = v.y + v.w;
        h[2 * lane] = float16_t(v.x); h[2 * lane + 1] = float16_t(v.y);",
    );
    Listing::of(&pipeline, &[]).has(&[
        (1, "Tuple(4) = Load"),
        (1, "Tuple(8) = Load"),
        (2, "Load"),
        (2, "Store"),
        (1, "Pack"),
    ]);
    Listing::of(&pipeline, &["opt.merge=off"]).has(&[(12, "Load"), (5, "Store")]);
}

#[test]
fn accesses_do_not_merge_across_one_that_may_overlap() {
    listing("int x = r[lane]; r[c[0].x] = 1; tile[lane] = x + r[lane + 1];")
        .has(&[(0, "Tuple(2)")]);
    listing("r[lane] = 1; tile[lane] = r[c[0].x]; r[lane + 1] = 2;").has(&[(0, "Tuple(2)")]);

    let mut wrapping = compute("int i = s[lane]; r[lane] = s[i - 1] + s[i];");
    Listing::of(&wrapping, &[]).has(&[(1, "Tuple(2)")]);
    wrapping.robust_buffer_access = true;
    Listing::of(&wrapping, &[]).has(&[(0, "Tuple(2)")]);
}

/// Runs arithmetic and loops for one lane. Push constant `n` is `inputs[n]`.
pub fn run(function: &Function, inputs: &[u64]) -> Vec<u64> {
    fn region(
        function: &Function,
        nodes: &[Node],
        inputs: &[u64],
        bits: &mut [u64],
    ) -> Option<Vec<u64>> {
        for node in nodes {
            match node {
                Node::Inst(value) => bits[value.index()] = inst(function, *value, inputs, bits),
                Node::Break(leave) if bits[leave.condition.index()] == 0 => {}
                Node::Break(leave) => {
                    return Some(leave.values.iter().map(|value| bits[value.index()]).collect());
                }
                Node::Loop(repeat) => {
                    let mut iterate = |side: usize| {
                        let before = bits.to_vec();
                        repeat.phis.iter().for_each(|phi| {
                            bits[phi.result.index()] = before[phi.sources[side].index()]
                        });
                        region(function, &repeat.body, inputs, bits)
                    };
                    let results = (0..).find_map(|iteration| iterate(iteration.min(1))).unwrap();
                    repeat
                        .exits
                        .iter()
                        .zip(results)
                        .for_each(|(exit, result)| bits[exit.index()] = result);
                }
                Node::If(_) => panic!("an if"),
            }
        }
        None
    }

    fn inst(function: &Function, value: Value, inputs: &[u64], bits: &[u64]) -> u64 {
        let (args, mut values) = (function.args(value), [0; 3]);
        values.iter_mut().zip(args).for_each(|(to, arg)| *to = bits[arg.index()]);
        match function[value].op {
            Op::Sgpr(SgprInput::PushConstant(number)) => inputs[usize::from(number)],
            Op::Tuple => values[0] | values[1] << 32,
            Op::Extract(dword) => values[0] >> (32 * dword) & 0xffff_ffff,
            Op::Alu(Alu::Select) => values[if values[0] != 0 { 1 } else { 2 }],
            Op::Alu(alu) => evaluate(
                alu,
                function[args[0]].ty,
                function[value].ty,
                values,
                FloatMode::default(),
            )
            .unwrap(),
            op => panic!("{op:?}"),
        }
    }

    let mut bits: Vec<u64> =
        function.values().map(|value| function.as_const(value).unwrap_or(0)).collect();
    region(function, &function.body, inputs, &mut bits);
    bits
}

#[test]
fn division_is_exact_at_the_edges() {
    let small = (1..=30).chain([641, 1000, 6_700_417]);
    let divisors: Vec<u64> = small
        .chain([16, 31, 32, 63].into_iter().flat_map(|bit| [(1 << bit) - 1, (1 << bit) + 1]))
        .chain([u64::MAX])
        .collect();
    for (ty, most) in [(Type::B32, 1023), (Type::B32, 0xffff_ffff), (Type::B64, u64::MAX)] {
        for (&divisor, is_constant) in
            divisors.iter().filter(|&&d| d <= ty.mask()).flat_map(|d| [(d, true), (d, false)])
        {
            let mut b = Builder::new(FloatRules::default(), 64);
            let [x, y] =
                [0, 1].map(|number| b.emit(Op::Sgpr(SgprInput::PushConstant(number)), ty, &[]));
            let (limit, constant) = (b.constant(ty, most), b.constant(ty, divisor));
            let x = b.alu(Alu::And, &[x, limit]);
            let quotient = divide(&mut b, x, if is_constant { constant } else { y });
            let (function, top) = (b.finish(), most - most % divisor);
            for x in [0, divisor - 1, divisor, top.wrapping_sub(1), top, most / 2, most]
                .map(|x| x & most)
            {
                assert_eq!(
                    run(&function, &[x, divisor])[quotient.index()],
                    x / divisor,
                    "{x} / {divisor}"
                );
            }
        }
    }
}

#[test]
fn a_store_is_dropped_if_nothing_can_read_it_before_the_next() {
    for (between, stores) in [
        ("", 1),
        ("tile[0] = tile[lane];", 2),
        ("tile[0] = r[2 * lane];", 3),
        ("barrier();", 2),
        ("if (lane == 3) return;", 2),
    ] {
        let body = format!("r[lane] = 1; {between} r[lane] = 2;");
        Listing::of(&compute(&body), &[]).has(&[(stores, "Store")]);
    }
}
